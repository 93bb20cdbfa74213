import { LRUCache } from 'lru-cache';
import { remember } from '../../collections.ts';

/** This many repairs of one object within the window mean that another controller is undoing them. */
const REPAIRS = 6;
const WINDOW = 60_000;
const FIRST_BACKOFF = 30_000;
const LONGEST_BACKOFF = 10 * 60_000;

interface FieldConflict {
  repairs: number[];
  backoff: number;
  until: number;
}

/** Keeps Steward out of a write loop with another controller. */
export class FieldConflicts {
  readonly #conflicts = new LRUCache<string, FieldConflict>({ max: 5000 });

  /** Call this only for a repair that succeeded: attempts that fail in an outage are no sign of another writer. */
  countRepair(identity: string): void {
    remember(this.#conflicts, identity, () => ({ repairs: [], backoff: 0, until: 0 })).repairs.push(
      Date.now(),
    );
  }

  /** In milliseconds. */
  delayBeforeRepair(identity: string, now = Date.now()): number {
    const conflict = this.#conflicts.get(identity);
    if (!conflict) return 0;
    if (now < conflict.until) return conflict.until - now;

    conflict.repairs = conflict.repairs.filter((time) => now - time < WINDOW);
    if (conflict.repairs.length < REPAIRS) return 0;
    const isRenewed = now - conflict.until < WINDOW;
    conflict.backoff = isRenewed ? Math.min(conflict.backoff * 2, LONGEST_BACKOFF) : FIRST_BACKOFF;
    conflict.until = now + conflict.backoff;
    conflict.repairs = [];
    return conflict.backoff;
  }
}
