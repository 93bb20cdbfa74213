/** setTimeout fires at once when given more than this, which is under 25 days. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** At most one timer for each key. */
export class Timers {
  readonly #fire: (key: string) => void;
  readonly #pending = new Map<string, { due: number; timer: NodeJS.Timeout }>();

  constructor(fire: (key: string) => void) {
    this.#fire = fire;
  }

  /** If the key already has a timer, the earlier of the two is kept. */
  set(key: string, ms: number): void {
    const due = performance.now() + ms;
    if (due >= (this.#pending.get(key)?.due ?? Infinity)) return;
    this.cancel(key);
    const timer = setTimeout(
      () => {
        this.#pending.delete(key);
        if (ms > LONGEST_TIMEOUT) this.set(key, due - performance.now());
        else this.#fire(key);
      },
      Math.max(0, Math.min(ms, LONGEST_TIMEOUT)),
    );
    this.#pending.set(key, { due, timer });
  }

  cancel(key: string): void {
    clearTimeout(this.#pending.get(key)?.timer);
    this.#pending.delete(key);
  }

  clear(): void {
    for (const key of this.#pending.keys()) this.cancel(key);
  }
}
