// A copy of each install's generated values, in the global namespace. A deleted Secret is put back from it, since a new
// password would lock the operator out of what it had set up with the old one.
import { LRUCache } from 'lru-cache';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import { secrets } from '../../meta/builtin.ts';
import { hashOf, sameJson } from '../../meta/hash.ts';
import type { StringMap } from '../../meta/object.ts';
import { typeOf } from '../../meta/resource.ts';
import type { Cluster } from '../../state/cluster.ts';
import { referenceTo } from '../../state/owner-metadata.ts';
import { activeRevisions } from '../../state/revisions.ts';
import { compareText } from '../../text/prose.ts';

const SECRET_TYPE = 'operator-steward.io/generated.v1';
const KEY = 'values.json';

export class GeneratedCopies {
  readonly #cluster: Cluster;
  readonly #namespace: string;
  /** By name, a hash of what this process has last seen stored. */
  readonly #stored = new LRUCache<string, string>({ max: 2000 });

  constructor(cluster: Cluster, namespace: string) {
    this.#cluster = cluster;
    this.#namespace = namespace;
  }

  /** Empty for a package that is not installed in the namespace. */
  async load(namespace: string, packageName: string | undefined): Promise<Map<string, string>> {
    const { client } = this.#cluster;
    const isInstalled = activeRevisions(this.#cluster, namespace).some(
      ({ spec }) => spec.origin?.package === packageName,
    );
    const copy = isInstalled ? await client.get(secrets, this.#nameOf(namespace, packageName)) : undefined;
    const json = Buffer.from(copy?.data?.[KEY] ?? '', 'base64').toString();
    return new Map(Object.entries(json ? (JSON.parse(json) as StringMap) : {}));
  }

  /** The copy is garbage collected with the revision that wrote it last. */
  async save(revision: OperatorRevision, values: Map<string, string>): Promise<void> {
    if (values.size === 0) return;
    const { client } = this.#cluster;
    const name = this.#nameOf(revision.spec.namespace, revision.spec.origin?.package);
    const data = {
      [KEY]: Buffer.from(
        JSON.stringify(Object.fromEntries([...values].sort(([a], [b]) => compareText(a, b)))),
      ).toString('base64'),
    };
    const ownerReferences = [referenceTo(revision)];
    const hash = hashOf([data, ownerReferences]);
    if (this.#stored.get(name.name) === hash) return;

    const live = await client.get(secrets, name);
    if (!sameJson([live?.data, live?.metadata.ownerReferences], [data, ownerReferences])) {
      const copy = { ...typeOf(secrets), metadata: { ...name, ownerReferences }, type: SECRET_TYPE, data };
      await client.apply(secrets, copy, { metadataOnly: true });
    }
    this.#stored.set(name.name, hash);
  }

  /** The name includes the namespace's UID, since a namespace that is recreated may be another team's. */
  #nameOf(namespace: string, packageName: string | undefined) {
    const uid = this.#cluster.namespaces.get({ name: namespace })?.metadata.uid;
    return { name: `steward-generated-${hashOf([namespace, uid, packageName])}`, namespace: this.#namespace };
  }
}
