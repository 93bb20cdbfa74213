// Finds the objects of an install without which a workload that outlives it could not start a pod.
import { isKept } from '../../api/bundle-extension.ts';
import { accountsOfPod, podSpecsOf, referencesOf } from '../../check/policy/pods.ts';
import type { KubeClient } from '../../kube/client.ts';
import { deployments, namespaced } from '../../meta/builtin.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import { groupKindOf, type Resource } from '../../meta/resource.ts';
import { daemonSets, statefulSets } from '../../meta/workloads.ts';
import { storedPages } from '../../state/stored-objects.ts';

const WORKLOADS: Resource<KubeObject>[] = [
  statefulSets,
  deployments,
  daemonSets,
  namespaced('batch/v1', 'CronJob'),
];

/** For each kind, the names of those that a pod needs. */
const NEEDS: Record<string, (pod: Record<string, unknown>) => unknown[]> = {
  ServiceAccount: (pod) => accountsOfPod(pod),
  ConfigMap: (pod) => referencesOf(pod, 'ConfigMap'),
  Secret: (pod) => [
    ...referencesOf(pod, 'Secret'),
    ...[pod.imagePullSecrets ?? []].flat().map((secret) => (secret as { name?: string }).name),
  ],
  'PriorityClass.scheduling.k8s.io': (pod) => [pod.priorityClassName],
};

/** Gives a test that reads each namespace's workloads once. `isInstalls` tells those that come and go with an install. */
export function usedByWorkloads(
  client: KubeClient,
  isInstalls: (workload: KubeObject) => boolean,
): (object: KubeObject) => Promise<boolean> {
  async function needsIn(namespace: string | undefined): Promise<Set<string>> {
    const needs = new Set<string>();
    const stays = (workload: KubeObject) =>
      !workload.metadata.deletionTimestamp && (isKept(workload) || !isInstalls(workload));
    for (const resource of WORKLOADS) {
      for await (const page of storedPages(client, resource, { namespace })) {
        for (const pod of (page.filter(stays) as Manifest[]).flatMap(podSpecsOf))
          for (const [kind, namesIn] of Object.entries(NEEDS))
            for (const name of namesIn(pod)) needs.add(`${kind} ${String(name)}`);
      }
    }
    return needs;
  }

  const known = new Map<string | undefined, Promise<Set<string>>>();
  return async (object) => {
    const { name, namespace } = object.metadata;
    if (!(groupKindOf(object) in NEEDS)) return false;
    const needs = known.get(namespace) ?? needsIn(namespace);
    known.set(namespace, needs);
    return (await needs).has(`${groupKindOf(object)} ${name}`);
  };
}
