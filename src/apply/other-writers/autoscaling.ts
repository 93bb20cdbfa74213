// The one field that is left to another writer whatever the release says: the replicas of an autoscaled workload.
import { autoscalers } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { recordAt } from '../../meta/strings.ts';
import { isLongRunning } from '../../meta/workloads.ts';
import type { Cluster } from '../../state/cluster.ts';
import type { Observed } from '../../state/observed.ts';

export async function withoutAutoscaledReplicas(
  object: Manifest,
  live: Observed,
  cluster: Cluster,
): Promise<Manifest> {
  const isYielded = isLongRunning(object) && (await isAutoscaled(live, cluster));
  return isYielded ? { ...object, spec: { ...recordAt(object, 'spec'), replicas: undefined } } : object;
}

async function isAutoscaled({ kind, metadata, scaledBy }: Observed, { client }: Cluster): Promise<boolean> {
  if (!scaledBy) return false;
  if (scaledBy.subresource === 'scale' && !scaledBy.manager?.startsWith('kubectl')) return true;
  const nearby = await client.list(autoscalers, { namespace: metadata.namespace });
  return nearby.some(
    ({ spec: { scaleTargetRef: target } }) => target.kind === kind && target.name === metadata.name,
  );
}
