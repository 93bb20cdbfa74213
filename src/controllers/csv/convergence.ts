import type { Csv } from '../../api/csv.ts';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import type { Scope } from '../../api/scope.ts';
import { packageOfCsv } from '../../catalog/csv-properties.ts';
import type { Convergence } from '../../install/converge.ts';
import { inventoryOf } from '../../install/inventory.ts';
import { describe } from '../../meta/resource.ts';
import type { Context } from '../context.ts';
import { overridesOf, subscriptionOf } from '../subscription/links.ts';

/** Absent if the bundle that the CSV was installed from is no longer to be had. */
export async function convergenceOf(
  csv: Csv,
  revision: OperatorRevision,
  scope: Scope,
  context: Context,
): Promise<Convergence | undefined> {
  const { origin } = revision.spec;
  const bundle = origin && (await context.bundles.installed(origin, csv.metadata.name));
  if (origin && !bundle) return undefined;
  const subscription = subscriptionOf(csv, context);
  const overrides = subscription ? overridesOf(subscription) : inventoryOf(revision).overrides;
  const installation = { csv, package: origin?.package ?? packageOfCsv(csv), bundle, scope, overrides };
  return {
    installation,
    revision,
    beforeUserRoles: () => context.rush.nextWave(context.cluster.signal),
    isSubscribed: subscription !== undefined && !subscription.metadata.deletionTimestamp,
    onWarning: (object, text) =>
      context.events.emit(csv, 'Warning', 'AppliedWithWarnings', `${describe(object)}: ${text}`),
  };
}
