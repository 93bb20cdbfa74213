// The propositional half of the solver: unit propagation over watched literals, and clauses learned at
// the first unique implication point. It remembers how each was derived, so that a refutation can be read.

/** A statement about a subject: that it is in the answer, or that it is not. */
export class Literal<Subject, Premise> {
  holds = false;
  level = 0;
  /** The clause that forced it. A decision has none. */
  reason: Clause<Subject, Premise> | undefined;
  /** The clauses to look at when this turns false. */
  readonly watchers: Clause<Subject, Premise>[] = [];
  readonly opposite: Literal<Subject, Premise>;
  /** Only the positive literal has it. */
  readonly subject: Subject | undefined;

  constructor(subject: Subject | undefined, opposite?: Literal<Subject, Premise>) {
    this.subject = subject;
    this.opposite = opposite ?? new Literal(undefined, this);
  }

  get fails(): boolean {
    return this.opposite.holds;
  }
}

/** At least one of the literals holds. The first two are watched. */
export interface Clause<Subject, Premise> {
  literals: Literal<Subject, Premise>[];
  /** What a given clause stands for. */
  premise?: Premise;
  /** What a learned clause follows from. */
  derivation?: { clauses: Clause<Subject, Premise>[]; certainties: Literal<Subject, Premise>[] };
}

/** The literals that hold, in the order in which they came to. */
export class Trail<S, P> {
  /** A measure of the work done that does not depend on the machine. */
  steps = 0;
  readonly #literals: Literal<S, P>[] = [];
  readonly #levelStarts: number[] = [];
  #propagated = 0;

  /** The number of decisions in force. What holds at level 0 is certain. */
  get level(): number {
    return this.#levelStarts.length;
  }

  decide(literal: Literal<S, P>): void {
    this.#levelStarts.push(this.#literals.length);
    this.assert(literal);
  }

  assert(literal: Literal<S, P>, reason?: Clause<S, P>): void {
    this.steps++;
    literal.holds = true;
    literal.level = this.level;
    literal.reason = reason;
    this.#literals.push(literal);
  }

  /** Adds a clause whose first literal has just turned false and has not been propagated yet. */
  add(clause: Clause<S, P>): void {
    const { literals } = clause;
    const open = literals.findIndex((literal) => !literal.fails);
    if (open > 1) swap(literals, 1, open);
    this.#watch(clause);
  }

  /**
   * Asserts all that follows, and gives the clause that cannot be met if there is one. `onChosen` sees
   * each subject that enters the answer, and may add clauses, assert literals or report a conflict.
   */
  propagate(onChosen: (subject: S) => Clause<S, P> | undefined): Clause<S, P> | undefined {
    for (let literal; (literal = this.#literals[this.#propagated]);) {
      this.#propagated++;
      const conflict =
        (literal.subject === undefined ? undefined : onChosen(literal.subject)) ??
        this.#visitWatchers(literal.opposite);
      if (conflict) return conflict;
    }
    return undefined;
  }

  /** Learns why a conflict above level 0 arose, jumps back to where that matters, and asserts the lesson. */
  learn(conflict: Clause<S, P>): void {
    const seen = new Set<Literal<S, P>>();
    const earlier: Literal<S, P>[] = [];
    const derivation: Required<Clause<S, P>>['derivation'] = { clauses: [], certainties: [] };
    let open = 0;
    const resolveWith = (clause: Clause<S, P>) => {
      derivation.clauses.push(clause);
      this.steps += clause.literals.length;
      for (const { opposite: cause } of clause.literals) {
        if (!cause.holds || seen.has(cause)) continue;
        seen.add(cause);
        if (cause.level === this.level) open++;
        else (cause.level === 0 ? derivation.certainties : earlier).push(cause);
      }
    };

    resolveWith(conflict);
    for (let index = this.#literals.length - 1; ; index--) {
      const cause = this.#literals[index]!;
      if (!seen.has(cause)) continue;
      if (--open > 0) {
        resolveWith(cause.reason!);
        continue;
      }
      earlier.sort((a, b) => b.level - a.level);
      const lesson = { literals: [cause, ...earlier].map(({ opposite }) => opposite), derivation };
      this.#backjump(earlier[0]?.level ?? 0);
      this.#watch(lesson);
      this.assert(cause.opposite, lesson);
      return;
    }
  }

  /** The premises from which a conflict at level 0 follows. */
  premisesOf(conflict: Clause<S, P>): P[] {
    const clauses = new Set([conflict]);
    const certain = new Set<Literal<S, P>>();
    const causesOf = ({ literals }: Clause<S, P>) => literals.filter((l) => l.fails).map((l) => l.opposite);
    const pending = causesOf(conflict);

    // A Set's iterator also visits what is added on the way.
    for (const { derivation } of clauses) {
      for (const clause of derivation?.clauses ?? []) clauses.add(clause);
      for (const literal of derivation?.certainties ?? []) pending.push(literal);
      for (let literal; (literal = pending.pop());) {
        if (certain.has(literal) || !literal.reason) continue;
        certain.add(literal);
        clauses.add(literal.reason);
        for (const cause of causesOf(literal.reason)) pending.push(cause);
      }
    }
    return [...clauses].flatMap(({ premise }) => (premise === undefined ? [] : [premise]));
  }

  #watch(clause: Clause<S, P>): void {
    clause.literals[0]?.watchers.push(clause);
    clause.literals[1]?.watchers.push(clause);
  }

  #visitWatchers(failed: Literal<S, P>): Clause<S, P> | undefined {
    const { watchers } = failed;
    let conflict: Clause<S, P> | undefined;
    let kept = 0;
    for (const clause of watchers) {
      if (!conflict && this.#moveWatch(clause, failed)) continue;
      watchers[kept++] = clause;
      const last = clause.literals[0]!;
      if (conflict || last.holds) continue;
      if (last.fails) conflict = clause;
      else this.assert(last, clause);
    }
    watchers.length = kept;
    return conflict;
  }

  /** False when the clause is met, or when all now rests on its first literal. */
  #moveWatch(clause: Clause<S, P>, failed: Literal<S, P>): boolean {
    const { literals } = clause;
    this.steps++;
    if (literals[0] === failed && literals.length > 1) swap(literals, 0, 1);
    if (literals[0]!.holds) return false;
    for (let index = 2; index < literals.length; index++) {
      if (literals[index]!.fails) continue;
      this.steps += index >> 2;
      swap(literals, 1, index);
      literals[1]!.watchers.push(clause);
      return true;
    }
    return false;
  }

  #backjump(level: number): void {
    for (const literal of this.#literals.splice(this.#levelStarts[level]!)) literal.holds = false;
    this.#levelStarts.length = level;
    this.#propagated = this.#literals.length;
  }
}

function swap<T>(items: T[], a: number, b: number): void {
  const first = items[a]!;
  items[a] = items[b]!;
  items[b] = first;
}
