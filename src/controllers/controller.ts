// What every controller is made of. This is the one place that decides whether a key is retried, waits or is done.
import type { Context } from '../actions/context.ts';
import type { Blocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import type { Reason } from '../api/reasons.ts';
import { acceptedTargets } from '../check/overlap.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, ignoring, isAbort } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { WorkQueue, type WorkQueueOptions } from '../kube/queue.ts';
import { pollDelay } from '../kube/timing.ts';
import { sameJson } from '../meta/hash.ts';
import type { KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import { StillPulling } from '../state/catalogs/bundle-pulls.ts';
import { messageOf } from '../text/prose.ts';

/** What a pass asks for. With nothing, the key runs again only when one of the controller's watches adds it. */
export interface Result {
  /** In milliseconds. */
  retryIn?: number;

  /** What the pass could not get past, and since when. */
  blockers?: Blocker<Reason>[];
  since?: string;
}

/** Registers a function that tells the user of an error in this pass. The key is then retried with backoff. */
export type OnError = (report: (message: string) => Promise<unknown>) => void;

interface ControllerOptions extends Pick<WorkQueueOptions, 'name' | 'isHighPriority' | 'isThrottled'> {
  /** How many keys are reconciled at a time. Absent: 4. */
  concurrency?: number;
  /** The keys start with a namespace, and teams are served in turn. */
  isPerTeam?: boolean;
  reconcile: (key: string, context: Context, onError: OnError) => Promise<Result | void>;
}

/** Blockers whose end a permanent watch reports. All others are polled, so a new reason cannot be left without either. */
const WATCHED: Reason[] = [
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
const WATCH_OPTIONS = { metadataOnly: true, watchSeconds: 300, backoff: { initial: 500, max: 60_000 } };
const SHORTEST_DEBOUNCE = 200;
/** A pass reads every object, so changes to a busy API are debounced for this many times as long as the last pass took. */
const DEBOUNCE_FACTOR = 4;

export function createController(
  context: Context,
  { concurrency = 4, isPerTeam, reconcile, ...options }: ControllerOptions,
): WorkQueue {
  const { cluster, log, backpressure } = context;
  const watches = new Map<string, { subject: string; stop: AbortController; debounce: number }>();
  cluster.signal.addEventListener('abort', () => watches.forEach(({ stop }) => stop.abort()));

  async function run(key: string): Promise<{ retryIn: number } | void> {
    const began = Date.now();
    let report: Parameters<OnError>[0] | undefined;
    const result = await reconcile(key, context, (registered) => (report = registered)).catch(
      async (error: unknown): Promise<Result> => {
        if (error instanceof StillPulling) return { retryIn: error.retryIn };
        // A conflict only means that someone else wrote first.
        if (!hasStatus(error, 409) && !isAbort(error, cluster.signal))
          await report?.(`Trying again after: ${messageOf(error)}`);
        throw error;
      },
    );
    const { retryIn, watch } = waitOf(result ?? {});
    watchFor(key, watch, Math.max(SHORTEST_DEBOUNCE, (Date.now() - began) * DEBOUNCE_FACTOR));
    if (retryIn < Infinity) return { retryIn };
  }

  function watchFor(key: string, resources: Resource<KubeObject>[], debounce: number): void {
    const subject = JSON.stringify(resources);
    const known = watches.get(key);
    if (known?.subject === subject) return void (known.debounce = debounce);
    known?.stop.abort();
    watches.delete(key);
    if (resources.length === 0 || cluster.signal.aborted) return;

    const watch = { subject, debounce, stop: new AbortController() };
    watches.set(key, watch);
    const onActivity = () => queue.addAfter(key, watch.debounce);
    for (const resource of resources)
      void new Informer(cluster.client, resource, { ...WATCH_OPTIONS, log, onActivity }).run(
        watch.stop.signal,
      );
  }

  const queue = new WorkQueue({
    ...options,
    concurrency,
    log,
    backpressure,
    tenantOf: isPerTeam ? cluster.teamOf : undefined,
    reconcile: run,
  });
  return queue;
}

/** The timer and the on-demand watches that will wake a key. A resource is watched only while a key waits on it. */
export function waitOf({ retryIn = Infinity, blockers = [], since }: Result) {
  const ends = blockers.map(
    ({ reason, details }) => details.until ?? (WATCHED.includes(reason) ? [] : 'poll'),
  );
  return {
    retryIn: ends.includes('poll') ? Math.min(retryIn, pollDelay(since)) : retryIn,
    watch: ends.flatMap((end) => (end === 'poll' ? [] : end)),
  };
}

/** Reports each side of a change: the object as it was, and as it is. */
export function onEither<T extends KubeObject>(informer: Informer<T>, listener: (object: T) => void): void {
  informer.onChange((current, previous) => {
    if (previous) listener(previous);
    if (current) listener(current);
  });
}

export function onAdded<T extends KubeObject>(informer: Informer<T>, listener: (object: T) => void): void {
  informer.onChange((current, previous) => current && !previous && listener(current));
}

/** Reports an object that is created or deleted, or whose generation has changed. */
export function onSpecChange<T extends KubeObject>(
  informer: Informer<T>,
  listener: (object: T) => void,
): void {
  informer.onChange((current, previous) => {
    if (current?.metadata.generation !== previous?.metadata.generation) listener((current ?? previous) as T);
  });
}

/** Whether a CSV that existed has other targets than before, or has been deleted while it had some. */
export function hasChangedTargets(current: Csv | undefined, previous: Csv | undefined): boolean {
  return previous !== undefined && !sameJson(current && acceptedTargets(current), acceptedTargets(previous));
}

/** The conditions, each saying that it was worked out from this generation of the object. */
export function withGeneration<T extends object>(conditions: T[], { metadata }: KubeObject) {
  return conditions.map((condition) => ({ ...condition, observedGeneration: metadata.generation }));
}

/** Replaces an object's status, unless it is already so. Returns the object if it wrote. */
export async function writeStatus<T extends KubeObject & { status?: unknown }>(
  client: KubeClient,
  resource: Resource<T>,
  object: T,
  status: NonNullable<T['status']>,
): Promise<T | undefined> {
  if (sameJson(object.status, status)) return undefined;
  // The resourceVersion makes the write fail, rather than land on an object that has changed or been recreated.
  const patch = [
    { op: 'add', path: '/metadata/resourceVersion', value: object.metadata.resourceVersion },
    { op: 'add', path: '/status', value: status },
  ];
  return client
    .patch(resource, object.metadata, patch, { type: 'json', subresource: 'status' })
    .catch(ignoring(404));
}
