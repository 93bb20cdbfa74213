// Finds an answer for as much of a namespace as has one. Each time the goals conflict, the fewest that cause the
// conflict fail: a newcomer (a Subscription with nothing installed) is dropped, and an installed operator is frozen as
// it is.
import { compareText } from '../text/prose.ts';
import { alternativeFor } from './alternative.ts';
import type { Answer } from './answer.ts';
import {
  type Candidate,
  fixedGoal,
  type Goal,
  incumbentOf,
  type Installed,
  type Need,
  releaseOf,
} from './candidate.ts';
import { type Conflict, type Dispute, goalsIn, smallestConflict } from './conflict.ts';
import { factsOf } from './facts.ts';
import { type Failure, failureOf } from './failure.ts';
import { goalOf, installedFor } from './goal.ts';
import type { SubscriptionRequest } from './problem.ts';
import type { FailedGroup } from './resolution.ts';
import { Effort, shrink } from './solver/effort.ts';
import type { Outcome, Rules } from './solver/search.ts';
import type { Universe } from './universe.ts';
import { findWait, type Reservation } from './wait.ts';

const STEPS_TO_DECIDE = 10_000_000;
const STEPS_TO_EXPLAIN = 3_000_000;

export class ConflictResolver {
  readonly failed: FailedGroup[] = [];
  /** This budget is separate from that for deciding, so that a long explanation cannot change an answer. */
  readonly explaining = new Effort(STEPS_TO_EXPLAIN);
  readonly #deciding = new Effort(STEPS_TO_DECIDE);
  readonly #universe: Universe;
  readonly #frozen = new Set<Installed>();
  readonly #rules: Rules<Candidate, Need>;
  /** The packages of newcomers that failed. Nothing may install them as a dependency. */
  readonly #reserved = new Map<string, Reservation>();
  /** Newcomers that failed only because of each other, and may conflict with further ones. */
  readonly #contenders: Goal[] = [];
  #goals: Goal[];

  constructor(universe: Universe) {
    this.#universe = universe;
    this.#rules = universe.rules(this.#frozen);
    const requests = universe.problem.subscriptions.toSorted((a, b) => compareText(a.name, b.name));
    const subscribed = new Set(requests.map(({ installedCSV }) => installedCSV));
    const goals = universe.installed
      .filter(({ name, local }) => local && !subscribed.has(name))
      .map((installed) => fixedGoal(installed));

    for (const request of requests) {
      const goal = goalOf(request, universe);
      goals.push(...(goal.kind === 'goal' ? [goal] : this.#refuse(request, failureOf(goal))));
    }
    // What is installed has its preference before a newcomer does.
    const rank = ({ fixed, installed }: Goal) => (fixed ? 0 : installed ? 1 : 2);
    this.#goals = goals.sort((a, b) => rank(a) - rank(b));
  }

  settle(): Answer {
    for (;;) {
      const outcome = this.#search(this.#goals);
      if (outcome.kind === 'refuted') this.#blame(outcome);
      else if (outcome.kind === 'abandoned') this.#failHardest(outcome.conflictsByGoal);
      else if (!this.#failConflictsWithContenders()) {
        const answer = {
          universe: this.#universe,
          goals: this.#goals,
          rules: this.#rules,
          choices: outcome.choices,
        };
        const wait = findWait(answer, this.#reserved);
        if (!wait) return answer;
        this.#fail([wait.goal], wait.failure);
      }
    }
  }

  #search(goals: Goal[], rules = this.#rules): Outcome<Candidate, Need> {
    return this.#deciding.search(goals, rules);
  }

  #blame(conflict: Conflict): void {
    const dispute = this.#blameNewcomers(conflict, []);
    if (dispute.subjects.length > 0) this.#failNewcomers(dispute);
    else this.#failDispute(this.#blameInstalled(dispute.conflict));
  }

  /** The fewest newcomers that conflict, given what is installed and the `contenders`. */
  #blameNewcomers(conflict: Conflict, contenders: Goal[]): Dispute {
    const given = [...contenders, ...this.#goals.filter(({ installed }) => installed)];
    const newcomersIn = (found: Conflict) => goalsIn(found).filter((goal) => !given.includes(goal));
    const subjects = shrink(this.#inOrder(newcomersIn(conflict)), (rest) => {
      const outcome = this.#search([...rest, ...given]);
      return outcome.kind === 'refuted' ? newcomersIn((conflict = outcome)) : undefined;
    });
    return { subjects, rules: this.#rules, conflict };
  }

  /** The fewest installed operators whose present faults cannot be fixed. An operator with no fault never fails. */
  #blameInstalled(conflict: Conflict): Dispute {
    const goals = this.#goals.filter(({ installed }) => installed);
    const excusingAllBut = (suspects: Installed[]) =>
      this.#universe.rules(new Set(this.#universe.installed.filter((other) => !suspects.includes(other))));
    const culprits = shrink(this.#atFault(conflict), (rest) => {
      const outcome = this.#search(goals, excusingAllBut(rest));
      return outcome.kind === 'refuted' ? this.#atFault((conflict = outcome)) : undefined;
    });
    const subjects = goals.filter(({ installed }) => culprits.includes(installed!));
    return { subjects, rules: excusingAllBut(culprits), conflict };
  }

  #atFault({ needs, clashes }: Conflict): Installed[] {
    const faulty = new Set([
      ...needs.flatMap((need) => (need.kind === 'dependency' && !incumbentOf(need) ? [need.of] : [])),
      ...clashes.flatMap(({ between }) => (between.every(({ kind }) => kind === 'installed') ? between : [])),
    ]);
    return this.#universe.installed.filter((installed) => faulty.has(installed));
  }

  /** Of three newcomers that all exclude each other, none should win just because the other two failed first. */
  #failConflictsWithContenders(): boolean {
    for (let contender; (contender = this.#contenders[0]); this.#contenders.shift()) {
      const outcome = this.#search([contender, ...this.#goals]);
      const dispute = outcome.kind === 'refuted' ? this.#blameNewcomers(outcome, [contender]) : undefined;
      if (!dispute?.subjects.length) continue;
      this.#contenders.push(...dispute.subjects);
      this.#failDispute(dispute);
      return true;
    }
    return false;
  }

  #failNewcomers(dispute: Dispute): void {
    if (dispute.subjects.length > 1) this.#contenders.push(...dispute.subjects);
    this.#failDispute(dispute);
  }

  #failDispute(dispute: Dispute): void {
    const { subjects, rules } = dispute;
    const conflict = smallestConflict(dispute, this.explaining);
    const changeable = goalsIn(conflict);
    const goals = [
      ...new Set([...subjects, ...changeable, ...this.#goals.filter(({ installed }) => installed)]),
    ];
    const alternative = alternativeFor(
      { subjects, changeable, goals, rules },
      this.#universe,
      this.explaining,
    );
    this.#fail(
      subjects,
      failureOf({ kind: 'conflict', facts: factsOf(conflict, this.#universe), alternative }),
    );
  }

  #failHardest(conflicts: Map<Need, number>): void {
    const strain = (goal: Goal) => conflicts.get(goal) ?? 0;
    const hardest = this.#goals
      .filter((goal) => !goal.fixed || !this.#frozen.has(goal.installed!))
      .reduce((worst, goal) => (strain(goal) >= strain(worst) ? goal : worst));
    const name = hardest.request?.package ?? releaseOf(hardest.installed!).name;
    this.#fail([hardest], failureOf({ kind: 'work-limit', package: name }));
  }

  #fail(goals: Goal[], failure: Failure): void {
    this.#report(
      goals.flatMap(({ request }) => request ?? []),
      failure,
    );
    this.#goals = this.#goals.flatMap((goal) =>
      goals.includes(goal) ? this.#afterFailure(goal.request, goal.installed, failure) : [goal],
    );
  }

  /** For a Subscription that gives no goal at all. */
  #refuse(request: SubscriptionRequest, failure: Failure): Goal[] {
    this.#report([request], failure);
    return this.#afterFailure(request, installedFor(request, this.#universe), failure);
  }

  #report(requests: SubscriptionRequest[], failure: Failure): void {
    const subscriptions = requests
      .map(({ name }) => name)
      .filter((name) => !this.failed.some((group) => group.subscriptions.includes(name)));
    if (subscriptions.length > 0)
      this.failed.push({ subscriptions: subscriptions.sort(compareText), failure });
  }

  /** What is left of a goal that failed. */
  #afterFailure(
    request: SubscriptionRequest | undefined,
    installed: Installed | undefined,
    failure: Failure,
  ): Goal[] {
    if (installed) {
      this.#frozen.add(installed);
      return [fixedGoal(installed, request)];
    }
    if (request) this.#reserved.set(request.package, { subscription: request.name, reason: failure.reason });
    return [];
  }

  #inOrder(goals: Goal[]): Goal[] {
    return this.#goals.filter((goal) => goals.includes(goal));
  }
}
