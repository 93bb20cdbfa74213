// Lifts a write fence that the work which raised it did not lift, as after a crash.
import { FENCE_LABEL } from '../check/crd/fence.ts';
import { fenceLock, liftFence } from '../install/crd/fence.ts';
import { WorkQueue } from '../kube/queue.ts';
import { crds } from '../meta/builtin.ts';
import type { Context } from './context.ts';

export function writeFenceController({ cluster, locks, log }: Context): WorkQueue {
  // The cache of managed objects would miss a CRD that Steward was about to take over.
  const fenced = cluster.cache(crds, { labelSelector: FENCE_LABEL, metadataOnly: true });
  const reconcile = (name: string) =>
    locks.holding([fenceLock(name)], async () => {
      if (fenced.get({ name })) await liftFence(name, cluster);
    });

  const queue = new WorkQueue({ name: 'write-fence', concurrency: 8, log, reconcile });
  fenced.onChange((current) => current && queue.add(current.metadata.name));
  return queue;
}
