// What becomes of a CRD when the operator that converts its objects goes.
import { WRITTEN_BY_ANNOTATION } from '../api/labels.ts';
import { storedVersions } from '../check/crd/versions.ts';
import { type Crd, crds, services } from '../meta/builtin.ts';
import { keyOf, type StringMap } from '../meta/object.ts';
import type { Cluster } from './cluster.ts';
import { isDeleted } from './lineage.ts';
import { type Owner, ownersOf } from './marks.ts';

const KEEPS_EVERYTHING = {
  openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
};

/**
 * The parts of a merge patch that turn conversion off, if it calls a Service that is going. Left on, it would make the
 * objects unreadable and hang the deletion of namespaces.
 */
export async function endOfConversion(
  crd: Crd,
  owner: Owner,
  users: string[],
  cluster: Cluster,
): Promise<{ spec: object; annotations?: StringMap } | undefined> {
  if (!(await losesConverter(crd, owner, users, cluster))) return undefined;
  const conversion = { strategy: 'None', webhook: null };
  const whole = storedVersions(crd).length > 1 ? await cluster.client.get(crds, crd.metadata) : undefined;
  if (!whole) return { spec: { conversion } };

  // Unconverted, an object that is stored in another version would be pruned to nothing at its next write.
  const versions = whole.spec.versions.map((version) => ({
    ...version,
    schema: KEEPS_EVERYTHING,
    selectableFields: undefined,
  }));
  // The content is no longer any release's, so whichever comes next is checked against the objects.
  const author = crd.metadata.annotations?.[WRITTEN_BY_ANNOTATION]?.replace(/[^/]*$/, 'unconverted');
  return {
    spec: { conversion, versions },
    annotations: author ? { [WRITTEN_BY_ANNOTATION]: author } : undefined,
  };
}

async function losesConverter(crd: Crd, owner: Owner, users: string[], cluster: Cluster): Promise<boolean> {
  const service = crd.spec.conversion?.webhook?.clientConfig?.service;
  if (!service) return false;
  const managed = cluster.objects.get(services, service);
  if (managed) return ownersOf(managed).every((user) => user === keyOf(owner) || isDeleted(user, cluster));
  const isGone = !(await cluster.client.get(services, service, { metadataOnly: true }));
  return isGone && (users.length === 0 || service.namespace === owner.namespace);
}
