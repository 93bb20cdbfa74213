// Looks for a small change to a failed Subscription that is known to resolve, so that the advice is sound.
import { type Candidate, type Goal, type Need, releaseOf } from './candidate.ts';
import type { Dispute } from './conflict.ts';
import type { Alternative } from './failure.ts';
import { goalOf, isOpen } from './goal.ts';
import type { SubscriptionRequest } from './problem.ts';
import type { Effort } from './solver/effort.ts';
import type { Universe } from './universe.ts';

export function alternativeFor(
  { subjects, rules }: Dispute,
  others: Goal[],
  universe: Universe,
  effort: Effort,
): Alternative | undefined {
  const [subject, second] = subjects;
  if (!subject || second || subject.installed || !isOpen(subject)) return undefined;

  const { request, offer } = subject;
  const changes: Alternative['change'][] = [
    ...(['startingCSV', 'version'] as const).filter((field) => request[field]).map((drop) => ({ drop })),
    ...(request.startingCSV ? [] : offer.otherChannels(() => true).map((channel) => ({ channel }))),
  ];
  for (const change of changes) {
    const changed: SubscriptionRequest = {
      ...request,
      ...('drop' in change ? { [change.drop]: undefined } : change),
    };
    const goal = goalOf(changed, universe);
    if (effort.spent || goal.kind !== 'goal') continue;
    const outcome = effort.search<Candidate, Need>([...others, goal], rules);
    if (outcome.kind !== 'solved' || [...outcome.choices.values()].some(({ kind }) => kind === 'unread'))
      continue;
    const choice = outcome.choices.get(goal);
    if (choice?.kind === 'entry') return { change, gives: releaseOf(choice) };
  }
  return undefined;
}
