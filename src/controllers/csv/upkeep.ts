// Lets a CSV in, and keeps its objects as they should be.
import type { Warning } from '../../api/csv-status.ts';
import { type Csv, csvs } from '../../api/csv.ts';
import { componentLabel, isManaged } from '../../api/labels.ts';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import { asRefusal, orRefusal, Refusal } from '../../api/refusal.ts';
import type { Scope } from '../../api/scope.ts';
import { packageOfCsv } from '../../catalog/csv-properties.ts';
import { acceptedTargets, ownedKinds } from '../../check/overlap.ts';
import { covers } from '../../check/scope.ts';
import { checkFit, checkNeighbours, checkPredecessor } from '../../install/admission.ts';
import type { Cluster } from '../../install/cluster.ts';
import {
  converge,
  type Convergence,
  type Progress,
  renderVetted,
  withdrawRights,
} from '../../install/converge.ts';
import { EMPTY_INVENTORY, inventoryOf } from '../../install/inventory.ts';
import { claimantOf, predecessorsOf, rolledBackTo } from '../../install/lineage.ts';
import { apiRequirements } from '../../install/requirements.ts';
import { beginRevision, reopen, revisionOf } from '../../install/revisions.ts';
import { troubleOnRecord } from '../../install/steps.ts';
import { checkCount, vet } from '../../install/vetting.ts';
import { keyOf } from '../../meta/object.ts';
import { scopeAnnotations } from '../../render/csv.ts';
import { render } from '../../render/render.ts';
import type { Context } from '../context.ts';
import { healthDeadlineOf } from '../rollback/trial.ts';
import { overridesHash, overridesOf, subscriptionOf } from '../subscription/links.ts';
import { judged, type Verdict } from './phase.ts';

const NO_RECORD: Warning = {
  reason: 'ContentUnavailable',
  message:
    'There is no record of the bundle that this CSV came from, so its CRDs and rights are not repaired until the next upgrade. ' +
    'To have it installed afresh, delete the CSV.',
};

export interface Upkeep {
  /** The CSV as it now is. */
  csv: Csv;
  /** Absent: there is nothing to say yet. */
  verdict?: Verdict;
  retryIn?: number;
}

/** Throws a Refusal when the CSV cannot be let in, or one of its objects cannot be written. */
export async function keepUp(found: Csv, context: Context): Promise<Upkeep> {
  const { cluster } = context;
  const known = revisionOf(found.metadata, cluster);
  const subscription = subscriptionOf(found, context);
  if (subscription?.spec.suspend) return known ? suspended(found, known, context) : { csv: found };

  // The predecessor's own reconcile sets this, so by then it has stopped repairing the objects that both have.
  const [predecessor] = predecessorsOf(found, cluster);
  if (predecessor && !['Replacing', 'Deleting'].includes(predecessor.status?.phase ?? ''))
    return { csv: found };

  const scope = cluster.scopeOf(found.metadata.namespace);
  const narrowing = async (error: unknown): Promise<never> => {
    if (error instanceof Refusal) await narrow(found, context);
    throw error;
  };
  const { csv, revision } = await admit(found, scope, context).catch(narrowing);
  const work = await convergenceOf(csv, revision, scope, context);
  if (!work) {
    const message = `The stored bundle is gone, and the catalog no longer offers it, so nothing is repaired. Restore either, or upgrade.`;
    return observeOnly(csv, revision, context, [{ reason: 'ContentUnavailable', message }]);
  }
  const progress = await converge(work, context).catch(narrowing);
  const isStray = subscription && !revision.spec.origin && isManaged(csv);
  const warnings = isStray ? [NO_RECORD, ...progress.warnings] : progress.warnings;
  const verdict = {
    ...judged({ ...progress, warnings }, healthDeadlineOf(subscription), csv.status),
    observedOverrides: overridesHash(work.installation.overrides),
  };
  return { csv, verdict, retryIn: progress.retryIn };
}

/** Takes back the rights that a CSV holds outside its group's targets, and changes nothing else. */
export async function narrow(csv: Csv, context: Context): Promise<void> {
  const revision = revisionOf(csv.metadata, context.cluster);
  const scope = orRefusal(() => context.cluster.scopeOf(csv.metadata.namespace));
  const isSuspended =
    subscriptionOf(csv, context)?.spec.suspend && !context.cluster.policies.govern(csv.metadata.namespace);
  if (!revision || scope instanceof Refusal || isSuspended) return;
  const work = await convergenceOf(csv, revision, scope, context);
  if (work) await withdrawRights(work, context);
}

/** A team cannot suspend its way out of a narrower scope, nor hide a violation. */
async function suspended(csv: Csv, revision: OperatorRevision, context: Context): Promise<Upkeep> {
  const { cluster } = context;
  const scope =
    cluster.policies.govern(csv.metadata.namespace) &&
    orRefusal(() => cluster.scopeOf(csv.metadata.namespace));
  const work = scope && !(scope instanceof Refusal) && (await convergenceOf(csv, revision, scope, context));
  if (!work) return observeOnly(csv, revision, context);
  await withdrawRights(work, context);
  const vetted = await renderVetted(work, cluster).catch(asRefusal);
  const warnings =
    vetted instanceof Refusal
      ? [{ reason: 'PolicyViolation', message: vetted.message } as const]
      : vetted.warnings;
  return observeOnly(csv, revision, context, warnings);
}

async function admit(
  found: Csv,
  scope: Scope,
  context: Context,
): Promise<{ csv: Csv; revision: OperatorRevision }> {
  const { cluster, locks } = context;
  const known = await recordOf(found, cluster);
  const annotations = scopeAnnotations(scope);
  const hasScope = Object.entries(annotations).every(
    ([key, value]) => found.metadata.annotations?.[key] === value,
  );
  checkFit(found, scope);
  if (!known || known.spec.state === 'Planned') checkPredecessor(found, cluster);
  if (known && hasScope) return { csv: found, revision: known };

  if (cluster.policies.govern(scope.namespace)) await checkPolicies(found, known, scope, context);
  return locks.holding(ownedKinds(found), async () => {
    checkNeighbours(found, scope, cluster);
    const { uid, resourceVersion } = found.metadata;
    const packageName = packageOfCsv(found);
    const labels = componentLabel(packageName, scope.namespace);
    const csv = hasScope
      ? found
      : await cluster.client.patch(csvs, found.metadata, {
          metadata: { uid, resourceVersion, labels, annotations },
        });
    cluster.csvs.record(csv);
    const start = { state: 'Applying', inventory: EMPTY_INVENTORY } as const;
    return {
      csv,
      revision: known ?? (await beginRevision(cluster, claimantOf(csv, undefined, cluster), start)),
    };
  });
}

/** A scope is accepted only once all that comes with it is allowed, since other namespaces go by it. */
async function checkPolicies(
  csv: Csv,
  known: OperatorRevision | undefined,
  scope: Scope,
  context: Context,
): Promise<void> {
  const { cluster } = context;
  const work = known && (await convergenceOf(csv, known, scope, context));
  if (work && covers(acceptedTargets(csv) ?? [], scope.targets)) return;
  const installation = work?.installation ?? { csv, package: packageOfCsv(csv), scope, overrides: {} };
  if (!known)
    checkCount(
      [csv],
      predecessorsOf(csv, cluster).map(({ metadata }) => keyOf(metadata)),
      cluster,
    );
  await vet({ installation, objects: render(installation).objects, origin: known?.spec.origin }, cluster);
}

/** History is taken up again only by a rollback. A namesake that is applied by hand gets none of its rights. */
async function recordOf(csv: Csv, cluster: Cluster): Promise<OperatorRevision | undefined> {
  const revision = revisionOf(csv.metadata, cluster);
  const isHistory = revision?.spec.state === 'Superseded';
  if (!revision || (isHistory && !rolledBackTo(csv, cluster) && revision.spec.csvUid !== csv.metadata.uid))
    return undefined;
  return isHistory || ['Replacing', 'Deleting'].includes(csv.status?.phase ?? '')
    ? reopen(cluster, revision)
    : revision;
}

/** Absent if the bundle that the CSV was installed from is no longer to be had. */
async function convergenceOf(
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
    isSubscribed: subscription !== undefined && !subscription.metadata.deletionTimestamp,
  };
}

async function observeOnly(
  csv: Csv,
  revision: OperatorRevision,
  context: Context,
  warnings: Progress['warnings'] = [],
): Promise<Upkeep> {
  if (revision.spec.state !== 'Applied') return { csv };
  const trouble = troubleOnRecord(inventoryOf(revision), context.health);
  const requirements = await apiRequirements(csv, context.cluster);
  return {
    csv,
    verdict: judged(
      { requirements, trouble, warnings },
      healthDeadlineOf(subscriptionOf(csv, context)),
      csv.status,
    ),
  };
}
