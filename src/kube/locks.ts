/** Mutual exclusion by name, within this process. */
export class Locks {
  readonly #last = new Map<string, Promise<unknown>>();

  /** Runs the work once all earlier work on any of these names has ended. Waiting in order rules out deadlock. */
  async withLocks<T>(names: string[], work: () => Promise<T>): Promise<T> {
    const result = Promise.allSettled(names.flatMap((name) => this.#last.get(name) ?? [])).then(work);
    for (const name of names) this.#last.set(name, result);
    try {
      return await result;
    } finally {
      for (const name of names) if (this.#last.get(name) === result) this.#last.delete(name);
    }
  }
}
