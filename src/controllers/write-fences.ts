// Lifts a write fence that the work which raised it did not lift, as after a crash.
import type { Context } from '../actions/context.ts';
import { fenceLock, liftFence } from '../apply/crd/fence.ts';
import { FENCE_LABEL } from '../check/crd/fence.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { crds } from '../meta/builtin.ts';
import { createController } from './controller.ts';

export function writeFenceController(context: Context): WorkQueue {
  const { cluster, locks } = context;
  // The cache of managed objects would miss a CRD that Steward was about to take over.
  const fenced = cluster.cache(crds, { labelSelector: FENCE_LABEL, metadataOnly: true });
  const reconcile = (name: string) =>
    locks.withLocks([fenceLock(name)], async () => {
      if (fenced.get({ name })) await liftFence(name, cluster.client);
    });

  const queue = createController(context, { name: 'write-fence', concurrency: 8, reconcile });
  fenced.onChange((current) => current && queue.add(current.metadata.name));
  return queue;
}
