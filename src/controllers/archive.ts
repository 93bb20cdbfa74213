// Deletes a bundle's stored content when the last revision that refers to it has gone.
import { WorkQueue } from '../kube/queue.ts';
import type { Context } from './context.ts';

export function archiveController({ cluster, archive, bundles, log }: Context): WorkQueue {
  async function reconcile(digest: string): Promise<void> {
    const revisions = cluster.revisions.byIndex('digest', digest);
    if (revisions.every(({ spec }) => spec.state === 'Superseded')) bundles.release(digest);
    await archive.collect(digest);
  }

  const queue = new WorkQueue({ name: 'archive', concurrency: 2, log, reconcile });
  archive.onChange((digest) => queue.add(digest));
  cluster.revisions.onChange(
    (_, previous) => previous?.spec.origin && queue.add(previous.spec.origin.digest),
  );
  return queue;
}
