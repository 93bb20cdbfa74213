import type { KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import type { KubeClient } from './client.ts';
import { ignoring, retryOnConflict } from './errors.ts';

/** Kubernetes sets it on an object that is deleted with the Orphan policy, and the garbage collector takes it off. */
export const ORPHAN_FINALIZER = 'orphan';

export function hasFinalizer({ metadata }: Pick<KubeObject, 'metadata'>, finalizer: string): boolean {
  return metadata.finalizers?.includes(finalizer) ?? false;
}

export function finalizersWith({ metadata }: KubeObject, finalizer: string): string[] {
  return [...new Set([...(metadata.finalizers ?? []), finalizer])];
}

/** The patch names no resourceVersion, since the garbage collector writes a deleted object at the same time. */
export function dropFinalizer(
  client: KubeClient,
  resource: Resource<KubeObject>,
  object: Pick<KubeObject, 'metadata'>,
  finalizer: string,
): Promise<void> {
  const drop = async (isRetry: boolean) => {
    const isKnown = !isRetry && hasFinalizer(object, finalizer);
    const live = isKnown ? object : await client.get(resource, object.metadata, { metadataOnly: true });
    const index = live?.metadata.finalizers?.indexOf(finalizer) ?? -1;
    if (index < 0) return;
    const path = `/metadata/finalizers/${index}`;
    const patch = [
      { op: 'test', path, value: finalizer },
      { op: 'remove', path },
    ];
    await client.patch(resource, object.metadata, patch, { type: 'json' });
  };
  // The API server answers 422 if the test fails.
  return retryOnConflict(drop, 404, 422);
}

/** Whether the object only waits for the garbage collector to orphan its dependents. */
export function isOrphaning(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined && hasFinalizer(object, ORPHAN_FINALIZER);
}

/** Fails with a conflict if the object has changed. Returns it as it then is, or as it was if it has been deleted. */
export async function setFinalizer<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  object: T,
  finalizer: string,
  isWanted = true,
): Promise<T> {
  if (hasFinalizer(object, finalizer) === isWanted) return object;
  const { resourceVersion, finalizers: present = [] } = object.metadata;
  const finalizers = isWanted
    ? finalizersWith(object, finalizer)
    : present.filter((name) => name !== finalizer);
  const patch = { metadata: { resourceVersion, finalizers } };
  return (await client.patch(resource, object.metadata, patch).catch(ignoring(404))) ?? object;
}
