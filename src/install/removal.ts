// Takes an install's objects away: all but CRDs, their roles for users, and what another install still uses.
import pLimit from 'p-limit';
import { allEnded } from '../all-ended.ts';
import { isKept } from '../api/bundle-extension.ts';
import { alongsideKey, MANAGED_LABEL, PROVENANCE_ANNOTATION } from '../api/labels.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import { roleNamedBy } from '../check/rbac.ts';
import {
  apiServices,
  clusterRoleBindings,
  clusterRoles,
  configMaps,
  crds,
  mutatingWebhooks,
  roleBindings,
  secrets,
  servedVersions,
  validatingWebhooks,
} from '../meta/builtin.ts';
import { keyOf, type KubeObject, parseKey } from '../meta/object.ts';
import { identityOf, isKind } from '../meta/resource.ts';
import { isServer } from '../meta/workloads.ts';
import type { Cluster } from './cluster.ts';
import { endOfConversion } from './conversion.ts';
import { disownObjects } from './custom-resources.ts';
import { type Inventory, inventoryOf } from './inventory.ts';
import { isDeleted } from './lineage.ts';
import { isStateful } from './managed-objects.ts';
import { csvReferences, leavePatch, type Owner, ownersOf } from './marks.ts';
import type { Observed } from './observed.ts';
import { csvKeyOf } from './revisions.ts';

const CALLERS = [validatingWebhooks, mutatingWebhooks, apiServices, crds];

interface Parting {
  /** The operator goes on in another version or with fewer objects, so nobody means its data to go. */
  goesOn: boolean;
}

/** Objects are also found by their marks, in case a crash came between a write and its record. */
export async function removeInstall(
  cluster: Cluster,
  owner: Owner,
  { entries }: Inventory,
  parting: Parting,
): Promise<void> {
  const objects = new Map<string, KubeObject>(entries);
  for (const object of cluster.objects.ownedBy(keyOf(owner))) objects.set(identityOf(object), object);
  await release(cluster, owner, [...objects.values()], parting);
}

/** Roles for users outlive an operator with its CRD, but not an upgrade that drops their version of it. */
export async function pruneUserRoles(cluster: Cluster, retired: OperatorRevision | undefined): Promise<void> {
  for (const [identity, entry] of inventoryOf(retired).entries) {
    const live = entry.purpose === 'userRole' ? cluster.objects.find(entry) : undefined;
    const crd = cluster.objects.get(crds, { name: live?.metadata.ownerReferences?.[0]?.name ?? '' });
    if (!live || !crd || cluster.revisions.byIndex('object', identity).some((other) => other !== retired))
      continue;
    if (
      servedVersions(crd).some((version) => live.metadata.name.startsWith(`${crd.metadata.name}-${version}-`))
    )
      continue;
    await cluster.client.delete(clusterRoles, live.metadata, { uid: live.metadata.uid });
    cluster.objects.forget(live);
  }
}

/** `kubectl delete --cascade=orphan` asks for the operator to go on running, which needs all of its objects. */
export function wasOrphaned(cluster: Cluster, revision: OperatorRevision): boolean {
  return [...inventoryOf(revision).entries.values()].some((entry) => {
    const live =
      isServer(entry) && entry.metadata.namespace === revision.spec.namespace
        ? cluster.objects.find(entry)
        : undefined;
    return live !== undefined && !isKept(live) && csvReferences(live).length === 0;
  });
}

/** Gives up some objects. What makes the API server call the operator goes first, so no call is left hanging. */
export async function release(
  cluster: Cluster,
  owner: Owner,
  objects: KubeObject[],
  { goesOn }: Parting,
): Promise<void> {
  if (goesOn) {
    const going = objects
      .flatMap((object) => cluster.objects.find(object) ?? [])
      .filter((live) => otherUsers(cluster, keyOf(owner), live).length === 0);
    await disownObjects(owner, going.filter(isServer), cluster);
  }
  const isCaller = (object: KubeObject) => CALLERS.some((resource) => isKind<KubeObject>(object, resource));
  const limit = pLimit(8);
  await allEnded(objects.map((object) => limit(() => stopAggregating(cluster, owner, object))));
  for (const wave of [objects.filter(isCaller), objects.filter((object) => !isCaller(object))]) {
    await allEnded(wave.map((object) => limit(() => releaseOne(cluster, owner, object, goesOn))));
  }
}

/** The control plane updates an aggregated role as its parts go, by an apply that would bring a deleted one back. */
async function stopAggregating(cluster: Cluster, owner: Owner, object: KubeObject): Promise<void> {
  const key = keyOf(owner);
  const live = cluster.objects.find(object);
  if (!live?.isAggregated || !ownersOf(live).includes(key) || otherUsers(cluster, key, live).length > 0)
    return;
  const patch = { metadata: { resourceVersion: live.metadata.resourceVersion }, aggregationRule: null };
  cluster.objects.record(
    await cluster.client.patch(clusterRoles, live.metadata, patch, { metadataOnly: true }),
  );
}

function otherUsers(cluster: Cluster, key: string, live: KubeObject): string[] {
  const recorded = cluster.revisions.byIndex('object', identityOf(live)).map(csvKeyOf);
  const marked = ownersOf(live).filter((user) => cluster.csvs.get(parseKey(user)));
  return [...marked, ...recorded].filter((user) => user !== key && !isDeleted(user, cluster));
}

/** A successor takes its predecessor's marks off. If that one is gone too, what it left is still to be released. */
function isOwnersToRelease(cluster: Cluster, owner: Owner, live: KubeObject): boolean {
  const owners = ownersOf(live);
  if (owners.includes(keyOf(owner))) return true;
  const wasLeft = owners.length > 0 || isKind(live, crds);
  const isOfNamespace = owners.every((key) => parseKey(key).namespace === owner.namespace);
  return wasLeft && isOfNamespace && otherUsers(cluster, keyOf(owner), live).length === 0;
}

async function releaseOne(
  cluster: Cluster,
  owner: Owner,
  object: KubeObject,
  goesOn: boolean,
): Promise<void> {
  const resource = await cluster.apis.resourceFor(object.apiVersion, object.kind);
  if (!resource) return;
  await cluster.objects.watch(resource, cluster.signal);
  const key = keyOf(owner);
  const live = cluster.objects.find(object);
  if (!live || live.metadata.deletionTimestamp || !isOwnersToRelease(cluster, owner, live)) return;

  const users = otherUsers(cluster, key, live);
  const stays = isKept(live) || isKind(live, crds) || (goesOn && holdsOthersData(live));
  if (users.length === 0 && !stays) {
    const { uid, resourceVersion } = live.metadata;
    await unbindTeamsRole(live, cluster);
    await cluster.client.delete(resource, live.metadata, { uid, resourceVersion });
    cluster.objects.forget(live);
    return;
  }

  // Another version of the package has the same component label, and the collector drops a dead owner reference.
  const hasHeir = cluster.revisions
    .byIndex('object', identityOf(live))
    .some(
      ({ spec }) =>
        spec.csv !== owner.name &&
        spec.namespace === owner.namespace &&
        spec.origin?.package === owner.package &&
        users.includes(keyOf({ namespace: spec.namespace, name: spec.csv })),
    );
  if (hasHeir && !live.metadata.annotations?.[alongsideKey(key)]) return;
  const ending =
    isKind(live, crds) && !hasHeir ? await endOfConversion(live, owner, users, cluster) : undefined;
  const metadata = leavePatch(live, hasHeir ? { ...owner, package: undefined } : owner);
  const patch = {
    metadata: { ...metadata, annotations: { ...metadata.annotations, ...ending?.annotations } },
    spec: ending?.spec,
  };
  cluster.objects.record(
    await cluster.client.patch(resource, live.metadata, patch, { metadataOnly: !isStateful(resource) }),
  );
}

/** A team chose this role's name, so a binding that outlived it would grant whatever next has that name. */
async function unbindTeamsRole(live: Observed, { client }: Cluster): Promise<void> {
  if (!isKind<KubeObject>(live, clusterRoles) || !live.metadata.annotations?.[PROVENANCE_ANNOTATION]) return;
  for (const resource of [clusterRoleBindings, roleBindings]) {
    for (const binding of await client.list(resource, { labelSelector: `${MANAGED_LABEL}=true` })) {
      const { kind, name } = roleNamedBy(binding);
      if (kind === live.kind && name === live.metadata.name)
        await client.delete(resource, binding.metadata, { uid: binding.metadata.uid });
    }
  }
}

/** What an operator has stored there would be missed after a rollback. */
function holdsOthersData(live: Observed): boolean {
  return (
    live.foreignKeys !== undefined &&
    [configMaps, secrets].some((resource) => isKind<KubeObject>(live, resource))
  );
}
