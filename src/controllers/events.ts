import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { events } from '../meta/builtin.ts';
import { timestamp } from '../meta/conditions.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';
import { truncate } from '../text/prose.ts';

const BACKLOG_LIMIT = 2000;

/** Tells the story in Events and in the log. It never holds up, or fails, the work that it reports. */
export class Events {
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #giveWay: () => Promise<void>;
  readonly #limit = pLimit(4);

  constructor(client: KubeClient, log: Logger, giveWay: () => Promise<void>) {
    this.#client = client;
    this.#log = log;
    this.#giveWay = giveWay;
  }

  emit(object: KubeObject, type: 'Normal' | 'Warning', reason: string, message: string): void {
    const { name, namespace, uid } = object.metadata;
    this.#log[type === 'Normal' ? 'info' : 'warn'](
      { kind: object.kind, key: keyOf(object.metadata), reason },
      message,
    );
    if (this.#limit.pendingCount >= BACKLOG_LIMIT) return;

    const now = timestamp();
    // Names sort by time, which is the order in which kubectl lists the events of one second.
    const suffix = `${Date.now().toString(16)}${randomBytes(3).toString('hex')}`;
    const event = {
      ...typeOf(events),
      metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${suffix}`, namespace },
      involvedObject: { ...typeOf(object), name, namespace, uid },
      type,
      reason,
      message: truncate(message, 1024),
      source: { component: 'steward' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    const send = () => this.#client.create(events, event, { metadataOnly: true });
    this.#limit(() => this.#giveWay().then(send)).catch((err: unknown) =>
      this.#log.debug({ err, reason }, 'cannot record an event'),
    );
  }
}
