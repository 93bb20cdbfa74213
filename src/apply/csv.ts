import { Blocker } from '../api/blocker.ts';
import { type Csv, csvs } from '../api/csv.ts';
import { COPIED_FROM_LABEL, REMOVAL_FINALIZER } from '../api/labels.ts';
import { hasStatus } from '../kube/errors.ts';
import { finalizersWith } from '../kube/finalizers.ts';
import type { Cluster } from '../state/cluster.ts';

export async function createCsv(csv: Csv, cluster: Cluster, { dryRun = false } = {}): Promise<void> {
  try {
    const finalizers = finalizersWith(csv, REMOVAL_FINALIZER);
    const guarded = { ...csv, metadata: { ...csv.metadata, finalizers } };
    await cluster.client.create(csvs, guarded, { dryRun, metadataOnly: dryRun });
  } catch (cause) {
    if (dryRun && hasStatus(cause, 409)) return;
    if (!hasStatus(cause, 400, 409, 413, 422)) throw cause;
    // A plan that this one replaced has created the CSV, which the next pass will see. A copied CSV is never cached.
    const existing =
      hasStatus(cause, 409) && (await cluster.client.get(csvs, csv.metadata, { metadataOnly: true }));
    if (existing && !existing.metadata.labels?.[COPIED_FROM_LABEL]) throw cause;
    const message = `The API server refuses ClusterServiceVersion ${csv.metadata.name}: ${cause.message}`;
    throw new Blocker('InstallComponentFailed', message, { cause });
  }
}
