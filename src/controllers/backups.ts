// Deletes each backup when it expires.
import { WorkQueue } from '../kube/queue.ts';
import type { Context } from './context.ts';

export function backupController({ backups, log }: Context): WorkQueue {
  async function reconcile(name: string): Promise<{ retryIn: number } | void> {
    const retryIn = await backups.expire(name);
    if (retryIn !== undefined) return { retryIn };
  }

  const queue = new WorkQueue({ name: 'backup', concurrency: 2, log, reconcile });
  backups.onChange((name) => queue.add(name));
  return queue;
}
