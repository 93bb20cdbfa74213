// Reads the stored objects of one CRD for a check.
import { writtenThrough } from '../../check/crd/migration-plan.ts';
import type { Hold } from '../../check/crd/verdict.ts';
import { storageVersion } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import type { KubeObject, ObjectName } from '../../meta/object.ts';
import { truncate } from '../../text/prose.ts';
import { type ConversionLoss, RoundTrip } from '../migration/round-trip.ts';
import {
  census,
  isLasting,
  resourceOf,
  storedPages,
  type StoredSelection,
} from '../migration/stored-objects.ts';

export class Unreadable extends Error {
  readonly hold: Hold;

  constructor(version: string, cause: string) {
    super(cause);
    this.hold = { reason: 'ObjectsUnreadable', version, cause: truncate(cause, 400) };
  }
}

/** Turns the API server's refusals into `Unreadable`. */
export class Reader {
  readonly #client: KubeClient;
  readonly #crd: Crd;
  readonly #pages = new WeakMap<KubeObject, KubeObject[]>();
  readonly #trips = new Map<string, RoundTrip>();

  constructor(client: KubeClient, crd: Crd) {
    this.#client = client;
    this.#crd = crd;
  }

  async *objects(
    version: string,
    metadataOnly = false,
    selection: StoredSelection = {},
  ): AsyncGenerator<KubeObject, undefined> {
    try {
      for await (const page of storedPages(this.#client, resourceOf(this.#crd, version), {
        ...selection,
        metadataOnly,
      })) {
        for (const object of page) this.#pages.set(object, page);
        yield* page;
      }
    } catch (error) {
      throw unreadable(error, version);
    }
  }

  async get(version: string, name: ObjectName): Promise<KubeObject | undefined> {
    try {
      return await this.#client.get(resourceOf(this.#crd, version), name);
    } catch (error) {
      throw unreadable(error, version);
    }
  }

  /** What the webhook would drop from an object that this reader gave. */
  async conversionLoss(
    object: KubeObject,
    versions: { from: string; to: string },
    signal: AbortSignal,
  ): Promise<ConversionLoss> {
    const key = `${versions.from} ${versions.to}`;
    const trip = this.#trips.get(key) ?? new RoundTrip(this.#client, this.#crd, versions, signal);
    this.#trips.set(key, trip);
    try {
      return await trip.lossOf(object, this.#pages.get(object));
    } catch (error) {
      throw unreadable(error, versions.to);
    }
  }

  async hasObjects(preferred: string): Promise<boolean> {
    return (await this.count(preferred)).count > 0;
  }

  async count(preferred: string): Promise<{ count: number; resourceVersion: string }> {
    const version = this.#served(preferred);
    if (!version) throw new Unreadable(preferred, 'the CRD serves no version');
    try {
      return await census(this.#client, resourceOf(this.#crd, version));
    } catch (error) {
      throw unreadable(error, version);
    }
  }

  async isWrittenThrough(versions: string[]): Promise<boolean> {
    const storage = storageVersion(this.#crd);
    if (this.#served(storage) !== storage) return false;
    for await (const object of this.objects(storage, true)) {
      if (writtenThrough(object).some((version) => versions.includes(version))) return true;
    }
    return false;
  }

  #served(preferred: string): string | undefined {
    const served = servedVersions(this.#crd);
    return [preferred, storageVersion(this.#crd), ...served].find((name) => served.includes(name));
  }
}

function unreadable(error: unknown, version: string): unknown {
  return isLasting(error) ? new Unreadable(version, error.message) : error;
}
