import { EventEmitter, once } from 'node:events';
import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { untilAborted } from '../kube/timing.ts';
import type { KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import { countOf } from '../text/prose.ts';

interface ObserverOptions {
  client: KubeClient;
  log: Logger;
  /** Ends the watches, and any wait. */
  signal: AbortSignal;
  /** How long one wait may last, in seconds. */
  timeout: number;
}

/** Watches a cluster, and waits for things to happen in it. */
export class Observer {
  readonly #options: ObserverOptions;
  readonly #changes = new EventEmitter();

  constructor(options: ObserverOptions) {
    this.#options = options;
  }

  async watch<T extends KubeObject>(resource: Resource<T>): Promise<Informer<T>> {
    const { client, log, signal } = this.#options;
    const informer = new Informer(client, resource, { log });
    const changed = () => void this.#changes.emit('change');
    let synced = false;
    informer.onChange(changed);
    void informer.synced.then(() => (synced = true)).then(changed);
    void informer.run(signal);
    await this.until(`listing ${resource.plural}`, () =>
      synced ? undefined : (informer.lastError?.message ?? 'the API server has not answered'),
    );
    return informer;
  }

  /** Waits until `blocker` gives nothing, asking it after every watched change. At the deadline, fails with its last answer. */
  async until(step: string, blocker: () => string | undefined): Promise<void> {
    const { signal, timeout } = this.#options;
    let late = false;
    // A timer fires only once for all the time that this process was paused, so counting ticks leaves such a pause out.
    let ticksLeft = Math.ceil(timeout);
    const ticks = setInterval(
      () => {
        late = --ticksLeft <= 0;
        if (late) this.#changes.emit('change');
      },
      (timeout * 1000) / ticksLeft,
    );
    try {
      for (let found = blocker(); found !== undefined; found = blocker()) {
        if (late) throw new Error(`${step} did not finish within ${countOf(timeout, 'second')}: ${found}`);
        await untilAborted(once(this.#changes, 'change'), signal);
      }
    } finally {
      clearInterval(ticks);
    }
  }
}
