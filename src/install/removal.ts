// Takes an install's objects away: all but CRDs, their roles for users, and what another install still uses.
import pLimit from 'p-limit';
import { isKept } from '../api/bundle-extension.ts';
import { alongsideKey } from '../api/labels.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import { allEnded } from '../kube/locks.ts';
import {
  apiServices,
  clusterRoles,
  type Crd,
  servedVersions,
  crds,
  mutatingWebhooks,
  services,
  validatingWebhooks,
} from '../meta/builtin.ts';
import { keyOf, type KubeObject, parseKey } from '../meta/object.ts';
import { identityOf, isKind } from '../meta/resource.ts';
import { isServer } from '../meta/workloads.ts';
import type { Cluster } from './cluster.ts';
import { type Inventory, inventoryOf } from './inventory.ts';
import { isStateful } from './managed-objects.ts';
import { csvReferences, leavePatch, type Owner, ownersOf } from './marks.ts';
import { csvKeyOf } from './revisions.ts';

const CALLERS = [validatingWebhooks, mutatingWebhooks, apiServices, crds];

/** Objects are also found by their marks, in case a crash came between a write and its record. */
export async function removeInstall(cluster: Cluster, owner: Owner, { entries }: Inventory): Promise<void> {
  const objects = new Map<string, KubeObject>(entries);
  for (const object of cluster.objects.ownedBy(keyOf(owner))) objects.set(identityOf(object), object);
  await release(cluster, owner, [...objects.values()]);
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
export function wasOrphaned(cluster: Cluster, { entries }: Inventory): boolean {
  return [...entries.values()].some((entry) => {
    const live = isServer(entry) ? cluster.objects.find(entry) : undefined;
    return live !== undefined && !isKept(live) && csvReferences(live).length === 0;
  });
}

/** Gives up some objects. What makes the API server call the operator goes first, so no call is left hanging. */
export async function release(cluster: Cluster, owner: Owner, objects: KubeObject[]): Promise<void> {
  const isCaller = (object: KubeObject) => CALLERS.some((resource) => isKind<KubeObject>(object, resource));
  const limit = pLimit(8);
  await allEnded(objects.map((object) => limit(() => stopAggregating(cluster, owner, object))));
  for (const wave of [objects.filter(isCaller), objects.filter((object) => !isCaller(object))]) {
    await allEnded(wave.map((object) => limit(() => releaseOne(cluster, owner, object))));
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
  return [...ownersOf(live), ...recorded].filter(
    (user) => user !== key && (cluster.csvs.get(parseKey(user)) ?? recorded.includes(user)),
  );
}

async function releaseOne(cluster: Cluster, owner: Owner, object: KubeObject): Promise<void> {
  const resource = await cluster.apis.resourceFor(object.apiVersion, object.kind);
  if (!resource) return;
  await cluster.objects.watch(resource, cluster.signal);
  const key = keyOf(owner);
  const live = cluster.objects.find(object);
  if (!live || live.metadata.deletionTimestamp || !ownersOf(live).includes(key)) return;

  const users = otherUsers(cluster, key, live);
  if (users.length === 0 && !isKept(live) && !isKind(live, crds)) {
    const { uid, resourceVersion } = live.metadata;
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
        spec.origin?.package === owner.package,
    );
  if (hasHeir && !live.metadata.annotations?.[alongsideKey(key)]) return;
  const patch = {
    metadata: leavePatch(live, hasHeir ? { ...owner, package: undefined } : owner),
    spec:
      isKind(live, crds) && !hasHeir && (await losesConverter(cluster, live, owner, users))
        ? { conversion: { strategy: 'None', webhook: null } }
        : undefined,
  };
  cluster.objects.record(
    await cluster.client.patch(resource, live.metadata, patch, { metadataOnly: !isStateful(resource) }),
  );
}

/** A CRD that converts through a Service that is gone makes its objects unreadable, and hangs namespace deletion. */
async function losesConverter(cluster: Cluster, crd: Crd, owner: Owner, users: string[]): Promise<boolean> {
  const service = crd.spec.conversion?.webhook?.clientConfig?.service;
  if (!service) return false;
  const managed = cluster.objects.get(services, service);
  if (managed) return ownersOf(managed).every((user) => user === keyOf(owner));
  const isGone = !(await cluster.client.get(services, service, { metadataOnly: true }));
  return isGone && (users.length === 0 || service.namespace === owner.namespace);
}
