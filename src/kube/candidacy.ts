import { setMaxListeners } from 'node:events';

/** The lifetime of work that may begin on a standby replica. The work continues as leader, and ends with that term. */
export class Candidacy {
  /** Resolves when the term begins, or when it is clear that none will. */
  readonly decided: Promise<void>;
  readonly #ending = new AbortController();
  #isLeading = false;
  #decide = () => {};

  constructor(shutdown: AbortSignal) {
    this.decided = new Promise((resolve) => (this.#decide = resolve));
    setMaxListeners(0, this.signal);
    this.#endWith(shutdown);
  }

  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  get isLeading(): boolean {
    return this.#isLeading;
  }

  lead(term: AbortSignal): void {
    this.#endWith(term);
    // The term's `throwIfAborted` checks the clock, which keeps a process that wakes from a pause from writing.
    this.signal.throwIfAborted = () => term.throwIfAborted();
    this.#isLeading = true;
    this.#decide();
  }

  end(): void {
    this.#ending.abort();
    this.#decide();
  }

  #endWith(signal: AbortSignal): void {
    if (signal.aborted) this.end();
    else signal.addEventListener('abort', () => this.end());
  }
}
