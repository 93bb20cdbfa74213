// The end of a CSV: replaced by a later one, or deleted.
import { type Csv, csvs } from '../../api/csv.ts';
import { COPIED_FROM_LABEL, OLM_CSV_FINALIZER } from '../../api/labels.ts';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import { packageOfCsv } from '../../catalog/csv-properties.ts';
import { disownObjects } from '../../install/custom-resources.ts';
import { inventoryOf } from '../../install/inventory.ts';
import { bundlesUnderWay } from '../../install/lineage.ts';
import { pruneUserRoles, removeInstall, wasOrphaned } from '../../install/removal.ts';
import { graceLeft, isRestoredRevision } from '../../install/restored.ts';
import { discard, dropIdleHistory, revisionOf, supersede } from '../../install/revisions.ts';
import type { ObjectName } from '../../meta/object.ts';
import type { Context } from '../context.ts';

/** Removes what only the replaced CSV had, keeps its revision as history, and deletes it. */
export async function retire(csv: Csv, { cluster }: Context): Promise<void> {
  const revision = revisionOf(csv.metadata, cluster);
  const { name, namespace, uid } = csv.metadata;
  await disownObjects(csv.metadata, [csv], cluster);
  await removeInstall(cluster, { name, namespace, package: packageOfCsv(csv) }, inventoryOf(revision), {
    goesOn: true,
  });
  await pruneUserRoles(cluster, revision);
  if (revision) await supersede(cluster, revision, csv);
  await cluster.client.delete(csvs, csv.metadata, { uid });
  cluster.csvs.forget(csv);
}

/**
 * Cleans up after a deleted CSV. The revision says what to remove, so no finalizer is needed, and neither
 * the CSV nor its namespace ever waits for Steward.
 */
export async function clearAway(
  target: ObjectName,
  dying: Csv | undefined,
  context: Context,
): Promise<{ retryIn: number } | void> {
  const { cluster } = context;
  const revision = revisionOf(target, cluster);
  const isRestored = revision !== undefined && !dying && isRestoredRevision(revision);
  if (isRestored && graceLeft(revision) > 0) return { retryIn: graceLeft(revision) };
  const finalizers = dying?.metadata.finalizers ?? [];
  // Rights that outlived their operator would be beyond every limit.
  const mayOrphan = !cluster.policies.govern(revision?.spec.namespace ?? '');
  if (mayOrphan && finalizers.includes('orphan')) return;

  if (revision && revision.spec.state !== 'Superseded' && (dying || !isAwaited(revision, context))) {
    const { csv: name, namespace, origin } = revision.spec;
    // After a lost reply, the cache lacks a CSV until its watch catches up.
    const unseen = dying
      ? undefined
      : await cluster.client.get(csvs, { name, namespace }, { metadataOnly: true });
    if (unseen && !unseen.metadata.labels?.[COPIED_FROM_LABEL]) return { retryIn: 1000 };
    // A backup that lacks the CSV is no request to remove the operator.
    if (!isRestored && (!mayOrphan || !wasOrphaned(cluster, revision))) {
      await removeInstall(cluster, { name, namespace, package: origin?.package }, inventoryOf(revision), {
        goesOn: false,
      });
    }
    await discard(cluster, revision);
  }
  // Even with no revision, since an earlier attempt may have got that far and failed here.
  await dropIdleHistory(cluster, target.namespace ?? '');
  if (dying && finalizers.includes(OLM_CSV_FINALIZER)) {
    const { resourceVersion } = dying.metadata;
    const rest = finalizers.filter((finalizer) => finalizer !== OLM_CSV_FINALIZER);
    await cluster.client.patch(csvs, dying.metadata, { metadata: { resourceVersion, finalizers: rest } });
  }
}

function isAwaited({ spec }: OperatorRevision, { cluster }: Context): boolean {
  return (
    spec.state === 'Planned' && bundlesUnderWay(spec.namespace, cluster).some(({ name }) => name === spec.csv)
  );
}
