import { LRUCache } from 'lru-cache';
import { hashOf } from '../../meta/hash.ts';

/**
 * How long a change takes to reach those who route a call: kube-proxy, which syncs at most once a second, and each API
 * server's copy of the webhooks. Neither reports when it has.
 */
export const PROPAGATION = 2000;

/** Knows since when each of some states has been the same. A new leader starts afresh, and so waits rather than guesses. */
export class Propagation {
  readonly #seen = new LRUCache<string, { hash: string; since: number }>({ max: 10_000 });

  hasSettled(key: string, state: unknown): boolean {
    const [hash, now] = [hashOf(state), performance.now()];
    const seen = this.#seen.get(key);
    if (seen?.hash !== hash) this.#seen.set(key, { hash, since: now });
    return seen?.hash === hash && now - seen.since >= PROPAGATION;
  }
}
