// The server follows each operation, so that it is finished and cleaned up even if the page is closed.
import type { Notice } from '../api/notices.ts';
import type { Access } from '../client/access.ts';
import { cleanUpAfter, follow } from '../client/follow/follow.ts';
import { noticesFromNowOn } from '../client/follow/notices.ts';
import type { Operation, Outcome } from '../client/model.ts';
import { pause } from '../kube/timing.ts';
import { messageOf } from '../text/prose.ts';
import type { Activity } from './protocol.ts';

const SUCCESS_SHOWN_MS = 6000;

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
    // A new operation makes the result of an earlier one on the same operator obsolete.
    for (const { id, operation: earlier } of this.#shown.values())
      if (earlier.namespace === operation.namespace && earlier.name === operation.name)
        this.#shown.delete(id);
    const id = ++this.#lastId;
    this.#shown.set(id, { id, operation });
    this.#update(id, {});
    void this.#track(id, operation, notices);
    return operation;
  }

  dismiss(id: number): void {
    if (this.#shown.delete(id)) this.#onChange([...this.#shown.values()]);
  }

  async #track(id: number, operation: Operation, notices: () => Promise<Notice[]>): Promise<void> {
    let outcome: Outcome;
    try {
      const onProgress = (progress: string) => this.#update(id, { progress });
      outcome = await follow(this.#access, operation, { onProgress });
      await cleanUpAfter(this.#access, operation, outcome);
      outcome = { ...outcome, notices: await notices() };
    } catch (error) {
      outcome = { result: 'Failed', message: messageOf(error) };
    }
    this.#update(id, { outcome });
    if (outcome.result !== 'Done' && outcome.result !== 'Waiting') return;
    // The user needs time to act on a notice, so it stays until it is dismissed.
    if (outcome.notices?.length) return;
    await pause(SUCCESS_SHOWN_MS, this.#access.signal);
    this.dismiss(id);
  }

  #update(id: number, changes: Partial<Activity>): void {
    const activity = this.#shown.get(id);
    if (!activity) return;
    this.#shown.set(id, { ...activity, ...changes });
    this.#onChange([...this.#shown.values()]);
  }
}
