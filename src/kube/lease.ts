import type { KubeObject, ObjectName } from '../meta/object.ts';
import { type Resource, typeOf } from '../meta/resource.ts';
import type { KubeClient } from './client.ts';
import { ignoring } from './errors.ts';

interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

/** The Lease that the leader holds, in the global namespace. */
export const LEASE_NAME = 'steward';

export const LEASES: Resource<Lease> = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  plural: 'leases',
  namespaced: true,
};

/** One candidate's handle on a Lease. Every write is conditional on the version that was read. */
export class LeaseLock {
  readonly #client: KubeClient;
  readonly #name: ObjectName;
  readonly #identity: string;
  readonly #seconds: number;
  /** Our last write, which spares a renewal from reading first. */
  #held?: Lease;
  #hasHeld = false;
  /** Clocks differ between machines, so another holder's term runs from when we saw it renewed. */
  #otherHolder?: { holder: string; renewTime?: string; expires: number };

  constructor(client: KubeClient, name: ObjectName, identity: string, duration: number) {
    this.#client = client;
    this.#name = name;
    this.#identity = identity;
    this.#seconds = Math.ceil(duration / 1000);
  }

  /** Takes or renews the lease if it can, and gives the identity that holds it now. */
  async claim(): Promise<string> {
    const held = this.#held;
    this.#held = undefined;
    const renewed = held && (await this.#take(held).catch(ignoring(404, 409)));
    if (renewed) return renewed;
    const lease = await this.#client.get(LEASES, this.#name);
    return this.#liveOtherHolder(lease) ?? this.#take(lease);
  }

  async release(): Promise<void> {
    const lease = await this.#client.get(LEASES, this.#name);
    if (lease?.spec?.holderIdentity !== this.#identity) return;
    await this.#client.replace(LEASES, { ...lease, spec: { ...lease.spec, holderIdentity: undefined } });
  }

  #liveOtherHolder(lease?: Lease): string | undefined {
    // A Lease that was deleted does not end its holder's term: the holder may not know yet.
    if (lease) {
      const { holderIdentity: holder, renewTime, leaseDurationSeconds = this.#seconds } = lease.spec ?? {};
      if (!holder || holder === this.#identity) this.#otherHolder = undefined;
      else if (holder !== this.#otherHolder?.holder || renewTime !== this.#otherHolder.renewTime) {
        this.#otherHolder = { holder, renewTime, expires: performance.now() + leaseDurationSeconds * 1000 };
      }
    }
    return this.#otherHolder && performance.now() < this.#otherHolder.expires
      ? this.#otherHolder.holder
      : undefined;
  }

  async #take(lease?: Lease): Promise<string> {
    // The API wants six fractional digits.
    const now = new Date().toISOString().replace('Z', '000Z');
    const spec = {
      ...lease?.spec,
      holderIdentity: this.#identity,
      leaseDurationSeconds: this.#seconds,
      renewTime: now,
    };
    if (lease?.spec?.holderIdentity !== this.#identity) {
      spec.acquireTime = now;
      spec.leaseTransitions = lease ? (spec.leaseTransitions ?? 0) + 1 : 0;
    }
    const { name, namespace } = this.#name;
    this.#held = await (lease
      ? this.#client.replace(LEASES, { ...lease, spec })
      : this.#client.create(LEASES, { ...typeOf(LEASES), metadata: { name, namespace }, spec }));
    // Whatever ended the previous leader may have hit the API server too, before this process could notice.
    if (lease && !this.#hasHeld) this.#client.noteOutage();
    this.#hasHeld = true;
    return this.#identity;
  }
}
