// The one place where an install's objects are deleted. Operators name them as the owners of what they create, so
// each is deleted with the Orphan policy, and the garbage collector takes nothing along.
import { REMOVAL_FINALIZER } from '../../api/labels.ts';
import { hasStatus } from '../../kube/errors.ts';
import { dropFinalizer, finalizersWith, hasFinalizer, isOrphaning } from '../../kube/finalizers.ts';
import { pause } from '../../kube/timing.ts';
import { deployments, namespaced, pods, services } from '../../meta/builtin.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import { groupKindOf, isKind, type Resource } from '../../meta/resource.ts';
import { formatSelector, type LabelSelector } from '../../meta/selector.ts';
import { recordAt, textAt } from '../../meta/strings.ts';
import { daemonSets, jobs, replicaSets, statefulSets } from '../../meta/workloads.ts';
import { inParallel } from '../../parallel.ts';
import type { Cluster } from '../../state/cluster.ts';
import type { Inventory } from '../../state/inventory.ts';
import { orphanAhead, orphanInPlaceOfCollector } from './orphaning.ts';

const controllerRevisions = namespaced('apps/v1', 'ControllerRevision');
const endpointSlices = namespaced('discovery.k8s.io/v1', 'EndpointSlice');

/** What Kubernetes' own controllers make for an object of each kind, and leave to the garbage collector. */
const CHILDREN = new Map<string, Resource<KubeObject>[]>([
  [groupKindOf(deployments), [replicaSets]],
  [groupKindOf(replicaSets), [pods]],
  [groupKindOf(statefulSets), [pods, controllerRevisions]],
  [groupKindOf(daemonSets), [pods, controllerRevisions]],
  [groupKindOf(jobs), [pods]],
  ['CronJob.batch', [jobs]],
  [groupKindOf(services), [endpointSlices]],
]);

/**
 * Each object stays, with a deletionTimestamp, until its dependents have been orphaned. A workload's own ReplicaSets
 * and pods are deleted, unless they are to be kept. Fails with a conflict if an object has changed since it was read.
 * `as` is the client whose identity deletes the objects themselves.
 */
export async function deleteObjects(
  objects: KubeObject[],
  cluster: Cluster,
  { keepPods = false, as = cluster.client } = {},
): Promise<void> {
  await orphanAhead(objects, cluster, isOfChildKind);
  await inParallel(objects, (object) => deleteOne(object, cluster, keepPods, as));
  await orphanInPlaceOfCollector(objects, cluster);
}

/** `deleteOne` finds a workload's children by their owner references, so they must keep them until then. */
function isOfChildKind(dependent: KubeObject, owner: KubeObject): boolean {
  return CHILDREN.get(groupKindOf(owner))?.some((child) => isKind(dependent, child)) ?? false;
}

/** Whether an earlier deletion was cut short before it had removed the object's pods. */
export function isHalfDeleted(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined && hasFinalizer(object, REMOVAL_FINALIZER);
}

async function deleteOne(
  object: KubeObject,
  cluster: Cluster,
  keepPods: boolean,
  as = cluster.client,
): Promise<void> {
  const { client } = cluster;
  const resource = await cluster.apis.resourceFor(object.apiVersion, object.kind);
  if (!resource) return;
  const children = (CHILDREN.get(groupKindOf(object)) ?? []).filter(
    () => !keepPods || isKind<KubeObject>(object, services),
  );
  const { uid, resourceVersion, deletionTimestamp } = object.metadata;
  if (children.length === 0) {
    await as.delete(resource, object.metadata, { uid, resourceVersion, propagation: 'Orphan' });
    return;
  }

  // The finalizer keeps the object until its children are gone, so that a restarted manager still finds them.
  const guard = {
    metadata: { resourceVersion, finalizers: finalizersWith(object, REMOVAL_FINALIZER) },
  };
  const parent = (await client.patch(resource, object.metadata, deletionTimestamp ? {} : guard)) as Manifest;
  const known = await childrenOf(parent, children, cluster);
  await as.delete(resource, object.metadata, { uid, propagation: 'Orphan' }).catch(async (error: unknown) => {
    if (!deletionTimestamp && hasStatus(error, 400, 403, 422))
      await dropFinalizer(client, resource, object, REMOVAL_FINALIZER);
    throw error;
  });
  // The object's controller may have made one more child before it saw the deletion.
  const all = await childrenOf(parent, children, cluster, known);
  const firstRevision = all.find((child) => isKind<KubeObject>(child, controllerRevisions));
  for (const child of all) {
    if (child === firstRevision) await untilOrphaned(resource, parent, cluster);
    if (CHILDREN.has(groupKindOf(child))) await deleteOne(anyVersionOf(child), cluster, false);
    else await deleteLeaf(child, children, cluster);
  }
  await dropFinalizer(client, resource, object, REMOVAL_FINALIZER);
}

/**
 * A workload's controller puts a deleted ControllerRevision back. If the garbage collector then orphans that one, it
 * stays for good. A stray revision harms nothing, so the wait ends after 20 seconds.
 */
async function untilOrphaned(
  resource: Resource<KubeObject>,
  parent: KubeObject,
  { client, signal }: Cluster,
) {
  for (let delay = 20; delay < 12_000; delay *= 2) {
    const live = await client.get(resource, parent.metadata, { metadataOnly: true });
    if (!live || !isOrphaning(live)) return;
    await pause(delay, signal);
  }
}

/** The garbage collector writes a child as it orphans it, which is no reason to fail. */
function anyVersionOf(child: KubeObject): KubeObject {
  return { ...child, metadata: { ...child.metadata, resourceVersion: undefined } };
}

/** What a pod owns, such as a leader's lock or an ephemeral volume, is meant to end with it. */
async function deleteLeaf(child: KubeObject, resources: Resource<KubeObject>[], { client }: Cluster) {
  const resource = resources.find(({ kind }) => kind === child.kind);
  if (resource) await client.delete(resource, child.metadata, { uid: child.metadata.uid });
}

/** The objects that the parent controls. Once it is being deleted, also the ownerless ones that it had or would adopt. */
async function childrenOf(
  parent: Manifest,
  resources: Resource<KubeObject>[],
  { client }: Cluster,
  known: KubeObject[] = [],
): Promise<KubeObject[]> {
  const { namespace, uid, deletionTimestamp } = parent.metadata;
  const labelSelector = selectorOf(parent);
  const isChild = (child: KubeObject) => {
    const { ownerReferences = [], finalizers, deletionTimestamp: deleted } = child.metadata;
    if (deleted && !finalizers?.includes(REMOVAL_FINALIZER)) return false;
    if (ownerReferences.length > 0)
      return ownerReferences.some((owner) => owner.uid === uid && owner.controller);
    const wasOrphaned = deletionTimestamp !== undefined && labelSelector !== undefined;
    return (
      known.some(({ metadata }) => metadata.uid === child.metadata.uid) ||
      (wasOrphaned && child.metadata.name.startsWith(parent.metadata.name.slice(0, 50)))
    );
  };
  const lists = resources.map((resource) =>
    client.list(resource, { namespace, labelSelector, metadataOnly: true }),
  );
  return (await Promise.all(lists)).flat().filter(isChild);
}

function selectorOf(parent: Manifest): string | undefined {
  if (isKind<KubeObject>(parent, services))
    return `kubernetes.io/service-name=${parent.metadata.name},endpointslice.kubernetes.io/managed-by=endpointslice-controller.k8s.io`;
  return formatSelector(recordAt(parent, 'spec', 'selector') as LabelSelector) || undefined;
}

const REVISION_LABEL = 'controller-revision-hash';

/**
 * For a StatefulSet or DaemonSet that was deleted for a replacement, which an uninstall then cut short. Its selector
 * went with it, so its pods are known by the name and label that Kubernetes gave them.
 */
export async function deleteOrphanedPods(
  { entries }: Inventory,
  { client, objects }: Cluster,
): Promise<void> {
  for (const entry of entries.values()) {
    const adoptsPods = [statefulSets, daemonSets].some((resource) => isKind<KubeObject>(entry, resource));
    if (!adoptsPods || objects.find(entry)) continue;
    const { name, namespace } = entry.metadata;
    const options = { namespace, labelSelector: REVISION_LABEL, metadataOnly: true };
    for (const { metadata } of await client.list(pods as Resource<KubeObject>, options)) {
      if (textAt(metadata, 'generateName') === `${name}-` && !metadata.ownerReferences?.length)
        await client.delete(pods, metadata, { uid: metadata.uid });
    }
  }
}
