// Reads the OperatorRevisions. Only this file knows what their states are called.
import type { Csv } from '../api/csv.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Subscription } from '../api/subscription.ts';
import { keyOf, type ObjectName } from '../meta/object.ts';
import type { ClusterState } from './cluster-state.ts';

/** The revision's CSV has yet to be created. */
export function isPlanned(revision: OperatorRevision | undefined): boolean {
  return revision?.spec.state === 'Planned';
}

/** The revision's CSV has been admitted, and has not been replaced. */
export function hasStarted(revision: OperatorRevision | undefined): boolean {
  return revision?.spec.state === 'Applying' || isApplied(revision);
}

/** Each of the revision's objects has been written once. */
export function isApplied(revision: OperatorRevision | undefined): boolean {
  return revision?.spec.state === 'Applied';
}

export function isSuperseded(revision: OperatorRevision | undefined): boolean {
  return revision?.spec.state === 'Superseded';
}

/** The revisions that are not superseded, in one namespace or in all. */
export function activeRevisions({ revisions }: ClusterState, namespace?: string): OperatorRevision[] {
  const all = namespace === undefined ? revisions.list() : revisions.byIndex('namespace', namespace);
  return all.filter((revision) => !isSuperseded(revision));
}

/** The revision of the Subscription's package, or of the CSV that it had, whether or not that still exists. */
export function isRevisionFor({ spec, status }: Subscription, revision: OperatorRevision): boolean {
  return revision.spec.origin?.package === spec.name || revision.spec.csv === status?.installedCSV;
}

export function csvKeyOf({ spec }: OperatorRevision): string {
  return keyOf({ namespace: spec.namespace, name: spec.csv });
}

export function revisionOf(csv: ObjectName, cluster: ClusterState): OperatorRevision | undefined {
  return cluster.revisions.byIndex('csv', keyOf(csv))[0];
}

/** The superseded revisions of the same package, newest first. */
export function historyOf(
  cluster: ClusterState,
  { spec: { namespace, origin } }: OperatorRevision,
): OperatorRevision[] {
  return revisionsOfPackage(cluster, namespace, origin?.package)
    .filter(isSuperseded)
    .sort((a, b) => b.spec.sequence - a.spec.sequence);
}

export function revisionsOfPackage(
  cluster: ClusterState,
  namespace: string,
  packageName: string | undefined,
): OperatorRevision[] {
  return cluster.revisions
    .byIndex('namespace', namespace)
    .filter(({ spec }) => spec.origin?.package === packageName);
}

/** The rollback that brought this CSV back, if it has not been upgraded since. */
export function latestRollbackTo(
  { metadata }: Csv,
  { revisions }: ClusterState,
): OperatorRevision | undefined {
  const isLater = (a: OperatorRevision, b: OperatorRevision) => b.spec.sequence - a.spec.sequence;
  return revisions.byIndex('rollbackTo', `${metadata.namespace}/${metadata.name}`).sort(isLater)[0];
}
