// What removing an operator, or a part of it, does to the objects of its CRDs.
import pLimit from 'p-limit';
import { allEnded } from '../all-ended.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { storageVersion } from '../check/crd/versions.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { type Crd, servedVersions } from '../meta/builtin.ts';
import { keyOf, type KubeObject, type ObjectName } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import type { Cluster } from './cluster.ts';
import { census, failedToConvert, resourceOf, storedPages } from './migration/stored-objects.ts';
import { isEstablished } from './served-apis.ts';

const PARALLEL_WRITES = 8;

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

/**
 * Some operators make their own Deployment or CSV the owner of a custom resource, which would be collected with it.
 * This is called before such owners are deleted. Objects that cannot be read cannot be collected either.
 */
export async function disownObjects(
  csvName: ObjectName,
  going: KubeObject[],
  cluster: Cluster,
): Promise<void> {
  const { namespace } = csvName;
  const { client } = cluster;
  const csv = cluster.csvs.get(csvName);
  const uids = going.flatMap(({ metadata }) => (metadata.namespace === namespace && metadata.uid) || []);
  const apis =
    csv && uids.length > 0 ? [...describedApis(csv, 'owned'), ...describedApis(csv, 'required')] : [];
  for (const name of new Set(apis.flatMap(({ crd }) => crd ?? []))) {
    const crd = await cluster.apis.crd(name);
    if (crd?.spec.scope !== 'Namespaced' || !isEstablished(crd)) continue;
    const disown = async ({ metadata }: KubeObject) => {
      const { ownerReferences: all = [], resourceVersion } = metadata;
      const ownerReferences = all.filter(({ uid }) => !uids.includes(uid));
      if (ownerReferences.length === all.length) return;
      const patch = { metadata: { resourceVersion, ownerReferences } };
      await client.patch(objectsOf(crd), metadata, patch, { metadataOnly: true }).catch((cause: unknown) => {
        if (hasStatus(cause, 404)) return;
        throw new Error(`${crd.spec.names.kind} ${keyOf(metadata)} would be deleted with its owner`, {
          cause,
        });
      });
    };
    await forEachObject(crd, client, disown, namespace).catch((error: unknown) => {
      if (!failedToConvert(error)) throw error;
    });
  }
}

async function forEachObject(
  crd: Crd,
  client: KubeClient,
  work: (object: KubeObject) => Promise<void> | void,
  namespace?: string,
): Promise<void> {
  if (servedVersions(crd).length === 0) return;
  const limit = pLimit(PARALLEL_WRITES);
  for await (const page of storedPages(client, objectsOf(crd), { namespace, metadataOnly: true })) {
    await allEnded(page.map((object) => limit(work, object)));
  }
}
