// The server follows each errand, so that it is seen to its end even if the page is closed.
import type { Notice } from '../api/notices.ts';
import type { Access } from '../client/access.ts';
import { cleanUpAfter } from '../client/follow/clean-up.ts';
import { follow } from '../client/follow/follow.ts';
import { noticesFromNowOn } from '../client/follow/notices.ts';
import type { Operation, Outcome } from '../client/model.ts';
import { pause } from '../kube/timing.ts';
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

  async follow(namespace: string, write: () => Promise<Operation>): Promise<Operation> {
    const notices = await noticesFromNowOn(this.#access, namespace);
    const operation = await write();
    // What was said of an earlier errand for this operator no longer holds.
    for (const { id, operation: earlier } of this.#shown.values())
      if (earlier.namespace === operation.namespace && earlier.name === operation.name)
        this.#shown.delete(id);
    const id = ++this.#lastId;
    this.#shown.set(id, { id, operation });
    this.#update(id, {});
    void this.#see(id, operation, notices);
    return operation;
  }

  dismiss(id: number): void {
    if (this.#shown.delete(id)) this.#onChange([...this.#shown.values()]);
  }

  async #see(id: number, operation: Operation, notices: () => Promise<Notice[]>): Promise<void> {
    const outcome = await this.#conclude(operation, notices, (progress) =>
      this.#update(id, { progress }),
    ).catch((error: unknown): Outcome => ({ result: 'Failed', message: messageOf(error) }));
    this.#update(id, { outcome });
    if (outcome.result !== 'Done' && outcome.result !== 'Waiting') return;
    // The user needs time to act on a notice, so it stays until it is dismissed.
    if (outcome.notices?.length) return;
    await pause(GOOD_NEWS_LASTS_MS, this.#access.signal);
    this.dismiss(id);
  }

  async #conclude(
    operation: Operation,
    notices: () => Promise<Notice[]>,
    onProgress: (message: string) => void,
  ): Promise<Outcome> {
    const outcome = await follow(this.#access, operation, { timeout: LONGEST_WAIT_MS, onProgress });
    await cleanUpAfter(this.#access, operation, outcome);
    return { ...outcome, notices: await notices() };
  }

  #update(id: number, changes: Partial<Activity>): void {
    const activity = this.#shown.get(id);
    if (!activity) return;
    this.#shown.set(id, { ...activity, ...changes });
    this.#onChange([...this.#shown.values()]);
  }
}
