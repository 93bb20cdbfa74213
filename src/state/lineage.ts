// How the CSVs of a namespace follow one another: through `spec.replaces`, and the other way in a rollback.
import type { Csv } from '../api/csv.ts';
import type { InstallPlan } from '../api/install-plan.ts';
import type { OperatorRevision, Origin, Rollback } from '../api/operator-revision.ts';
import { bundlesOf, isMadeFor, type PlannedBundle } from '../api/plan-intent.ts';
import type { Subscription } from '../api/subscription.ts';
import { describedApis, packageOfCsv, versionOfCsv } from '../catalog/csv-properties.ts';
import { ownedKinds } from '../check/overlap.ts';
import { keyOf, type OwnerReference, parseKey } from '../meta/object.ts';
import { compareText } from '../text/prose.ts';
import type { ClusterState } from './cluster-state.ts';
import type { Cluster } from './cluster.ts';
import { inventoryOf } from './inventory.ts';
import type { Owner } from './owner-metadata.ts';
import { isRestoredRevision } from './restored.ts';
import { revisionOf } from './revisions.ts';

function walk(start: Csv, next: (csv: Csv) => Csv | undefined): Csv[] {
  const chain: Csv[] = [];
  for (let csv = next(start); csv && !chain.includes(csv); csv = next(csv)) {
    // CSVs that replace each other in a ring would wait for ever, so none of them counts as replaced.
    if (csv.metadata.name === start.metadata.name) return [];
    chain.push(csv);
  }
  return chain;
}

/** Set while this very CSV is being rolled back. */
export function rollbackOf({ metadata }: Csv, cluster: ClusterState): Rollback | undefined {
  const spec = revisionOf(metadata, cluster)?.spec;
  return spec && spec.csvUid === metadata.uid ? spec.rollback : undefined;
}

/** The CSV that is being rolled back to this one. */
export function rolledBackTo({ metadata }: Csv, cluster: ClusterState): Csv | undefined {
  return cluster.revisions
    .byIndex('rollbackTo', keyOf(metadata))
    .flatMap(({ spec }) => cluster.csvs.get({ namespace: spec.namespace, name: spec.csv }) ?? [])
    .find((csv) => rollbackOf(csv, cluster));
}

function predecessorOf(csv: Csv, cluster: ClusterState): Csv | undefined {
  const replaced = cluster.csvs.get({ namespace: csv.metadata.namespace, name: csv.spec.replaces ?? '' });
  return rolledBackTo(csv, cluster) ?? (replaced && !rolledBackTo(replaced, cluster) ? replaced : undefined);
}

/** The CSVs that may come next. Unlike its successors, they can still be found when this one is gone. */
export function followersOf(csv: Csv, cluster: ClusterState): Csv[] {
  const { namespace } = csv.metadata;
  const restored = cluster.csvs.get({ namespace, name: rollbackOf(csv, cluster)?.to ?? '' });
  return [...(restored ? [restored] : []), ...cluster.csvs.byIndex('replaces', keyOf(csv.metadata))];
}

function successorOf(csv: Csv, cluster: ClusterState): Csv | undefined {
  const { uid } = csv.metadata;
  return followersOf(csv, cluster).find(
    (other) => !other.metadata.deletionTimestamp && predecessorOf(other, cluster)?.metadata.uid === uid,
  );
}

/** Nearest first. */
export function predecessorsOf(csv: Csv, cluster: ClusterState): Csv[] {
  return walk(csv, (current) => predecessorOf(current, cluster));
}

/** Nearest first. */
export function successorsOf(csv: Csv, cluster: ClusterState): Csv[] {
  return walk(csv, (current) => successorOf(current, cluster));
}

/** Neither deleted nor being replaced. */
export function isCurrent(csv: Csv, cluster: ClusterState): boolean {
  return !csv.metadata.deletionTimestamp && successorsOf(csv, cluster).length === 0;
}

/** As `isCurrent`, but a CSV that is being deleted only to be made again counts too, since its operator runs on. */
export function isRunningVersion(csv: Csv, cluster: ClusterState): boolean {
  return keepsRunning(csv, cluster) && successorsOf(csv, cluster).length === 0;
}

/** It is not being deleted, or only to be made again. */
export function keepsRunning({ metadata }: Csv, cluster: ClusterState): boolean {
  const revision = revisionOf(metadata, cluster);
  return !metadata.deletionTimestamp || (revision !== undefined && willBeReinstalled(revision, cluster));
}

/** The CSVs that are gone and about to be made again, as their revisions have saved them. */
export function absentCsvs(cluster: Cluster): Csv[] {
  return cluster.revisions
    .byIndex('deletedCsv', 'true')
    .flatMap((revision) => inventoryOf(revision).deletedCsv ?? [])
    .filter(({ metadata }) => !cluster.csvs.get(metadata));
}

/** The other current CSVs that came with the same InstallPlan. */
export function companionsOf({ metadata }: Csv, cluster: ClusterState): Csv[] {
  const plan = revisionOf(metadata, cluster)?.spec.plan;
  return (plan ? cluster.revisions.byIndex('namespace', metadata.namespace) : [])
    .filter(({ spec }) => spec.plan === plan && spec.csv !== metadata.name)
    .flatMap(({ spec }) => cluster.csvs.get({ namespace: spec.namespace, name: spec.csv }) ?? [])
    .filter((csv) => isCurrent(csv, cluster));
}

export function ownerOf(
  csv: Csv,
  origin: Origin | undefined,
  cluster: Cluster,
  alsoLeaving: string[] = [],
): Owner {
  const { name, namespace, uid, deletionTimestamp } = csv.metadata;
  return {
    name,
    namespace,
    uid,
    isDeleted: deletionTimestamp !== undefined,
    package: origin?.package ?? packageOfCsv(csv),
    teamCatalog:
      origin && cluster.policies.areTeams(origin.catalog.namespace, namespace) ? namespace : undefined,
    version: versionOfCsv(csv),
    apis: describedApis(csv, 'owned'),
    predecessors: predecessorsOf(csv, cluster).map(({ metadata }) => keyOf(metadata)),
    leaving: [...leavingWith(csv, cluster), ...alsoLeaving],
  };
}

/** Steward's unfinished plans. One whose Subscriptions are all gone is only waiting to be collected. */
export function openPlans(namespace: string, { plans, subscriptions }: ClusterState): InstallPlan[] {
  const isLive = ({ name, uid }: OwnerReference) => {
    const metadata = subscriptions.get({ namespace, name })?.metadata;
    return metadata?.uid === uid && !metadata.deletionTimestamp;
  };
  return plans
    .inNamespace(namespace)
    .filter((plan) => plan.status?.phase !== 'Complete' && bundlesOf(plan).length > 0)
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .filter((plan) =>
      plan.metadata.ownerReferences?.some((owner) => isLive(owner) && isMadeFor(plan, owner.uid)),
    );
}

/** The bundles that approved plans are installing in a namespace. */
export function bundlesInProgress(namespace: string, cluster: Cluster): PlannedBundle[] {
  return openPlans(namespace, cluster).flatMap((plan) => (plan.spec.approved ? bundlesOf(plan) : []));
}

/** The keys of the installed CSVs that a plan replaces. */
export function replacedBy(plan: InstallPlan, { csvs }: Cluster): string[] {
  const { namespace } = plan.metadata;
  return bundlesOf(plan)
    .flatMap(({ replaces = '' }) => csvs.get({ namespace, name: replaces }) ?? [])
    .map(({ metadata }) => keyOf(metadata));
}

/** The keys of the CSVs that go as this one comes: those of its own plan, and those that have a successor already. */
function leavingWith({ metadata: { name, namespace } }: Csv, cluster: Cluster): string[] {
  const plans = openPlans(namespace, cluster).filter(({ spec }) =>
    spec.clusterServiceVersionNames.includes(name),
  );
  const replaced = cluster.csvs.inNamespace(namespace).filter((csv) => successorOf(csv, cluster));
  return [
    ...plans.flatMap((plan) => replacedBy(plan, cluster)),
    ...replaced.map(({ metadata }) => keyOf(metadata)),
  ];
}

/** Its CSV exists, or is about to be made for the first time or again. */
export function isInstalled(csvKey: string, cluster: Cluster): boolean {
  const [revision] = cluster.revisions.byIndex('csv', csvKey);
  return (
    cluster.csvs.get(parseKey(csvKey)) !== undefined ||
    (revision !== undefined && (revision.spec.state === 'Planned' || willBeReinstalled(revision, cluster)))
  );
}

/** Its CSV is gone or going for good, and what its revision lists is being cleared away. */
export function isDeleted(csvKey: string, cluster: Cluster): boolean {
  const { metadata } = cluster.csvs.get(parseKey(csvKey)) ?? {};
  if (metadata && !metadata.deletionTimestamp) return false;
  const [revision] = cluster.revisions.byIndex('csv', csvKey);
  if (!revision) return true;
  const isAwaited = !metadata && (revision.spec.state === 'Planned' || isRestoredRevision(revision));
  return !isAwaited && !willBeReinstalled(revision, cluster);
}

/** Whether the revision's CSV, once deleted, is made again. Of several versions that go together, the latest is. */
export function willBeReinstalled(revision: OperatorRevision, cluster: ClusterState): boolean {
  const { namespace, origin, sequence, state } = revision.spec;
  if (state !== 'Applied' && state !== 'Applying') return false;
  if (inventoryOf(revision).deletedCsv) return true;
  const isLater = ({ spec }: OperatorRevision) =>
    spec.state === 'Applied' && origin && spec.origin?.package === origin.package && spec.sequence > sequence;
  return (
    subscribersOf(revision, cluster).length > 0 &&
    !cluster.revisions.byIndex('namespace', namespace).some(isLater)
  );
}

/** The Subscriptions that stood for the revision's CSV when it was deleted. One that came later starts afresh. */
export function subscribersOf({ spec }: OperatorRevision, cluster: ClusterState): Subscription[] {
  const csvOf = (name = '') => cluster.csvs.get({ namespace: spec.namespace, name });
  const deletedAt = csvOf(spec.csv)?.metadata.deletionTimestamp ?? '';
  const stoodFor = ({ metadata: { creationTimestamp = '' }, spec: { name }, status }: Subscription) =>
    [status?.installedCSV, csvOf(status?.installedCSV)?.spec.replaces].includes(spec.csv) ||
    (name === spec.origin?.package && creationTimestamp < deletedAt);
  return cluster.subscriptions
    .inNamespace(spec.namespace)
    .filter((subscription) => !subscription.metadata.deletionTimestamp && stoodFor(subscription));
}

/** The other operators that provide one of this one's kinds, have been let in, and are not on their way out. */
export function otherProviders(csv: Csv, cluster: Cluster, alsoLeaving: string[] = []): Csv[] {
  const leaving = [...leavingWith(csv, cluster), ...alsoLeaving];
  const family = [csv, ...predecessorsOf(csv, cluster)].map(({ metadata }) => keyOf(metadata));
  const providers = new Set(ownedKinds(csv).flatMap((kind) => cluster.csvs.byIndex('kind', kind)));
  const absent = absentCsvs(cluster).filter((other) =>
    ownedKinds(other).some((kind) => ownedKinds(csv).includes(kind)),
  );
  return [...providers, ...absent]
    .filter(
      ({ metadata }) => ![...family, ...leaving].includes(keyOf(metadata)) && revisionOf(metadata, cluster),
    )
    .sort((a, b) => compareText(keyOf(a.metadata), keyOf(b.metadata)));
}
