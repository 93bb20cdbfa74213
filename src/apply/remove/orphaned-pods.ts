// The pods of a StatefulSet or DaemonSet that was deleted for a replacement, which an uninstall then cut short.
import { pods } from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import { isKind, type Resource } from '../../meta/resource.ts';
import { textAt } from '../../meta/strings.ts';
import { daemonSets, statefulSets } from '../../meta/workloads.ts';
import type { Cluster } from '../../state/cluster.ts';
import type { Inventory } from '../../state/inventory.ts';

const REVISION_LABEL = 'controller-revision-hash';

/** The workload's selector went with it, so its pods are known by the name and label that Kubernetes gave them. */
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
