// Keeps a hostile pattern or rule from stalling the process.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createContext, Script } from 'node:vm';

/** In milliseconds: the longest that the event loop is blocked, the largest budget, and what each job adds to the budget. */
const SLICE = 500;
const RESERVE = 3000;
const ALLOWANCE = 50;

export class Budget {
  // The script isolates nothing. Its timeout is the one way to interrupt synchronous code.
  readonly #script = new Script('job()');
  readonly #context = createContext({});
  #left = RESERVE;

  /** Returns nothing once the budget is spent. A job that is interrupted starts over, and keeps what it compiled. */
  async run<T>(job: () => T): Promise<T | undefined> {
    if (this.#left > 0) this.#left = Math.min(RESERVE, this.#left + ALLOWANCE);
    while (this.#left > 0) {
      await nextTurn();
      const [started, usage] = [performance.now(), process.cpuUsage()];
      try {
        this.#context.job = job;
        return this.#script.runInContext(this.#context, { timeout: SLICE }) as T;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      } finally {
        // Time spent waiting for a processor is not the job's.
        const { user, system } = process.cpuUsage(usage);
        this.#left -= Math.min(performance.now() - started, (user + system) / 1000);
      }
    }
    await nextTurn();
    return undefined;
  }
}
