// The server follows each errand, so that it is seen to its end even if the page is closed.
import { pause } from '../kube/timing.ts';
import type { Access } from '../operate/access.ts';
import { tidyUpAfter } from '../operate/aftermath.ts';
import { follow } from '../operate/follow.ts';
import type { Errand, Outcome } from '../operate/model.ts';
import { messageOf } from '../text/errors.ts';
import type { Activity } from './protocol.ts';

const LONGEST_WAIT_MS = 10 * 60_000;
const GOOD_NEWS_LASTS_MS = 6000;

export class Activities {
  readonly #access: Access;
  readonly #onChange: (activities: Activity[]) => void;
  readonly #shown = new Map<number, Activity>();
  #lastId = 0;

  constructor(access: Access, onChange: (activities: Activity[]) => void) {
    this.#access = access;
    this.#onChange = onChange;
  }

  follow(errand: Errand): Errand {
    // What was said of an earlier errand for this operator no longer holds.
    for (const { id, errand: earlier } of this.#shown.values())
      if (earlier.namespace === errand.namespace && earlier.name === errand.name) this.#shown.delete(id);
    const id = ++this.#lastId;
    this.#shown.set(id, { id, errand });
    this.#update(id, {});
    void this.#see(id, errand);
    return errand;
  }

  dismiss(id: number): void {
    if (this.#shown.delete(id)) this.#onChange([...this.#shown.values()]);
  }

  async #see(id: number, errand: Errand): Promise<void> {
    const outcome = await this.#conclude(errand, (progress) => this.#update(id, { progress })).catch(
      (error: unknown): Outcome => ({ result: 'Failed', message: messageOf(error) }),
    );
    this.#update(id, { outcome });
    if (outcome.result !== 'Done' && outcome.result !== 'Waiting') return;
    await pause(GOOD_NEWS_LASTS_MS, this.#access.signal);
    this.dismiss(id);
  }

  async #conclude(errand: Errand, onProgress: (message: string) => void): Promise<Outcome> {
    const outcome = await follow(this.#access, errand, { timeout: LONGEST_WAIT_MS, onProgress });
    await tidyUpAfter(this.#access, errand, outcome);
    return outcome;
  }

  #update(id: number, changes: Partial<Activity>): void {
    const activity = this.#shown.get(id);
    if (!activity) return;
    this.#shown.set(id, { ...activity, ...changes });
    this.#onChange([...this.#shown.values()]);
  }
}
