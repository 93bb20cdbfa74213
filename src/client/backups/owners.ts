// Gives a restored object owner references that the garbage collector will not delete it for.
import type { KubeClient } from '../../kube/client.ts';
import { Discovery } from '../../kube/discovery.ts';
import type { KubeObject, OwnerReference } from '../../meta/object.ts';
import type { Resource } from '../../meta/resource.ts';
import { ifAllowed } from '../visible-namespaces.ts';

/** Owners may form a cycle, which the garbage collector leaves alone. */
const DEEPEST_OWNER = 8;

export function ownerLinker(client: KubeClient) {
  const discovery = new Discovery(client);

  /** Links the object to the saved owners that exist and will stay, by their present UIDs, unless it has such an owner. */
  async function link(resource: Resource, live: KubeObject, saved: OwnerReference[]): Promise<void> {
    const { namespace, resourceVersion, ownerReferences: present = [] } = live.metadata;
    if (present.length > 0 && (await stays(live))) return;
    const ownerReferences: OwnerReference[] = [];
    for (const reference of saved) {
      const owner = await find(reference, namespace);
      if (owner?.metadata.uid && (await stays(owner)))
        ownerReferences.push({ ...reference, uid: owner.metadata.uid });
    }
    if (present.length + ownerReferences.length === 0) return;
    // The resourceVersion guards only a list that the patch replaces, since a running operator may be writing the object.
    const precondition = present.length > 0 ? { resourceVersion } : { uid: live.metadata.uid };
    await client.patch(resource, live.metadata, { metadata: { ...precondition, ownerReferences } });
  }

  /** An object whose owners are all gone may not have been collected yet. */
  async function stays({ metadata }: KubeObject, depth = 0): Promise<boolean> {
    const { namespace, deletionTimestamp, ownerReferences = [] } = metadata;
    if (deletionTimestamp) return false;
    if (ownerReferences.length === 0 || depth === DEEPEST_OWNER) return true;
    for (const reference of ownerReferences) {
      const owner = await find(reference, namespace);
      if (owner === undefined) return true;
      if (owner?.metadata.uid === reference.uid && (await stays(owner, depth + 1))) return true;
    }
    return false;
  }

  /** `null` if there is no object of that name, and `undefined` if the user may not look. */
  async function find(
    { apiVersion, kind, name }: OwnerReference,
    namespace?: string,
  ): Promise<KubeObject | null | undefined> {
    const resource = await discovery.resourceFor(apiVersion, kind);
    if (!resource || (resource.namespaced && !namespace)) return null;
    const place = { name, namespace: resource.namespaced ? namespace : undefined };
    return ifAllowed(client.get(resource, place, { metadataOnly: true }).then((owner) => owner ?? null));
  }

  return link;
}
