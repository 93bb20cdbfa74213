import { once } from 'node:events';
import type { Logger } from 'pino';
import { type Backpressure, RECHECK_INTERVAL } from './backpressure.ts';
import { hasStatus, isAbort } from './errors.ts';
import { RECONCILES } from './telemetry.ts';
import { type Backoff, backoffDelay, Timers } from './timing.ts';

export interface WorkQueueOptions {
  name: string;
  concurrency: number;
  log: Logger;
  /** `retryIn` is in milliseconds. Each run of a key supersedes what the one before asked for. */
  reconcile: (key: string) => Promise<void | { retryIn: number }>;
  backoff?: Backoff;
  /** Tenants are served in turn, and none gets more than half the workers. Absent: first come, first served. */
  tenantOf?: (key: string) => string;
  /** Delays the keys that are added with low priority. */
  backpressure?: Backpressure;
  /** The backpressure is on while this queue is full. */
  isHighPriority?: boolean;
  /** Under backpressure a key runs at most once in five seconds, so several changes cost one pass. */
  isThrottled?: boolean;
}

const BACKOFF: Backoff = { initial: 50, max: 60_000 };
const THROTTLE = 5000;

/** Runs each key that was added, one run of a key at a time, and again until it succeeds. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #log: Logger;
  /** The keys of each tenant, in order of arrival. The first tenant is served next. A running key waits for its run to end. */
  readonly #waiting = new Map<string, Set<string>>();
  readonly #running = new Map<string, { tenant: string; since: number; run: Promise<void> }>();
  readonly #failures = new Map<string, number>();
  readonly #retries = new Timers((key) => this.add(key));
  readonly #delayed = new Timers((key) => this.add(key));
  readonly #lowPriority: Timers = new Timers((key) =>
    this.#options.backpressure?.isOn ? this.addLowPriority(key, RECHECK_INTERVAL) : this.add(key),
  );
  readonly #recent = new Timers(() => undefined);
  #signal?: AbortSignal;
  #waking = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
    this.#log = options.log.child({ queue: options.name });
    if (options.isHighPriority) options.backpressure?.addSource(this);
  }

  get name(): string {
    return this.#options.name;
  }

  /** How many keys failed when they last ran. */
  get failing(): number {
    return this.#failures.size;
  }

  /** In milliseconds, of the runs in flight. */
  get longestRun(): number {
    return Math.max(0, ...Array.from(this.#running.values(), ({ since }) => performance.now() - since));
  }

  /** How many keys are due and not yet started. */
  get depth(): number {
    return [...this.#waiting.values()].reduce((sum, keys) => sum + keys.size, 0);
  }

  /** Whether the queue has work for all its workers, which one tenant alone cannot bring about. */
  get isFull(): boolean {
    const { concurrency, tenantOf } = this.#options;
    const demands = new Map(Array.from(this.#waiting, ([tenant, keys]) => [tenant, keys.size]));
    for (const { tenant } of this.#running.values()) demands.set(tenant, (demands.get(tenant) ?? 0) + 1);
    const share = tenantOf ? concurrency / 2 : concurrency;
    return [...demands.values()].reduce((sum, demand) => sum + Math.min(demand, share), 0) >= concurrency;
  }

  add(key: string): void {
    if (this.#signal?.aborted) return;
    if (this.#recent.has(key) && this.#options.backpressure?.isOn)
      return this.addAfter(key, RECHECK_INTERVAL);
    const tenant = this.#options.tenantOf?.(key) ?? '';
    this.#waiting.set(tenant, (this.#waiting.get(tenant) ?? new Set<string>()).add(key));
    this.#wake();
  }

  /** Of several delays for one key, the earliest wins. Runs in the meantime do not cancel it. */
  addAfter(key: string, ms: number): void {
    if (!this.#signal?.aborted) this.#delayed.set(key, ms);
  }

  /** As `addAfter`, for work that nothing waits on. Under backpressure it waits longer. */
  addLowPriority(key: string, ms: number): void {
    if (!this.#signal?.aborted) this.#lowPriority.set(key, ms);
  }

  /** Works until the signal aborts, and then waits for the keys in flight. */
  async run(signal: AbortSignal): Promise<void> {
    this.#signal = signal;
    this.#wake();
    if (!signal.aborted) await once(signal, 'abort');
    await Promise.all([...this.#running.values()].map(({ run }) => run));
    for (const timers of [this.#retries, this.#delayed, this.#lowPriority, this.#recent]) timers.clear();
  }

  /** Work starts on a later tick, so that a burst of events for one key costs one run. */
  #wake(): void {
    const signal = this.#signal;
    if (!signal || signal.aborted || this.#waking) return;
    this.#waking = true;
    setImmediate(() => {
      this.#waking = false;
      // A tenant that is served goes to the back, where this loop comes to it again.
      for (const [tenant, keys] of this.#waiting) {
        if (signal.aborted || this.#running.size >= this.#options.concurrency) break;
        const key = this.#nextOf(tenant, keys);
        if (key === undefined) continue;
        keys.delete(key);
        this.#waiting.delete(tenant);
        if (keys.size > 0) this.#waiting.set(tenant, keys);
        this.#start(key, tenant, signal);
      }
    });
  }

  #nextOf(tenant: string, keys: Set<string>): string | undefined {
    const { concurrency, tenantOf } = this.#options;
    const busy = [...this.#running.values()].filter((running) => running.tenant === tenant).length;
    if (tenantOf && busy >= concurrency / 2) return undefined;
    for (const key of keys) if (!this.#running.has(key)) return key;
    return undefined;
  }

  #start(key: string, tenant: string, signal: AbortSignal): void {
    this.#retries.cancel(key);
    if (this.#options.isThrottled) this.#recent.set(key, THROTTLE);
    const run = this.#reconcile(key, signal).finally(() => {
      this.#running.delete(key);
      this.#wake();
    });
    this.#running.set(key, { tenant, since: performance.now(), run });
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const report = RECONCILES.start();
    try {
      const result = await this.#options.reconcile(key);
      report({ queue: this.name, key, result: 'success' });
      this.#failures.delete(key);
      if (result) this.#retries.set(key, result.retryIn);
    } catch (err) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      const retryIn = Math.round(backoffDelay(this.#options.backoff ?? BACKOFF, failures));
      this.#failures.set(key, failures);
      this.#retries.set(key, retryIn);
      if (isAbort(err, signal)) return;
      // A conflict only means that someone else wrote first.
      const isConflict = hasStatus(err, 409);
      report({ queue: this.name, key, result: isConflict ? 'conflict' : 'error' });
      this.#log[isConflict ? 'debug' : 'error']({ err, key, failures, retryIn }, 'reconcile failed');
    }
  }
}
