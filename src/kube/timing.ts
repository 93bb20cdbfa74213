import { setTimeout as sleep } from 'node:timers/promises';

/** In milliseconds. */
export interface Backoff {
  initial: number;
  max: number;
}

/** Doubles with each failure. The jitter keeps callers that failed together from retrying together. */
export function backoffDelay({ initial, max }: Backoff, failures: number): number {
  return Math.min(max, initial * 2 ** (failures - 1)) * (1 - Math.random() / 4);
}

/** Sleeps, and wakes early without an error when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}

/** Stops waiting for work that cannot itself be cancelled. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** For a wait whose end no watch reports, such as for missing permissions. The longer it has lasted, the longer the delay. */
export function pollDelay(since: string | undefined): number {
  const age = since ? Date.now() - Date.parse(since) : 0;
  return Math.min(Math.max(age / 4, 1000), 60_000);
}

/** setTimeout fires at once when given more than this, which is under 25 days. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** At most one timer for each key. */
export class Timers {
  readonly #fire: (key: string) => void;
  readonly #pending = new Map<string, { due: number; timer: NodeJS.Timeout }>();

  constructor(fire: (key: string) => void) {
    this.#fire = fire;
  }

  /** If the key already has a timer, the earlier of the two is kept. */
  set(key: string, ms: number): void {
    const due = performance.now() + ms;
    if (due >= (this.#pending.get(key)?.due ?? Infinity)) return;
    this.cancel(key);
    const timer = setTimeout(
      () => {
        this.#pending.delete(key);
        if (ms > LONGEST_TIMEOUT) this.set(key, due - performance.now());
        else this.#fire(key);
      },
      Math.max(0, Math.min(ms, LONGEST_TIMEOUT)),
    );
    this.#pending.set(key, { due, timer });
  }

  has(key: string): boolean {
    return this.#pending.has(key);
  }

  cancel(key: string): void {
    clearTimeout(this.#pending.get(key)?.timer);
    this.#pending.delete(key);
  }

  clear(): void {
    for (const key of this.#pending.keys()) this.cancel(key);
  }
}
