// The ReplicaSets of a Deployment that was replaced, which run on until the new Deployment is available.
import { alongsideKey, MANAGED, MANAGED_LABEL } from '../../api/labels.ts';
import { progressOf } from '../../check/workloads.ts';
import { type Deployment, deployments, services } from '../../meta/builtin.ts';
import { sameJson, shortened } from '../../meta/hash.ts';
import type { KubeObject } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { formatSelector } from '../../meta/selector.ts';
import { recordAt } from '../../meta/strings.ts';
import { replicaSets } from '../../meta/workloads.ts';
import type { Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { deleteObjects, isHalfDeleted } from '../remove/deletion.ts';
import { selects } from '../webhooks/servers.ts';

/** On a ReplicaSet: the name of the Deployment that it belonged to, and whose successor it waits for. */
const REPLACED_LABEL = 'operator-steward.io/replaced-deployment';

/**
 * Call this before the Deployment is deleted, after which nothing else shows whose its ReplicaSets were. They become
 * objects of the CSVs that own the Deployment, so an uninstall removes them too.
 */
export async function markReplicaSets(
  deployment: Deployment,
  owners: string[],
  { client }: Cluster,
): Promise<void> {
  const { name, namespace, uid } = deployment.metadata;
  const labelSelector = formatSelector(deployment.spec.selector);
  const metadata = {
    labels: { ...MANAGED, [REPLACED_LABEL]: shortened(name) },
    annotations: Object.fromEntries(owners.map((key) => [alongsideKey(key), key])),
  };
  for (const set of await client.list(replicaSets, { namespace, labelSelector, metadataOnly: true })) {
    if (controllerOf(set)?.uid !== uid) continue;
    await client.patch(replicaSets, set.metadata, { metadata }, { metadataOnly: true });
  }
}

/** Deletes the old ReplicaSets whose new Deployment is available, and unlabels those that a Deployment has adopted. */
export async function settleReplicaSets(workloads: KubeObject[], cluster: Cluster): Promise<void> {
  const { client, objects } = cluster;
  for (const set of objects.list(replicaSets)) {
    const { resourceVersion, deletionTimestamp } = set.metadata;
    const workload = workloads.find((object) => waitsFor(set, object));
    const live = workload && objects.get(deployments, workload.metadata);
    if (!live || live.metadata.deletionTimestamp || (deletionTimestamp && !isHalfDeleted(set))) continue;

    // The cache may still show the deleted Deployment as its controller. Each write fails if the cache is behind.
    const controller = controllerOf(set);
    const isAdopted =
      controller && (controller.uid === live.metadata.uid || controller.name !== live.metadata.name);
    if (isAdopted && !deletionTimestamp) {
      const isSelected = formatSelector(live.spec.selector).includes(MANAGED_LABEL);
      const metadata = {
        resourceVersion,
        labels: { [REPLACED_LABEL]: null, ...(!isSelected && { [MANAGED_LABEL]: null }) },
        annotations: Object.fromEntries(ownersOf(set).map((key) => [alongsideKey(key), null])),
      };
      await client.patch(replicaSets, set.metadata, { metadata }, { metadataOnly: true });
    } else if (progressOf(live) === 'available') await deleteObjects([set], cluster);
  }
}

/** A Service keeps its selector while only the old pods can answer, or every call to it would fail. */
export function servicesOfOldPods(items: Rendered[], { objects }: Cluster): Rendered[] {
  const replaced = items
    .map(({ object }) => object)
    .filter((object) => isKind(object, deployments))
    .filter((wanted) => {
      const live = objects.get(deployments, wanted.metadata);
      const labelsOf = (deployment: Deployment) => recordAt(deployment, 'spec', 'selector', 'matchLabels');
      if (live && !sameJson(labelsOf(live), labelsOf(wanted))) return true;
      const isAvailable = live && !live.metadata.deletionTimestamp && progressOf(live) === 'available';
      return !isAvailable && objects.list(replicaSets).some((set) => waitsFor(set, wanted));
    });
  if (replaced.length === 0) return [];
  return items.filter(
    ({ object }) =>
      isKind<KubeObject>(object, services) &&
      objects.find(object) &&
      replaced.some((deployment) => selects(object, deployment)),
  );
}

function waitsFor({ metadata }: KubeObject, workload: KubeObject): boolean {
  const { name, namespace } = workload.metadata;
  return (
    isKind(workload, deployments) &&
    metadata.namespace === namespace &&
    metadata.labels?.[REPLACED_LABEL] === shortened(name)
  );
}

function controllerOf({ metadata }: KubeObject) {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}
