// How Steward deletes a CSV itself.
import { type Csv, csvs } from '../api/csv.ts';
import { OLM_CSV_FINALIZER, REMOVAL_FINALIZER } from '../api/labels.ts';
import { deleteObjects } from '../apply/remove/deletion.ts';
import { pruneUserRoles, removeInstall } from '../apply/remove/removal.ts';
import { supersede } from '../apply/revisions.ts';
import { packageOfCsv } from '../catalog/csv-properties.ts';
import { dropFinalizer, hasFinalizer, isOrphaning } from '../kube/finalizers.ts';
import type { Cluster } from '../state/cluster.ts';
import { inventoryOf } from '../state/inventory.ts';
import { revisionOf } from '../state/revisions.ts';

/** Steward stands in for OLM on a CSV that it has taken over. */
const FINALIZERS = [REMOVAL_FINALIZER, OLM_CSV_FINALIZER];

/** Removes what only the replaced CSV had, keeps its revision as history, and deletes it. */
export async function retire(csv: Csv, cluster: Cluster): Promise<void> {
  const revision = revisionOf(csv.metadata, cluster);
  const { name, namespace } = csv.metadata;
  await removeInstall(cluster, { name, namespace, package: packageOfCsv(csv) }, inventoryOf(revision));
  await pruneUserRoles(cluster, revision);
  if (revision) await supersede(cluster, revision, csv);
  await deleteCsv(csv, cluster);
}

/** Deletes the CSV, or turns its deletion into one that orphans its dependents, and takes Steward's finalizers off. */
export async function deleteCsv(
  { metadata: { name, namespace, uid } }: Csv,
  cluster: Cluster,
): Promise<void> {
  const csv = cluster.csvs.get({ name, namespace });
  if (!csv || csv.metadata.uid !== uid || cluster.isTerminating(namespace)) return;
  // Steward has already deleted the CSV, and only someone else's finalizer is left.
  if (csv.metadata.deletionTimestamp && !FINALIZERS.some((finalizer) => hasFinalizer(csv, finalizer))) return;
  if (!isOrphaning(csv)) await deleteObjects([csv], cluster);
  await dropFinalizers(csv, cluster);
}

export async function dropFinalizers(csv: Csv, { client }: Cluster): Promise<void> {
  for (const finalizer of FINALIZERS)
    if (hasFinalizer(csv, finalizer)) await dropFinalizer(client, csvs, csv, finalizer);
}
