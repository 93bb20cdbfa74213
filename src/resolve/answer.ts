import type { Candidate, Goal, Need } from './candidate.ts';
import type { Rules } from './solver/search.ts';
import type { Universe } from './universe.ts';

/** The goals that have not failed, and how they are met. */
export interface Answer {
  universe: Universe;
  goals: Goal[];
  rules: Rules<Candidate, Need>;
  choices: Map<Need, Candidate>;
}
