import { type Choice, type Outcome, type Rules, search } from './search.ts';

/** Enough for any ordinary problem, so that one hard Subscription cannot starve those after it. */
const RESERVE = 250_000;

/** A budget of steps that a series of searches shares. */
export class Effort {
  #left: number;

  constructor(steps: number) {
    this.#left = steps;
  }

  get spent(): boolean {
    return this.#left <= 0;
  }

  /** Each search may use half of what is left. */
  search<Option, Need extends Choice<Option>>(
    goals: readonly Need[],
    rules: Rules<Option, Need>,
  ): Outcome<Option, Need> {
    const outcome = search(goals, rules, Math.max(this.#left / 2, RESERVE));
    this.#left -= outcome.steps;
    return outcome;
  }
}

/**
 * Drops members from a set that is known to conflict until all that remain are needed. `retry` gives the
 * members that take part in a conflict among those it is given, or nothing if it finds none.
 */
export function shrink<T>(members: readonly T[], retry: (members: T[]) => Iterable<T> | undefined): T[] {
  let kept = [...members];
  for (const member of members.toReversed()) {
    if (!kept.includes(member)) continue;
    const rest = kept.filter((other) => other !== member);
    const involved = retry(rest);
    if (!involved) continue;
    const needed = new Set(involved);
    kept = rest.filter((other) => needed.has(other));
  }
  return kept;
}
