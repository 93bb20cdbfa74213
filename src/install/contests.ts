import { LRUCache } from 'lru-cache';

/** This many repairs of one object within the window mean that another controller is undoing them. */
const REPAIRS = 6;
const WINDOW = 60_000;
const FIRST_TRUCE = 30_000;
const LONGEST_TRUCE = 10 * 60_000;

interface Contest {
  repairs: number[];
  truce: number;
  until: number;
}

/** Keeps Steward out of a write loop with another controller. */
export class Contests {
  readonly #contests = new LRUCache<string, Contest>({ max: 5000 });

  /** Only for one that went through: attempts that fail in an outage show no rival. */
  countRepair(identity: string, now = Date.now()): void {
    const contest = this.#contests.get(identity) ?? { repairs: [], truce: 0, until: 0 };
    this.#contests.set(identity, contest);
    contest.repairs.push(now);
  }

  /** In milliseconds. */
  delayBeforeRepair(identity: string, now = Date.now()): number {
    const contest = this.#contests.get(identity);
    if (!contest) return 0;
    if (now < contest.until) return contest.until - now;

    contest.repairs = contest.repairs.filter((time) => now - time < WINDOW);
    if (contest.repairs.length < REPAIRS) return 0;
    const isRenewed = now - contest.until < WINDOW;
    contest.truce = isRenewed ? Math.min(contest.truce * 2, LONGEST_TRUCE) : FIRST_TRUCE;
    contest.until = now + contest.truce;
    contest.repairs = [];
    return contest.truce;
  }
}
