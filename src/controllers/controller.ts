// Watches custom resources for as long as some work waits on them. Nothing of them is kept in memory.
import type { Logger } from 'pino';
import type { Context } from '../actions/context.ts';
import type { Blocker } from '../api/blocker.ts';
import type { CsvReason } from '../api/csv-status.ts';
import { UnsafeCrds } from '../apply/crd/review.ts';
import type { KubeClient } from '../kube/client.ts';
import { WorkQueue } from '../kube/queue.ts';
import { backoffDelay, pause } from '../kube/timing.ts';
import type { KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import { objectsOf } from '../state/custom-resources.ts';
import { countStored } from '../state/stored-objects.ts';
import { lookAgain } from './triggers.ts';

/** Refusals whose end a watch reports. Every other reason gets a timer, so a new one cannot be left without either. */
const WATCHED: CsvReason[] = [
  'NoOperatorGroup',
  'TooManyOperatorGroups',
  'NoTargetNamespaces',
  'UnsupportedOperatorGroup',
  'InterOperatorGroupOwnerConflict',
  'CannotModifyStaticOperatorGroupProvidedAPIs',
  'InvalidInstallModes',
  'InvalidInstallStrategy',
  'InvalidWebhookDescription',
  'OperatorConditionNotUpgradeable',
  'PolicyViolation',
  'RequiredByDependents',
];

const BACKOFF = { initial: 500, max: 60_000 };
const WATCH_SECONDS = 300;
const SHORTEST_DELAY = 200;
/** Looking again reads every object, so a busy API is given this many times as long as the last look took. */
const RESTING_FACTOR = 4;

interface Vigil {
  subject: string;
  stop: AbortController;
  delay: number;
}

/** What a reconcile asks for in place of a watch that is always there. */
export interface Followup {
  retryIn?: number;
  /** It runs again when an object of one of these changes. */
  awaits?: Resource<KubeObject>[];
}

/** How to learn of the end of a refusal that has stood since the given time. */
export function followupOf(blocker: Blocker, since: string | undefined): Followup {
  if (!(blocker instanceof UnsafeCrds)) return WATCHED.includes(blocker.reason) ? {} : lookAgain(since);
  const isUnreadable = blocker.unsafe.some(({ blockers }) =>
    blockers.some(({ reason }) => reason === 'ObjectsUnreadable'),
  );
  return isUnreadable ? lookAgain(since) : { awaits: blocker.unsafe.map(({ live }) => objectsOf(live)) };
}

export function vigilantQueue(
  { cluster, log }: Context,
  options: { name: string; concurrency: number },
  reconcile: (key: string) => Promise<Followup>,
): WorkQueue {
  const vigils = new Map<string, Vigil>();
  cluster.signal.addEventListener('abort', () => vigils.forEach(({ stop }) => stop.abort()));

  function keep(key: string, resources: Resource<KubeObject>[], delay: number): void {
    const subject = JSON.stringify(resources);
    const known = vigils.get(key);
    if (known?.subject === subject) {
      known.delay = delay;
      return;
    }
    known?.stop.abort();
    vigils.delete(key);
    if (resources.length === 0 || cluster.signal.aborted) return;

    const vigil = { subject, delay, stop: new AbortController() };
    vigils.set(key, vigil);
    const changed = () => queue.addAfter(key, vigil.delay);
    for (const resource of resources)
      void watch(resource, changed, { client: cluster.client, log, signal: vigil.stop.signal });
  }

  const queue = new WorkQueue({
    ...options,
    log,
    tenantOf: cluster.teamOf,
    async reconcile(key) {
      const start = Date.now();
      const { awaits = [], retryIn } = await reconcile(key);
      keep(key, awaits, Math.max(SHORTEST_DELAY, (Date.now() - start) * RESTING_FACTOR));
      return retryIn === undefined ? undefined : { retryIn };
    },
  });
  return queue;
}

async function watch(
  resource: Resource<KubeObject>,
  changed: () => void,
  { log, signal, ...shared }: { client: KubeClient; log: Logger; signal: AbortSignal },
): Promise<void> {
  const client = shared.client.withSignal(signal);
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      let { resourceVersion } = await countStored(client, resource);
      // Whatever happened since the last look was missed.
      changed();
      for (;;) {
        const options = { resourceVersion, metadataOnly: true, timeoutSeconds: WATCH_SECONDS };
        for await (const { type, object } of client.watch(resource, options)) {
          resourceVersion = object.metadata.resourceVersion ?? resourceVersion;
          failures = 1;
          if (type !== 'BOOKMARK') changed();
        }
        await pause(BACKOFF.initial, signal);
      }
    } catch (err) {
      log.debug({ err, resource: resource.plural }, 'cannot watch custom resources');
      await pause(backoffDelay(BACKOFF, failures), signal);
      // The CRD or its version may be gone, which ends the wait without an event for any object.
      if (!signal.aborted) changed();
    }
  }
}
