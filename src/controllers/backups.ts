// Announces each backup on its operator's Subscription, and deletes it when it expires.
import type { Context } from '../actions/context.ts';
import { describeSaved } from '../apply/backup/wording.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { createController } from './controller.ts';

export function backupController(context: Context): WorkQueue {
  const { backups, cluster, events, log } = context;
  const reconcile = async (name: string) => ({ retryIn: await backups.expire(name) });
  const queue = createController(context, { name: 'backup', concurrency: 2, reconcile });
  backups.onChange((name) => queue.add(name));
  backups.onSaved(async (saved, { operator }) => {
    const subscriptions = cluster.subscriptions
      .inNamespace(operator.namespace)
      .filter(({ spec }) => spec.name === operator.name);
    const subject = subscriptions.find(({ metadata }) => metadata.deletionTimestamp) ?? subscriptions[0];
    const message = describeSaved(saved);
    const type = saved.omitted > 0 ? 'Warning' : 'Normal';
    if (subject) await events.notify(subject, { type, reason: 'BackedUp', message, backup: saved.name });
    else log.info({ operator }, message);
  });
  return queue;
}
