import { LRUCache } from 'lru-cache';
import { HASH_LABEL } from '../api/labels.ts';
import { hashOf } from '../meta/hash.ts';
import { type KubeObject, type Manifest, stamped } from '../meta/object.ts';
import { identityOf, isKind, type Resource } from '../meta/resource.ts';
import { allEnded } from '../parallel.ts';
import type { Cluster } from '../state/cluster.ts';
import { fingerprintOf } from '../state/observed.ts';
import { Writer } from './writer.ts';

/** Applies the objects that belong to no install. They have no inventory, so a label has the hash of what was wanted. */
export class StandaloneObjects {
  readonly #cluster: Cluster;
  readonly #fingerprints = new LRUCache<string, string>({ max: 20_000 });

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Deletes the present objects of the kind that are not wanted, and applies those that are. */
  async applyOnly(resource: Resource<KubeObject>, wanted: Manifest[], present: KubeObject[]): Promise<void> {
    const { client } = this.#cluster;
    const identities = new Set(wanted.map(identityOf));
    const deleted = present
      .filter((live) => isKind(live, resource) && !identities.has(identityOf(live)))
      .map(({ metadata }) => client.delete(resource, metadata, { uid: metadata.uid }));
    await allEnded([...deleted, ...wanted.map((object) => this.apply(object))]);
  }

  /** False if the cluster does not serve the kind. */
  async apply(object: Manifest): Promise<boolean> {
    const { apis, objects, client, signal } = this.#cluster;
    const resource = await apis.resourceFor(object.apiVersion, object.kind);
    if (!resource) return false;
    await objects.watch(resource, signal);

    const [identity, hash, live] = [identityOf(object), hashOf(object), objects.find(object)];
    const known = this.#fingerprints.get(identity);
    const isIntact = known ? known === live?.fingerprint : !live?.otherWriter || live.isAggregated;
    const write = {
      resource,
      object: stamped(object, { labels: { [HASH_LABEL]: hash } }),
      isUnconditional: true,
    };
    const current =
      isIntact && live?.metadata.labels?.[HASH_LABEL] === hash
        ? live
        : await new Writer(this.#cluster, client, false).apply(write);
    this.#fingerprints.set(identity, fingerprintOf(current));
    return true;
  }
}
