import pLimit, { type LimitFunction } from 'p-limit';
import { ApiError } from '../../kube/errors.ts';

interface Bounds {
  /** How many of one caller's jobs run at once, and how many more may wait. */
  each: number;
  waiting: number;
  /** How many run at once in all. */
  together: number;
}

/** Shares costly work among callers, so that a caller with many requests delays only its own. */
export class Limiter {
  readonly #what: string;
  readonly #bounds: Bounds;
  readonly #shared: LimitFunction;
  readonly #queues = new Map<string, { limit: LimitFunction; length: number }>();

  constructor(what: string, bounds: Bounds) {
    this.#what = what;
    this.#bounds = bounds;
    this.#shared = pLimit(bounds.together);
  }

  /** Rejects with status 429 if the caller's queue is full. */
  async take<T>(caller: string, work: () => Promise<T>): Promise<T> {
    const { each, waiting } = this.#bounds;
    const queue = this.#queues.get(caller) ?? { limit: pLimit(each), length: 0 };
    if (queue.length >= each + waiting) {
      const message = `Too many ${this.#what} are under way. Try again in a moment.`;
      throw new ApiError(429, 'TooManyRequests', message, { retryAfterSeconds: 1 });
    }
    this.#queues.set(caller, queue);
    queue.length++;
    try {
      return await queue.limit(() => this.#shared(work));
    } finally {
      if (--queue.length === 0) this.#queues.delete(caller);
    }
  }
}
