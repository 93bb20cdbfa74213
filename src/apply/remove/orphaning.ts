// Takes owner references off the dependents that the garbage collector would not orphan in time. It learns of a new
// CRD, or of a change to a CRD's versions, only at its next sync, and its watches resume late after an outage of the API server.
import pLimit from 'p-limit';
import { type Csv, csvs } from '../../api/csv.ts';
import { isManaged } from '../../api/labels.ts';
import { crdNamesOf } from '../../catalog/csv-properties.ts';
import { hasStatus } from '../../kube/errors.ts';
import { dropFinalizer, ORPHAN_FINALIZER } from '../../kube/finalizers.ts';
import { servedVersions } from '../../meta/builtin.ts';
import { keyOf, type KubeObject, parseKey } from '../../meta/object.ts';
import { crdNameOf, describe, isKind, type Resource } from '../../meta/resource.ts';
import { allEnded, PARALLEL_REQUESTS } from '../../parallel.ts';
import type { Cluster } from '../../state/cluster.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { graceLeft } from '../../state/restored.ts';
import { isEstablished } from '../../state/served-apis.ts';
import { failedToConvert, objectsOf, storedPages } from '../../state/stored-objects.ts';

/** The collector syncs every 30 seconds, and then has to list the new kind. */
const COLLECTOR_LAG = 45_000;
/** The collector's watches back off for up to a minute, and then have to list again. */
const COLLECTOR_RECOVERY = 90_000;
/** A pass over every kind is costly for an API server that has just recovered. */
const oneAtATime = pLimit(1);

/** Whether the dependent is to keep its reference to this owner. */
type Exemption = (dependent: KubeObject, owner: KubeObject) => boolean;

/** Call this before the owners are deleted, or the collector would later delete the dependents that it had not seen. */
export async function orphanAhead(
  owners: KubeObject[],
  cluster: Cluster,
  isExempt: Exemption,
): Promise<void> {
  if (owners.length === 0) return;
  if (cluster.client.hadOutageWithin(COLLECTOR_RECOVERY))
    return oneAtATime(async () => orphan(owners, await cluster.apis.collectedResources(), cluster, isExempt));
  const operators = operatorsOf(owners, cluster);
  const described = operators.flatMap((csv) => crdNamesOf(csv, 'owned', 'required'));
  const recent = cluster.apis
    .allListed()
    .filter((crd) => isRecent(crd) && mayBeWrittenBy(operators, crd))
    .map(({ metadata }) => metadata.name);
  const resources: Resource<KubeObject>[] = [];
  for (const name of new Set([...described, ...recent])) {
    const crd = await cluster.apis.crd(name);
    if (crd && isEstablished(crd) && servedVersions(crd).length > 0) resources.push(objectsOf(crd));
  }
  await orphan(owners, resources, cluster);
}

/** A deleted owner of a kind that the collector does not watch yet would stay until it does, and delay the next step. */
export async function orphanInPlaceOfCollector(deleted: KubeObject[], cluster: Cluster): Promise<void> {
  const { apis, client } = cluster;
  const waiting: [KubeObject, Resource<KubeObject>][] = [];
  for (const owner of deleted) {
    const resource = await apis.resourceFor(owner.apiVersion, owner.kind);
    if (resource && isRecent(apis.listed(crdNameOf(resource)))) waiting.push([owner, resource]);
  }
  if (waiting.length === 0) return;
  const rest = (await apis.collectedResources()).filter(
    (resource) => !isRecent(apis.listed(crdNameOf(resource))),
  );
  await orphan(
    waiting.map(([owner]) => owner),
    rest,
    cluster,
  );
  for (const [owner, resource] of waiting) await dropFinalizer(client, resource, owner, ORPHAN_FINALIZER);
}

function isRecent(crd: KubeObject | undefined): boolean {
  return crd !== undefined && graceLeft(crd, COLLECTOR_LAG) > 0;
}

function operatorsOf(owners: KubeObject[], cluster: Cluster): Csv[] {
  const keys = owners.flatMap((owner) => (isKind(owner, csvs) ? keyOf(owner.metadata) : ownersOf(owner)));
  return [...new Set(keys)].flatMap((key) => cluster.csvs.get(parseKey(key)) ?? []);
}

/** Many operators are installed at once, and each need not read the new APIs of all the others. */
function mayBeWrittenBy(operators: Csv[], crd: KubeObject): boolean {
  const { name } = crd.metadata;
  const groups = operators
    .flatMap(({ spec: { install } }) => [install.spec?.permissions, install.spec?.clusterPermissions])
    .flatMap((permissions) => permissions ?? [])
    .flatMap(({ rules }) => rules.flatMap(({ apiGroups }) => apiGroups ?? []));
  return !isManaged(crd) || groups.some((group) => group === '*' || name.endsWith(`.${group}`));
}

async function orphan(
  owners: KubeObject[],
  resources: Resource<KubeObject>[],
  { client }: Cluster,
  isExempt?: Exemption,
) {
  const byUid = new Map(owners.map((owner) => [owner.metadata.uid, owner]));
  // Only a cluster-scoped owner has dependents beyond its own namespace.
  const places = new Set(owners.map(({ metadata }) => metadata.namespace));
  const namespace = places.size === 1 ? [...places][0] : undefined;
  const limit = pLimit(PARALLEL_REQUESTS);

  async function orphanOne(resource: Resource<KubeObject>, dependent: KubeObject): Promise<void> {
    const { ownerReferences: all = [], resourceVersion, uid } = dependent.metadata;
    const ownerReferences = all.filter((reference) => {
      const owner = byUid.get(reference.uid);
      return !owner || isExempt?.(dependent, owner);
    });
    if (ownerReferences.length === all.length || byUid.has(uid)) return;
    const patch = { metadata: { resourceVersion, ownerReferences } };
    await client
      .patch(resource, dependent.metadata, patch, { metadataOnly: true })
      .catch((cause: unknown) => {
        if (hasStatus(cause, 409)) throw cause;
        if (!hasStatus(cause, 404))
          throw new Error(`${describe(dependent)} would be deleted with its owner`, { cause });
      });
  }

  async function orphanAll(resource: Resource<KubeObject>): Promise<void> {
    try {
      for await (const page of storedPages(client, resource, { namespace, metadataOnly: true }))
        await allEnded(page.map((dependent) => limit(orphanOne, resource, dependent)));
    } catch (error) {
      // The collector cannot read these objects either.
      if (!failedToConvert(error) && !hasStatus(error, 404, 405)) throw error;
    }
  }
  await pLimit(PARALLEL_REQUESTS).map(
    resources.filter(({ namespaced }) => namespaced || !namespace),
    orphanAll,
  );
}
