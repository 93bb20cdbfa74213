// An answer is not final while it rests on a catalog that was never read, or on a package whose own
// Subscription has failed. Installing something else instead would be hard to undo, so the goal waits.
import type { Answer } from './answer.ts';
import { type Candidate, type Goal, incumbentOf, releaseOf } from './candidate.ts';
import { type Failure, failureOf } from './failure.ts';
import { unreadCause } from './offer.ts';

export interface Reservation {
  subscription: string;
  reason: Failure['reason'];
}

export function findWait(
  { goals, rules, choices }: Answer,
  reserved: ReadonlyMap<string, Reservation>,
): { goal: Goal; failure: Failure } | undefined {
  const reached = new Map<Candidate, Goal>(goals.map((goal) => [choices.get(goal)!, goal]));
  for (const [candidate, goal] of reached) {
    if (candidate.kind === 'unread') return { goal, failure: failureOf(unreadCause(candidate)) };

    for (const need of rules.needsOf(candidate)) {
      const provider = choices.get(need)!;
      if (need.kind !== 'dependency' || reached.has(provider)) continue;

      // An operator that stays needs a new provider only because its old one moves. That move must wait.
      const incumbent = candidate.kind === 'installed' ? incumbentOf(need) : undefined;
      const waiter = goals.find(({ installed }) => incumbent && installed === incumbent) ?? goal;
      reached.set(provider, waiter);

      if (provider.kind !== 'entry') continue;
      const { package: name } = provider.bundle;
      const reservation = reserved.get(name);
      if (!reservation) continue;
      const failure = {
        kind: 'failed-dependency',
        dependent: releaseOf(need.of),
        package: name,
        ...reservation,
      } as const;
      return { goal: waiter, failure };
    }
  }
  return undefined;
}
