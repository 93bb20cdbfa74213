// The search. It takes needs from a queue, breadth first, and gives each the first option that is not
// ruled out. Learning only ever rules out what is impossible, so the first answer is the preferred one.
// An option's own needs are asked for when it is first tried, so the rest of a catalog is never touched.
import { type Clause, Literal, Trail } from './trail.ts';

/** One of the options must be in the answer. The best comes first. */
export interface Choice<Option> {
  readonly options: readonly Option[];
}

export interface Rules<Option, Need extends Choice<Option>> {
  /** What must be met if the option is in the answer. */
  needsOf(option: Option): readonly Need[];
  /** Two options with a claim in common cannot both be in the answer… */
  claimsOf(option: Option): readonly string[];
  /** …unless this returns true for the pair. */
  tolerates(a: Option, b: Option): boolean;
}

interface Clash<Option> {
  claim: string;
  between: [Option, Option];
}

/** Needs and clashes that cannot all be respected. */
export interface Refutation<Option, Need> {
  needs: Need[];
  clashes: Clash<Option>[];
}

export type Outcome<Option, Need> = { steps: number } & (
  | { kind: 'solved'; choices: Map<Need, Option> }
  | ({ kind: 'refuted' } & Refutation<Option, Need>)
  | { kind: 'abandoned'; conflictsByGoal: Map<Need, number> }
);

/** A search that meets no conflict always finishes. One that does is abandoned after `limit` steps. */
export function search<Option, Need extends Choice<Option>>(
  goals: readonly Need[],
  rules: Rules<Option, Need>,
  limit: number,
): Outcome<Option, Need> {
  return new Search(goals, rules).run(limit);
}

type Premise<O, N> = { need: N } | Clash<O>;
type Rule<O, N> = Clause<Variable<O, N>, Premise<O, N>>;

class Variable<O, N> {
  readonly chosen = new Literal<Variable<O, N>, Premise<O, N>>(this);
  /** For each of its claims, the variables that share it. Absent until it is first tried. */
  competitors: { claim: string; members: Variable<O, N>[] }[] | undefined;
  expanded = false;
  /** Picked for a need. Being implied is not enough: that would reorder the queue. */
  selected = false;

  constructor(readonly option: O) {}
}

class Search<O, N extends Choice<O>> {
  readonly #rules: Rules<O, N>;
  readonly #trail = new Trail<Variable<O, N>, Premise<O, N>>();
  readonly #variables = new Map<O, Variable<O, N>>();
  readonly #claims = new Map<string, { claim: string; members: Variable<O, N>[] }>();

  readonly #queue: { need: N; goal: N }[];
  readonly #selected: Variable<O, N>[] = [];
  /** Where the walk stood before each decision. */
  readonly #marks: { next: number; queued: number; selected: number }[] = [];
  #next = 0;

  constructor(goals: readonly N[], rules: Rules<O, N>) {
    this.#rules = rules;
    this.#queue = goals.map((goal) => ({ need: goal, goal }));
    const always = new Literal<Variable<O, N>, Premise<O, N>>(undefined);
    this.#trail.assert(always);
    for (const goal of goals) this.#require(always, goal);
  }

  run(limit: number): Outcome<O, N> {
    const trail = this.#trail;
    const conflictsByGoal = new Map<N, number>();
    for (;;) {
      const conflict = trail.propagate((variable) => this.#onChosen(variable));
      if (!conflict) {
        if (this.#advance()) continue;
        return { kind: 'solved', choices: this.#choices(), steps: trail.steps };
      }
      if (trail.level === 0) return { kind: 'refuted', ...this.#refutation(conflict), steps: trail.steps };

      const { goal } = this.#queue[this.#marks.at(-1)!.next]!;
      conflictsByGoal.set(goal, (conflictsByGoal.get(goal) ?? 0) + 1);
      if (trail.steps > limit) return { kind: 'abandoned', conflictsByGoal, steps: trail.steps };
      trail.learn(conflict);
      this.#rewind(trail.level);
    }
  }

  /** Walks the queue until it has asserted something. False when every need is met. */
  #advance(): boolean {
    for (let front; (front = this.#queue[this.#next]); this.#next++) {
      this.#trail.steps += 1 + (front.need.options.length >> 2);
      if (this.#selectedFor(front.need) !== undefined) continue;

      // Propagation found no conflict, so some option is left.
      const best = this.#variable(front.need.options.find((option) => !this.#variable(option).chosen.fails)!);
      if (!best.chosen.holds) {
        this.#try(best);
        return true;
      }
      best.selected = true;
      this.#selected.push(best);
      for (const need of this.#rules.needsOf(best.option)) this.#queue.push({ need, goal: front.goal });
    }
    return false;
  }

  #try(variable: Variable<O, N>): void {
    const blocker = this.#blockerOf(variable);
    if (blocker) {
      this.#trail.assert(variable.chosen.opposite, blocker);
      return;
    }
    this.#marks.push({ next: this.#next, queued: this.#queue.length, selected: this.#selected.length });
    this.#trail.decide(variable.chosen);
  }

  /** What plainly rules an option out. Seeing it here saves a conflict, and the walk back from one. */
  #blockerOf(variable: Variable<O, N>): Rule<O, N> | undefined {
    for (const { claim, members } of this.#competitorsOf(variable)) {
      const holder = members.find(
        (competitor) => competitor.chosen.holds && this.#excludes(variable, competitor),
      );
      if (holder) return clash(claim, holder, variable);
    }
    const need = this.#rules.needsOf(variable.option).find(({ options }) => options.length === 0);
    return need && { literals: [variable.chosen.opposite], premise: { need } };
  }

  #onChosen(variable: Variable<O, N>): Rule<O, N> | undefined {
    for (const { claim, members } of this.#competitorsOf(variable)) {
      this.#trail.steps += 1 + (members.length >> 2);
      for (const competitor of members) {
        if (competitor.chosen.fails || !this.#excludes(variable, competitor)) continue;
        if (competitor.chosen.holds) return clash(claim, competitor, variable);
        this.#trail.assert(competitor.chosen.opposite, clash(claim, variable, competitor));
      }
    }
    if (!variable.expanded) {
      variable.expanded = true;
      for (const need of this.#rules.needsOf(variable.option)) this.#require(variable.chosen, need);
    }
    return undefined;
  }

  #require(condition: Variable<O, N>['chosen'], need: N): void {
    const options = need.options.map((option) => this.#variable(option).chosen);
    if (options.includes(condition)) return;
    this.#trail.steps += options.length;
    this.#trail.add({ literals: [condition.opposite, ...options], premise: { need } });
  }

  #competitorsOf(variable: Variable<O, N>) {
    return (variable.competitors ??= this.#rules.claimsOf(variable.option).map((claim) => {
      let competitors = this.#claims.get(claim);
      if (!competitors) this.#claims.set(claim, (competitors = { claim, members: [] }));
      competitors.members.push(variable);
      return competitors;
    }));
  }

  #excludes(a: Variable<O, N>, b: Variable<O, N>): boolean {
    return a !== b && !this.#rules.tolerates(a.option, b.option);
  }

  #variable(option: O): Variable<O, N> {
    let variable = this.#variables.get(option);
    if (!variable) this.#variables.set(option, (variable = new Variable(option)));
    return variable;
  }

  #selectedFor(need: N): O | undefined {
    return need.options.find((option) => this.#variable(option).selected);
  }

  #rewind(level: number): void {
    const mark = this.#marks.splice(level)[0]!;
    this.#next = mark.next;
    this.#queue.length = mark.queued;
    for (const variable of this.#selected.splice(mark.selected)) variable.selected = false;
  }

  #choices(): Map<N, O> {
    return new Map(this.#queue.map(({ need }) => [need, this.#selectedFor(need)!]));
  }

  #refutation(conflict: Rule<O, N>): Refutation<O, N> {
    const premises = this.#trail.premisesOf(conflict);
    return {
      needs: [...new Set(premises.filter((premise) => 'need' in premise).map(({ need }) => need))],
      clashes: premises.filter((premise) => 'claim' in premise),
    };
  }
}

function clash<O, N>(claim: string, a: Variable<O, N>, b: Variable<O, N>): Rule<O, N> {
  return {
    literals: [a.chosen.opposite, b.chosen.opposite],
    premise: { claim, between: [a.option, b.option] },
  };
}
