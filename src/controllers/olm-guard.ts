// Keeps the manager from working beside OLM, whether OLM is there first or comes back.
import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { WorkQueue } from '../kube/queue.ts';
import { deployments } from '../meta/builtin.ts';
import { controllersAmong, describeLiveOlm, findOlm, isMeantToRun, OLM_SELECTORS } from '../state/olm.ts';

interface Guard {
  client: KubeClient;
  log: Logger;
  signal: AbortSignal;
  globalNamespace: string;
}

/** Runs `work`, whose signal aborts as soon as OLM is seen. Rejects then, once the work has ended. */
export async function withoutOlm(guard: Guard, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const { client, log, globalNamespace } = guard;
  const ended = new AbortController();
  const signal = AbortSignal.any([guard.signal, ended.signal]);
  const watches = OLM_SELECTORS.map((selector) => new Informer(client, deployments, { ...selector, log }));
  let blocker: Error | undefined;

  async function checkForOlm(): Promise<void> {
    const running = watches.flatMap((watch) => watch.list()).filter(isMeantToRun);
    if ((await controllersAmong(running, client, globalNamespace)).length === 0) return;
    const olm = await findOlm(client, globalNamespace);
    if (!olm.isLive) return;
    blocker = new Error(describeLiveOlm(olm));
    ended.abort();
  }

  const queue = new WorkQueue({ name: 'olm', concurrency: 1, log, reconcile: checkForOlm });
  for (const watch of watches) watch.onChange(() => queue.add('olm'));
  const watching = [queue, ...watches].map((part) => part.run(signal));
  try {
    await work(signal);
  } finally {
    ended.abort();
    await Promise.all(watching);
  }
  if (blocker) throw blocker;
}
