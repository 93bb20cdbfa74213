import type { Context } from '../../actions/context.ts';
import type { Convergence } from '../../actions/sync-objects.ts';
import type { Csv } from '../../api/csv.ts';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import type { Scope } from '../../api/scope.ts';
import { packageOfCsv } from '../../catalog/csv-properties.ts';
import { describe } from '../../meta/resource.ts';
import { bundleFromCsv } from '../../plan/without-bundle.ts';
import { SourceError } from '../../sources/source.ts';
import { NotPulled } from '../../state/catalogs/bundle-pulls.ts';
import { inventoryOf } from '../../state/inventory.ts';
import { overridesOf, subscriptionOf } from '../../state/subscriptions.ts';

/** Absent if its bundle is unavailable and has not been applied in full, so that the CSV alone would give too little. */
export async function convergenceOf(
  csv: Csv,
  revision: OperatorRevision,
  scope: Scope,
  context: Context,
): Promise<Convergence | undefined> {
  const { origin, state, adopted } = revision.spec;
  const inventory = inventoryOf(revision);
  const isComplete = (state === 'Applied' || adopted) && (inventory.steps?.isDone ?? !inventory.steps);
  let retryIn: number | undefined;
  const stored =
    origin &&
    (await context.bundles.installed(origin, csv.metadata.name).catch((error: unknown) => {
      if (!isComplete || !(error instanceof SourceError)) throw error;
      if (error instanceof NotPulled) ({ retryIn } = error);
      return undefined;
    }));
  const withoutBundle = origin && !stored ? { retryIn } : undefined;
  if (withoutBundle && !isComplete) return undefined;
  const bundle = withoutBundle ? bundleFromCsv(csv, scope, inventory, context.cluster) : stored;
  const subscription = subscriptionOf(csv, context);
  const overrides = subscription ? overridesOf(subscription) : inventory.overrides;
  const installation = { csv, package: origin?.package ?? packageOfCsv(csv), bundle, scope, overrides };
  return {
    installation,
    revision,
    withoutBundle,
    beforeUserRoles: () => context.rush.nextWave(context.cluster.signal),
    isSubscribed: subscription !== undefined && !subscription.metadata.deletionTimestamp,
    onWarning: (object, text) =>
      context.events.emit(csv, 'Warning', 'AppliedWithWarnings', `${describe(object)}: ${text}`),
  };
}
