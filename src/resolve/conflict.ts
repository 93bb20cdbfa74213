// Reduces a refutation to a few facts, none of which can be left out.
import { type Ban, type Candidate, type Dependency, type Goal, type Need, releaseOf } from './candidate.ts';
import { groupBy } from '../collections.ts';
import { type Effort, shrink } from './solver/effort.ts';
import type { Refutation, Rules } from './solver/search.ts';

export type Conflict = Refutation<Candidate, Need>;

/** Goals that cannot be met together. */
export interface Dispute {
  /** The goals that the explanation is about. */
  subjects: Goal[];
  rules: Rules<Candidate, Need>;
  conflict: Conflict;
}

export function goalsIn({ needs }: Pick<Conflict, 'needs'>): Goal[] {
  return needs.filter((need) => need.kind === 'goal');
}

/** Needs that one sentence can state: the same demand, made by versions of the same package. */
export function statementOf(need: Dependency | Ban): string {
  const { name, package: pkg } = releaseOf(need.of);
  return `${pkg ?? name}\n${need.kind === 'ban' ? JSON.stringify(need.flaw) : need.requirement.key}`;
}

/** When the effort runs out, the result is still a conflict, only a longer one. */
export function smallestConflict({ subjects, rules, conflict }: Dispute, effort: Effort): Conflict {
  let smallest = conflict;
  const retry = (others: Goal[], narrowed: Rules<Candidate, Need>) => {
    if (effort.spent) return undefined;
    const outcome = effort.search<Candidate, Need>([...subjects, ...others], narrowed);
    return outcome.kind === 'refuted' ? (smallest = outcome) : undefined;
  };
  const othersIn = (found: Conflict) => goalsIn(found).filter((goal) => !subjects.includes(goal));

  // Other goals are dropped first, with every rule in force: the subjects may well conflict without them.
  let others = shrink(othersIn(conflict), (rest) => {
    const found = retry(rest, rules);
    return found && othersIn(found);
  });

  const statements = groupBy(
    inReadingOrder(smallest, subjects).filter((need) => need.kind !== 'goal'),
    statementOf,
  );
  shrink(statements, (rest) => {
    const allowed = new Set<Need>(rest.flat());
    const found = retry(others, {
      ...rules,
      needsOf: (option) => rules.needsOf(option).filter((need) => allowed.has(need)),
    });
    if (!found) return undefined;
    others = othersIn(found);
    const used = new Set(found.needs);
    return rest.filter((statement) => statement.some((need) => used.has(need)));
  });
  return { needs: inReadingOrder(smallest, subjects), clashes: smallest.clashes };
}

/** Each goal and then what follows from it, so that no need is stated before the reason that it matters. */
function inReadingOrder({ needs }: Conflict, subjects: Goal[]): Need[] {
  const owned = groupBy(
    needs.filter((need) => need.kind !== 'goal'),
    (need) => need.of,
  );
  const needsOf = new Map<Candidate, Need[]>(owned.map((group) => [group[0].of, group]));
  const goals = goalsIn({ needs });

  const ordered = new Set<Need>();
  for (const goal of [...subjects.filter((subject) => goals.includes(subject)), ...goals]) {
    const reached = new Set<Need>([goal]);
    for (const { options } of reached) {
      for (const option of options) for (const need of needsOf.get(option) ?? []) reached.add(need);
    }
    for (const need of reached) ordered.add(need);
  }
  return [...ordered];
}
