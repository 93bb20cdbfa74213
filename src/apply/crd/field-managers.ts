// Before admission, the API server converts an update to each version that the object's `managedFields` name. With none,
// a conversion webhook sees nothing of an update that its guard refuses.
import type { KubeClient } from '../../kube/client.ts';
import type { Crd } from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import { typeOf } from '../../meta/resource.ts';
import { objectsOf, storedPages } from '../../state/stored-objects.ts';

/** Clears `managedFields`. The API server takes an empty list to mean "no change". */
const NO_MANAGERS = { metadata: { managedFields: [{}] } };

/** A rejected patch does not stop the other objects. The first error is thrown at the end. */
export async function clearFieldManagers(
  crd: Crd,
  namespaces: Set<string>,
  client: KubeClient,
  onCleared: (object: KubeObject) => void,
): Promise<void> {
  const resource = objectsOf(crd);
  let failure: unknown;
  for await (const page of storedPages(client, resource, { metadataOnly: true })) {
    for (const { metadata } of page) {
      if (!metadata.managedFields || !namespaces.has(metadata.namespace ?? '')) continue;
      await client.patch(resource, metadata, NO_MANAGERS, { metadataOnly: true }).then(
        () => onCleared({ ...typeOf(resource), metadata }),
        (error) => (failure ??= error),
      );
    }
  }
  if (failure) throw failure;
}
