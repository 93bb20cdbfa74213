// How to read the objects of a CRD.
import { storageVersion } from '../check/crd/versions.ts';
import type { KubeClient } from '../kube/client.ts';
import { type Crd, servedVersions } from '../meta/builtin.ts';
import type { KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import { resourceOf } from './stored-objects.ts';

/** The resource for a CRD's objects: in the storage version if that is served, since that needs no conversion. */
export function objectsOf(crd: Crd): Resource<KubeObject> {
  const served = servedVersions(crd);
  return resourceOf(
    crd,
    served.find((name) => name === storageVersion(crd)) ?? served[0] ?? storageVersion(crd),
  );
}

/** Objects that cannot be read are taken to exist. */
export async function hasObjects(crd: Crd, client: KubeClient): Promise<boolean> {
  return servedVersions(crd).length === 0 || (await client.count(objectsOf(crd))).count > 0;
}
