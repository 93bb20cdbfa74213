// Admits a CSV: gives it a revision, and the scope of its OperatorGroup.
import type { Provenance } from '../adopt/provenance.ts';
import { isOfEarlierCsv } from '../adopt/restore.ts';
import { asBlocker, Blocker } from '../api/blocker.ts';
import { type Csv, csvs, isBeingReplaced } from '../api/csv.ts';
import { componentLabel, HOLD_LABEL, isHeld, isManaged } from '../api/labels.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Scope } from '../api/scope.ts';
import { ownerOf } from '../apply/ownership/owner.ts';
import { beginRevision, reopenRevision, updateRevision } from '../apply/revisions.ts';
import { finishedSteps } from '../apply/steps.ts';
import { packageOfCsv } from '../catalog/csv-properties.ts';
import { acceptedTargets, ownedKinds } from '../check/overlap.ts';
import { covers } from '../check/scope.ts';
import type { Hold } from '../lifecycle/holds.ts';
import { keyOf } from '../meta/object.ts';
import { checkApiConflicts, checkFit, checkPredecessor } from '../plan/admission.ts';
import { installedSpecOf } from '../plan/installed-release.ts';
import { checkPolicies } from '../plan/policy/check.ts';
import { checkOperatorCount } from '../plan/policy/operator-count.ts';
import { releaseOf } from '../plan/release.ts';
import { scopeAnnotations } from '../render/csv.ts';
import type { Cluster } from '../state/cluster.ts';
import { EMPTY_INVENTORY, inventoryOf } from '../state/inventory.ts';
import { isReturning, predecessorsOf } from '../state/lineage.ts';
import { isPlanned, isSuperseded, revisionOf } from '../state/revisions.ts';
import { requestedScope } from '../state/scopes.ts';
import { overridesOf, subscriptionOf } from '../state/subscriptions.ts';
import type { Context } from './context.ts';

export async function admit(
  found: Csv,
  provenance: Provenance | undefined,
  context: Context,
): Promise<{ csv: Csv; revision: OperatorRevision; scope: Scope }> {
  const { cluster, locks } = context;
  const scope = requestedScope(found, cluster);
  const recorded = await recordOf(found, cluster);
  const known = recorded && (await withOrigin(recorded, found, scope, provenance, context));
  const annotations = scopeAnnotations(scope);
  const hasScope = Object.entries(annotations).every(
    ([key, value]) => found.metadata.annotations?.[key] === value,
  );
  checkFit(found, scope);
  if (!known || isPlanned(known)) checkPredecessor(found, cluster);
  if (known && hasScope) return { csv: found, revision: known, scope };

  if (!known && provenance) await checkProvenance(found, scope, provenance, context);
  else if (cluster.policies.isGoverned(scope.namespace)) await checkNewScope(found, known, scope, context);
  return locks.withLocks(ownedKinds(found), async () => {
    checkApiConflicts(found, scope, cluster);
    const { uid, resourceVersion } = found.metadata;
    const packageName = packageOfCsv(found);
    const labels = componentLabel(packageName, scope.namespace);
    const csv = hasScope
      ? found
      : await cluster.client.patch(csvs, found.metadata, {
          metadata: { uid, resourceVersion, labels, annotations },
        });
    return { scope, ...(known ? { csv, revision: known } : await beginRecord(csv, provenance, cluster)) };
  });
}

async function beginRecord(found: Csv, provenance: Provenance | undefined, cluster: Cluster) {
  const adopted = isManaged(found) || undefined;
  // With no known bundle, the workloads may depend on settings or objects that Steward cannot see, so the CSV is held.
  const csv = adopted && !provenance && !isHeld(found) ? await setHold(found, 'restore', cluster) : found;
  const { origin, bundle } = provenance ?? {};
  const inventory = { ...EMPTY_INVENTORY, steps: bundle?.extended && finishedSteps() };
  const start = { state: 'Applying', origin, adopted, inventory } as const;
  return { csv, revision: await beginRevision(cluster, ownerOf(csv, origin, cluster), start) };
}

/** Records a bundle that is found later in the revision, unless a policy forbids that bundle. */
async function withOrigin(
  revision: OperatorRevision,
  csv: Csv,
  scope: Scope,
  provenance: Provenance | undefined,
  context: Context,
): Promise<OperatorRevision> {
  if (revision.spec.origin || !provenance) return revision;
  if ((await checkProvenance(csv, scope, provenance, context).catch(asBlocker)) instanceof Blocker)
    return revision;
  const inventory = { ...inventoryOf(revision), steps: provenance.bundle.extended && finishedSteps() };
  return updateRevision(context.cluster, revision, { origin: provenance.origin, inventory });
}

/** Nothing proves that the CSV was ever admitted, so it must be within every limit, as a first install must. */
async function checkProvenance(csv: Csv, scope: Scope, { origin, bundle }: Provenance, { cluster }: Context) {
  const overrides = overridesOf(subscriptionOf(csv, cluster));
  checkMaxOperators(csv, cluster);
  await checkPolicies(releaseOf({ csv, package: origin.package, bundle, scope, overrides, origin }), cluster);
}

function checkMaxOperators(csv: Csv, cluster: Cluster): void {
  const leaving = predecessorsOf(csv, cluster).map(({ metadata }) => keyOf(metadata));
  checkOperatorCount([csv], leaving, cluster);
}

/** A scope is accepted only once the policies allow all that comes with it, since other namespaces rely on it. */
async function checkNewScope(
  csv: Csv,
  known: OperatorRevision | undefined,
  scope: Scope,
  context: Context,
): Promise<void> {
  const { cluster } = context;
  const installed = known && (await installedSpecOf(csv, known, scope, context));
  if (installed && covers(acceptedTargets(csv) ?? [], scope.targets)) return;
  if (!known) checkMaxOperators(csv, cluster);
  const spec = installed ?? { csv, package: packageOfCsv(csv), scope, overrides: {} };
  await checkPolicies(releaseOf({ ...spec, origin: known?.spec.origin, applied: undefined }), cluster);
}

async function recordOf(csv: Csv, cluster: Cluster): Promise<OperatorRevision | undefined> {
  const revision = revisionOf(csv.metadata, cluster);
  const isHistory = isSuperseded(revision);
  if (!revision || (isHistory && !isReturning(csv, cluster))) return undefined;
  if (isOfEarlierCsv(revision, csv)) return reopenRevision(cluster, revision, { adopted: true });
  return isHistory || isBeingReplaced(csv) ? reopenRevision(cluster, revision) : revision;
}

export function setHold(csv: Csv, hold: Hold | null, { client }: Cluster): Promise<Csv> {
  const { resourceVersion } = csv.metadata;
  return client.patch(csvs, csv.metadata, { metadata: { resourceVersion, labels: { [HOLD_LABEL]: hold } } });
}
