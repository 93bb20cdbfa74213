import type { KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import type { KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

/** Kubernetes sets it on an object that is deleted with the Orphan policy, and the garbage collector takes it off. */
export const ORPHAN_FINALIZER = 'orphan';
const CONFLICT_RETRIES = 10;

export function hasFinalizer({ metadata }: KubeObject, finalizer: string): boolean {
  return metadata.finalizers?.includes(finalizer) ?? false;
}

export function finalizersWith({ metadata }: KubeObject, finalizer: string): string[] {
  return [...new Set([...(metadata.finalizers ?? []), finalizer])];
}

export async function dropFinalizer(
  client: KubeClient,
  resource: Resource<KubeObject>,
  { metadata: name }: Pick<KubeObject, 'metadata'>,
  finalizer: string,
): Promise<void> {
  for (let retries = CONFLICT_RETRIES; ; retries--) {
    const live = await client.get(resource, name, { metadataOnly: true });
    const { resourceVersion, finalizers = [] } = live?.metadata ?? {};
    if (!finalizers.includes(finalizer)) return;
    const metadata = { resourceVersion, finalizers: finalizers.filter((other) => other !== finalizer) };
    try {
      await client.patch(resource, name, { metadata }, { metadataOnly: true });
      return;
    } catch (error) {
      if (hasStatus(error, 404)) return;
      if (!hasStatus(error, 409) || retries === 0) throw error;
    }
  }
}
