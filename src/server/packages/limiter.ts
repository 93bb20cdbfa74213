import pLimit, { type LimitFunction } from 'p-limit';
import { ApiError } from '../../kube/errors.ts';

interface Bounds {
  /** How many of one caller's jobs run at once, and how many more may wait. */
  each: number;
  waiting: number;
  /** How many run at once in all. */
  together: number;
}

/** Shares costly work among callers, so that one who asks for much delays only its own. */
export class Limiter {
  readonly #what: string;
  readonly #bounds: Bounds;
  readonly #shared: LimitFunction;
  readonly #lines = new Map<string, { limit: LimitFunction; length: number }>();

  constructor(what: string, bounds: Bounds) {
    this.#what = what;
    this.#bounds = bounds;
    this.#shared = pLimit(bounds.together);
  }

  /** Rejects with status 429 if the caller's line is full. */
  async take<T>(caller: string, work: () => Promise<T>): Promise<T> {
    const { each, waiting } = this.#bounds;
    const line = this.#lines.get(caller) ?? { limit: pLimit(each), length: 0 };
    if (line.length >= each + waiting) {
      const message = `Too many ${this.#what} are under way. Try again in a moment.`;
      throw new ApiError(429, 'TooManyRequests', message, { retryAfterSeconds: 1 });
    }
    this.#lines.set(caller, line);
    line.length++;
    try {
      return await line.limit(() => this.#shared(work));
    } finally {
      if (--line.length === 0) this.#lines.delete(caller);
    }
  }
}
