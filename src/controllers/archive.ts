// Deletes a bundle's stored content when the last revision that refers to it has gone.
import { WorkQueue } from '../kube/queue.ts';
import type { Context } from './context.ts';

export function archiveController({ cluster, archive, bundles, log }: Context): WorkQueue {
  async function reconcile(digest: string): Promise<{ retryIn: number } | void> {
    const revisions = cluster.revisions.byIndex('digest', digest);
    if (revisions.every(({ spec }) => spec.state === 'Superseded')) bundles.release(digest);
    const retryIn = revisions.length === 0 ? archive.graceLeft(digest) : 0;
    if (retryIn > 0) return { retryIn };
    await archive.collect(digest);
  }

  const queue = new WorkQueue({ name: 'archive', concurrency: 2, log, reconcile });
  archive.onChange((digest) => queue.add(digest));
  cluster.revisions.onChange(
    (_, previous) => previous?.spec.origin && queue.add(previous.spec.origin.digest),
  );
  return queue;
}
