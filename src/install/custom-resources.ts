// What removing an operator does to the objects of its CRDs.
import pLimit from 'p-limit';
import { storageVersion } from '../check/crd/versions.ts';
import type { KubeClient } from '../kube/client.ts';
import { allEnded } from '../kube/locks.ts';
import { type Crd, servedVersions } from '../meta/builtin.ts';
import type { KubeObject } from '../meta/object.ts';
import { describe, type Resource } from '../meta/resource.ts';
import { census, resourceOf, storedPages } from './migration/stored-objects.ts';

const PARALLEL_WRITES = 8;
const OBJECTS_NAMED = 5;

/** Read in the storage version if that is served, since that needs no conversion. */
export function objectsOf(crd: Crd): Resource<KubeObject> {
  const served = servedVersions(crd);
  return resourceOf(
    crd,
    served.find((name) => name === storageVersion(crd)) ?? served[0] ?? storageVersion(crd),
  );
}

/** Objects that cannot be read are taken to exist. */
export async function hasObjects(crd: Crd, client: KubeClient): Promise<boolean> {
  return servedVersions(crd).length === 0 || (await census(client, objectsOf(crd))).count > 0;
}

/** Deletes the objects that match. Gives the count and the first names of those that finalizers still hold. */
export async function deleteObjects(
  crd: Crd,
  matches: (object: KubeObject) => boolean,
  { reader, writer }: { reader: KubeClient; writer: KubeClient },
): Promise<{ count: number; names: string[] }> {
  await forEachObject(crd, reader, async (object) => {
    const { metadata } = object;
    if (matches(object) && !metadata.deletionTimestamp)
      await writer.delete(objectsOf(crd), metadata, { uid: metadata.uid });
  });
  const remaining = { count: 0, names: [] as string[] };
  await forEachObject(crd, reader, (object) => {
    if (matches(object) && ++remaining.count <= OBJECTS_NAMED) remaining.names.push(describe(object));
  });
  return remaining;
}

/** Some operators make their own Deployment or CSV the owner of a custom resource, which would be collected with it. */
export function disownObjects(crd: Crd, ownerUids: string[], client: KubeClient): Promise<void> {
  return forEachObject(crd, client, async ({ metadata }) => {
    const { ownerReferences: all = [], resourceVersion } = metadata;
    const ownerReferences = all.filter(({ uid }) => !ownerUids.includes(uid));
    if (ownerReferences.length === all.length) return;
    await client.patch(
      objectsOf(crd),
      metadata,
      { metadata: { resourceVersion, ownerReferences } },
      { metadataOnly: true },
    );
  });
}

async function forEachObject(
  crd: Crd,
  client: KubeClient,
  work: (object: KubeObject) => Promise<void> | void,
): Promise<void> {
  if (servedVersions(crd).length === 0) return;
  const limit = pLimit(PARALLEL_WRITES);
  for await (const page of storedPages(client, objectsOf(crd), { metadataOnly: true })) {
    await allEnded(page.map((object) => limit(work, object)));
  }
}
