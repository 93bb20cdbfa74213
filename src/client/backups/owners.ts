// Gives a restored object owner references that the garbage collector will not delete it for.
import type { KubeClient } from '../../kube/client.ts';
import { Discovery } from '../../kube/discovery.ts';
import type { KubeObject, OwnerReference } from '../../meta/object.ts';
import type { Resource } from '../../meta/resource.ts';
import { ifAllowed } from '../visible-namespaces.ts';

/** Owners may form a cycle, which the garbage collector leaves alone. */
const DEEPEST_OWNER = 8;

export class Owners {
  readonly #client: KubeClient;
  readonly #discovery: Discovery;

  constructor(client: KubeClient) {
    this.#client = client;
    this.#discovery = new Discovery(client);
  }

  /** Links the object to the saved owners that exist and will stay, by their present UIDs, unless it has such an owner. */
  async link(resource: Resource, live: KubeObject, saved: OwnerReference[]): Promise<void> {
    const { namespace, resourceVersion, ownerReferences: present = [] } = live.metadata;
    if (present.length > 0 && (await this.#stays(live))) return;
    const ownerReferences: OwnerReference[] = [];
    for (const reference of saved) {
      const owner = await this.#find(reference, namespace);
      if (owner?.metadata.uid && (await this.#stays(owner)))
        ownerReferences.push({ ...reference, uid: owner.metadata.uid });
    }
    if (present.length + ownerReferences.length === 0) return;
    // The resourceVersion guards only a list that the patch replaces, since a running operator may be writing the object.
    const precondition = present.length > 0 ? { resourceVersion } : { uid: live.metadata.uid };
    await this.#client.patch(resource, live.metadata, { metadata: { ...precondition, ownerReferences } });
  }

  /** An object whose owners are all gone may not have been collected yet. */
  async #stays({ metadata }: KubeObject, depth = 0): Promise<boolean> {
    const { namespace, deletionTimestamp, ownerReferences = [] } = metadata;
    if (deletionTimestamp) return false;
    if (ownerReferences.length === 0 || depth === DEEPEST_OWNER) return true;
    for (const reference of ownerReferences) {
      const owner = await this.#find(reference, namespace);
      if (owner === undefined) return true;
      if (owner?.metadata.uid === reference.uid && (await this.#stays(owner, depth + 1))) return true;
    }
    return false;
  }

  /** `null` if there is no object of that name, and `undefined` if the user may not look. */
  async #find(
    { apiVersion, kind, name }: OwnerReference,
    namespace?: string,
  ): Promise<KubeObject | null | undefined> {
    const resource = await this.#discovery.resourceFor(apiVersion, kind);
    if (!resource || (resource.namespaced && !namespace)) return null;
    const place = { name, namespace: resource.namespaced ? namespace : undefined };
    return ifAllowed(
      this.#client.get(resource, place, { metadataOnly: true }).then((owner) => owner ?? null),
    );
  }
}
