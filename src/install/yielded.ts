// The few fields that a bundle sets, but that are meant for someone else to change.
import { autoscalers } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { recordAt } from '../meta/strings.ts';
import { isServer } from '../meta/workloads.ts';
import type { Cluster } from '../state/cluster.ts';
import type { Observed } from '../state/observed.ts';

export async function withoutYieldedFields(
  object: Manifest,
  live: Observed,
  cluster: Cluster,
): Promise<Manifest> {
  if (isServer(object) && (await isAutoscaled(live, cluster))) {
    return { ...object, spec: { ...recordAt(object, 'spec'), replicas: undefined } };
  }
  return object;
}

async function isAutoscaled({ kind, metadata, scaledBy }: Observed, { client }: Cluster): Promise<boolean> {
  if (!scaledBy) return false;
  if (scaledBy.subresource === 'scale' && !scaledBy.manager?.startsWith('kubectl')) return true;
  const nearby = await client.list(autoscalers, { namespace: metadata.namespace });
  return nearby.some(
    ({ spec: { scaleTargetRef: target } }) => target.kind === kind && target.name === metadata.name,
  );
}
