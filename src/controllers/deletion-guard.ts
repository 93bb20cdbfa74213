// Keeps the admission policy that guards CSVs against foreground deletion, from when there is a CSV to guard.
import { WorkQueue } from '../kube/queue.ts';
import { DELETION_GUARD, renderDeletionGuard } from '../render/deletion-guard.ts';
import type { Context } from './context.ts';
import { Keeper } from './keeper.ts';

export function deletionGuardController({ cluster, log }: Context): WorkQueue {
  const keeper = new Keeper(cluster);
  async function reconcile(): Promise<void> {
    for (const object of renderDeletionGuard()) await keeper.keep(object);
  }
  const queue = new WorkQueue({ name: 'deletion-guard', concurrency: 1, log, reconcile });
  cluster.csvs.onChange((current, previous) => current && !previous && queue.add(DELETION_GUARD));
  cluster.objects.onChange(({ metadata }) => metadata.name === DELETION_GUARD && queue.add(DELETION_GUARD));
  return queue;
}
