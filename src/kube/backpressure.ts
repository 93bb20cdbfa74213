import type { WorkQueue } from './queue.ts';
import { pause } from './timing.ts';

const LONGEST_RUSH = 30_000;
const WAVE_INTERVAL = 3000;

/** What work that has given way asks of its queue. */
export const AFTER_THE_RUSH = { retryIn: 2000 };

/**
 * When installs outnumber the workers, writes that nothing waits on give way to them, and several fold into one.
 * They give way only at the start of a rush, so a long one cannot starve them.
 */
export class Rush {
  readonly #queues: Pick<WorkQueue, 'isFull'>[] = [];
  #since?: number;

  /** A rush is on while one of these has work for all its workers. */
  gauge<Queue extends Pick<WorkQueue, 'isFull'>>(queue: Queue): Queue {
    this.#queues.push(queue);
    return queue;
  }

  get #isFull(): boolean {
    return this.#queues.some(({ isFull }) => isFull);
  }

  get isOn(): boolean {
    const now = performance.now();
    this.#since = this.#isFull ? (this.#since ?? now) : undefined;
    return this.#since !== undefined && now - this.#since < LONGEST_RUSH;
  }

  /** For writes that cost less together. Those who wait go on at the same moment, or as soon as the queues have room. */
  async nextWave(signal: AbortSignal): Promise<void> {
    const due = Math.ceil(performance.now() / WAVE_INTERVAL) * WAVE_INTERVAL;
    while (this.#isFull && performance.now() < due && !signal.aborted)
      await pause(Math.min(due - performance.now(), 250), signal);
  }

  async passed(signal: AbortSignal): Promise<void> {
    while (this.isOn && !signal.aborted) await pause(AFTER_THE_RUSH.retryIn, signal);
  }
}
