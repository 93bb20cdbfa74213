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
