import { pause } from './timing.ts';

const LONGEST_DELAY = 30_000;
const BATCH_INTERVAL = 3000;
/** How often delayed work checks whether the backpressure has ended. */
export const RECHECK_INTERVAL = 1000;

/**
 * While a high-priority queue has work for all its workers, low-priority work waits, and so several of its writes fold
 * into one. It waits only for the first 30 seconds of such a time, so it cannot starve.
 */
export class Backpressure {
  readonly #queues: { isFull: boolean }[] = [];
  #since?: number;

  addSource(queue: { isFull: boolean }): void {
    this.#queues.push(queue);
  }

  get #isFull(): boolean {
    return this.#queues.some(({ isFull }) => isFull);
  }

  get isOn(): boolean {
    const now = performance.now();
    this.#since = this.#isFull ? (this.#since ?? now) : undefined;
    return this.#since !== undefined && now - this.#since < LONGEST_DELAY;
  }

  /** For writes that cost less together. All callers resume at the same moment, or as soon as the queues have room. */
  async nextBatch(signal: AbortSignal): Promise<void> {
    const due = Math.ceil(performance.now() / BATCH_INTERVAL) * BATCH_INTERVAL;
    while (this.#isFull && performance.now() < due && !signal.aborted)
      await pause(Math.min(due - performance.now(), 250), signal);
  }

  async untilOff(signal: AbortSignal): Promise<void> {
    while (this.isOn && !signal.aborted) await pause(RECHECK_INTERVAL, signal);
  }
}
