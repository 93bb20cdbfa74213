import { LRUCache } from 'lru-cache';
import { allEnded } from '../all-ended.ts';
import { HASH_LABEL } from '../api/labels.ts';
import { hashOf } from '../meta/hash.ts';
import { type KubeObject, type Manifest, stamped } from '../meta/object.ts';
import { identityOf, isKind, type Resource } from '../meta/resource.ts';
import type { Cluster } from '../state/cluster.ts';

/** Keeps objects that belong to no install, and so have no inventory, as they are wanted. */
export class Keeper {
  readonly #cluster: Cluster;
  readonly #fingerprints = new LRUCache<string, string>({ max: 20_000 });

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Deletes the present objects of the kind that are not wanted, and keeps those that are. */
  async keepOnly(resource: Resource<KubeObject>, wanted: Manifest[], present: KubeObject[]): Promise<void> {
    const { client, objects } = this.#cluster;
    const identities = new Set(wanted.map(identityOf));
    const deleted = present
      .filter((live) => isKind(live, resource) && !identities.has(identityOf(live)))
      .map(async (live) => {
        await client.delete(resource, live.metadata, { uid: live.metadata.uid });
        objects.forget(live);
      });
    await allEnded([...deleted, ...wanted.map((object) => this.keep(object))]);
  }

  /** False if the cluster does not serve the kind. */
  async keep(object: Manifest): Promise<boolean> {
    const { apis, objects, client, signal } = this.#cluster;
    const resource = await apis.resourceFor(object.apiVersion, object.kind);
    if (!resource) return false;
    await objects.watch(resource, signal);

    const [identity, hash, live] = [identityOf(object), hashOf(object), objects.find(object)];
    const known = this.#fingerprints.get(identity);
    const isIntact = known ? known === live?.fingerprint : !live?.otherWriter || live.isAggregated;
    const current =
      isIntact && live?.metadata.labels?.[HASH_LABEL] === hash
        ? live
        : objects.record(
            await client.apply(resource, stamped(object, { labels: { [HASH_LABEL]: hash } }), {
              metadataOnly: true,
            }),
          );
    this.#fingerprints.set(identity, current.fingerprint);
    return true;
  }
}
