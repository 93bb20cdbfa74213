// The server follows each errand, so that it is seen to its end even if the page is closed.
import type { Notice } from '../api/notices.ts';
import { pause } from '../kube/timing.ts';
import type { Access } from '../operate/access.ts';
import { tidyUpAfter } from '../operate/aftermath.ts';
import { follow } from '../operate/follow.ts';
import type { Errand, Outcome } from '../operate/model.ts';
import { noticesFromNowOn } from '../operate/notices.ts';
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

  async follow(namespace: string, write: () => Promise<Errand>): Promise<Errand> {
    const notices = await noticesFromNowOn(this.#access, namespace);
    const errand = await write();
    // What was said of an earlier errand for this operator no longer holds.
    for (const { id, errand: earlier } of this.#shown.values())
      if (earlier.namespace === errand.namespace && earlier.name === errand.name) this.#shown.delete(id);
    const id = ++this.#lastId;
    this.#shown.set(id, { id, errand });
    this.#update(id, {});
    void this.#see(id, errand, notices);
    return errand;
  }

  dismiss(id: number): void {
    if (this.#shown.delete(id)) this.#onChange([...this.#shown.values()]);
  }

  async #see(id: number, errand: Errand, notices: () => Promise<Notice[]>): Promise<void> {
    const outcome = await this.#conclude(errand, notices, (progress) => this.#update(id, { progress })).catch(
      (error: unknown): Outcome => ({ result: 'Failed', message: messageOf(error) }),
    );
    this.#update(id, { outcome });
    if (outcome.result !== 'Done' && outcome.result !== 'Waiting') return;
    // The user needs time to act on a notice, so it stays until it is dismissed.
    if (outcome.notices?.length) return;
    await pause(GOOD_NEWS_LASTS_MS, this.#access.signal);
    this.dismiss(id);
  }

  async #conclude(
    errand: Errand,
    notices: () => Promise<Notice[]>,
    onProgress: (message: string) => void,
  ): Promise<Outcome> {
    const outcome = await follow(this.#access, errand, { timeout: LONGEST_WAIT_MS, onProgress });
    await tidyUpAfter(this.#access, errand, outcome);
    return { ...outcome, notices: await notices() };
  }

  #update(id: number, changes: Partial<Activity>): void {
    const activity = this.#shown.get(id);
    if (!activity) return;
    this.#shown.set(id, { ...activity, ...changes });
    this.#onChange([...this.#shown.values()]);
  }
}
