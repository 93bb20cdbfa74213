import { once } from 'node:events';
import type { Logger } from 'pino';
import { Alarms } from './alarms.ts';
import { hasStatus, isAbort } from './errors.ts';
import { backoffDelay, type Backoff } from './timing.ts';

export interface WorkQueueOptions {
  name: string;
  concurrency: number;
  log: Logger;
  /** `retryIn` is in milliseconds. Each run of a key supersedes what the one before asked for. */
  reconcile: (key: string) => Promise<void | { retryIn: number }>;
  backoff?: Backoff;
}

const BACKOFF: Backoff = { initial: 50, max: 60_000 };

/** Runs each key that was added, one run of a key at a time, and again until it succeeds. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #log: Logger;
  /** In order of arrival. A key that is also running waits for that run to end. */
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #failures = new Map<string, number>();
  readonly #retries = new Alarms((key) => this.add(key));
  readonly #delayed = new Alarms((key) => this.add(key));
  #signal?: AbortSignal;
  #waking = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
    this.#log = options.log.child({ queue: options.name });
  }

  /** How many keys are due and not yet started. */
  get depth(): number {
    return this.#waiting.size;
  }

  add(key: string): void {
    if (this.#signal?.aborted) return;
    this.#waiting.add(key);
    this.#wake();
  }

  /** Of several delays for one key, the earliest wins. Runs in the meantime do not cancel it. */
  addAfter(key: string, ms: number): void {
    if (!this.#signal?.aborted) this.#delayed.set(key, ms);
  }

  /** Works until the signal aborts, and then waits for the keys in flight. */
  async run(signal: AbortSignal): Promise<void> {
    this.#signal = signal;
    this.#wake();
    if (!signal.aborted) await once(signal, 'abort');
    await Promise.all(this.#running.values());
    this.#retries.clear();
    this.#delayed.clear();
  }

  /** Work starts on a later tick, so that a burst of events for one key costs one run. */
  #wake(): void {
    const signal = this.#signal;
    if (!signal || signal.aborted || this.#waking) return;
    this.#waking = true;
    setImmediate(() => {
      this.#waking = false;
      for (const key of this.#waiting) {
        if (signal.aborted || this.#running.size >= this.#options.concurrency) break;
        if (!this.#running.has(key)) this.#start(key, signal);
      }
    });
  }

  #start(key: string, signal: AbortSignal): void {
    this.#waiting.delete(key);
    this.#retries.cancel(key);
    const run = this.#reconcile(key, signal).finally(() => {
      this.#running.delete(key);
      this.#wake();
    });
    this.#running.set(key, run);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    try {
      const result = await this.#options.reconcile(key);
      this.#failures.delete(key);
      if (result) this.#retries.set(key, result.retryIn);
    } catch (err) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      const retryIn = Math.round(backoffDelay(this.#options.backoff ?? BACKOFF, failures));
      this.#failures.set(key, failures);
      this.#retries.set(key, retryIn);
      if (isAbort(err, signal)) return;
      // A conflict only means that someone else wrote first.
      this.#log[hasStatus(err, 409) ? 'debug' : 'error']({ err, key, failures, retryIn }, 'reconcile failed');
    }
  }
}
