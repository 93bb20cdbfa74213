// One long-lived control plane for each worker. Vitest ends a worker without notice, so the main process owns them.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { Workspace } from '../../src/sandbox/workspace.ts';
import { type ResettablePlane, startResettablePlane } from './resettable-plane.ts';

/** One worker's control plane. It starts when a file first borrows it, and is reset between files. */
class Slot {
  #plane?: ResettablePlane;
  #isUsed = false;
  #queue: Promise<unknown> = Promise.resolve();

  borrow({ crds }) {
    return this.#enqueue(async () => {
      // A file that crashed has not returned the control plane.
      await this.#reset();
      this.#plane ??= await startResettablePlane();
      this.#isUsed = true;
      return this.#plane.prepare(crds);
    });
  }

  /** The reset goes on while the worker loads its next file. */
  return() {
    void this.#enqueue(() => this.#reset());
  }

  stop() {
    return this.#enqueue(() => this.#discard());
  }

  async #reset() {
    if (!this.#isUsed) return;
    this.#isUsed = false;
    try {
      await this.#plane?.reset();
    } catch (error) {
      console.error('A control plane could not be reset, so the next file gets a new one.', error);
      await this.#discard();
    }
  }

  async #discard() {
    await this.#plane?.stop();
    this.#plane = undefined;
  }

  #enqueue<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }
}

/** Serves `askPool` on a Unix socket in a private folder. */
export async function startPool() {
  const workspace = new Workspace('steward-pool-');
  const slots = new Map<string, Slot>();
  async function answer(request) {
    const { action, worker, options }: any = await json(request);
    if (!slots.has(worker)) slots.set(worker, new Slot());
    return slots.get(worker)![action](options);
  }
  const server = createServer((request, response) => {
    void answer(request).then(
      (result) => response.end(JSON.stringify({ result })),
      (error) => response.end(JSON.stringify({ error: error.stack })),
    );
  });
  const socket = workspace.path('socket');
  await once(server.listen(socket), 'listening');
  return {
    socket,
    async stop() {
      server.close();
      await Promise.all([...slots.values()].map((slot) => slot.stop()));
      await workspace.close();
    },
  };
}
