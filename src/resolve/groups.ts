// Splits an answer into parts that can be carried out, or left waiting, each on its own.
import type { Answer } from './answer.ts';
import { type Candidate, claimsOf, incumbentOf, type Installed } from './candidate.ts';

/** Gives the same value for candidates that must be in the same plan. */
export function groupingOf({ goals, rules, choices }: Answer): (candidate: Candidate) => Candidate {
  const leaders = new Map<Candidate, Candidate>();
  const leaderOf = (candidate: Candidate): Candidate => {
    let leader = candidate;
    for (let next; (next = leaders.get(leader));) leader = next;
    if (leader !== candidate) leaders.set(candidate, leader);
    return leader;
  };

  // An operator that cannot move waits for nothing, so its dependents need not be in one group.
  const open = new Set<Candidate | undefined>(
    goals.filter((goal) => !goal.fixed || goal.request?.paused).map((goal) => goal.installed),
  );
  const tie = (...candidates: (Candidate | undefined)[]) => {
    const [first, ...rest] = candidates
      .filter((c) => c !== undefined)
      .filter((c) => c.kind === 'entry' || open.has(c));
    for (const other of rest) {
      const [a, b] = [leaderOf(first!), leaderOf(other)];
      if (a !== b) leaders.set(b, a);
    }
  };

  const selected = new Set(choices.values());
  const leaving = new Set<Installed>();
  for (const goal of goals) {
    tie(goal.installed, choices.get(goal));
    if (goal.installed && !selected.has(goal.installed)) leaving.add(goal.installed);
  }

  // A dependent is tied to what meets its need in the answer, and to what meets it until then.
  for (const candidate of [...selected, ...leaving]) {
    for (const need of rules.needsOf(candidate)) {
      const until =
        candidate.kind === 'installed' && need.kind === 'dependency' ? incumbentOf(need) : undefined;
      tie(candidate, choices.get(need), until);
    }
  }

  // A bundle that takes over an API cannot arrive before the operator that has it moves on.
  const givenUp = new Map(
    [...leaving].flatMap((installed) => claimsOf(installed).map((claim) => [claim, installed])),
  );
  for (const candidate of givenUp.size > 0 ? selected : []) {
    for (const claim of claimsOf(candidate)) if (givenUp.has(claim)) tie(candidate, givenUp.get(claim));
  }
  return leaderOf;
}
