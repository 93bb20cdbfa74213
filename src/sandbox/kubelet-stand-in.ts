import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { WorkQueue } from '../kube/queue.ts';
import { type Deployment, deployments } from '../meta/builtin.ts';
import { conditionOf, timestamp } from '../meta/conditions.ts';
import { keyOf, parseKey } from '../meta/object.ts';

export type Verdict = 'available' | 'pending' | 'failed';

export interface StandInOptions {
  client: KubeClient;
  log: Logger;
  signal: AbortSignal;
  /** How a Deployment's rollout goes. By default, every one becomes available. */
  verdict?: (deployment: Deployment) => Verdict;
}

export interface StandIn {
  /** Asks for the verdict on every Deployment again, for when the answer has changed and they have not. */
  lookAgain: () => void;
  /** Resolves once the signal has aborted and the last write has ended. */
  stopped: Promise<void>;
}

const PROGRESS: Record<Verdict, { status: string; reason: string }> = {
  available: { status: 'True', reason: 'NewReplicaSetAvailable' },
  pending: { status: 'True', reason: 'ReplicaSetUpdated' },
  failed: { status: 'False', reason: 'ProgressDeadlineExceeded' },
};

/** Writes the status that Deployments would get if their pods ran. No pod is made and no container runs. */
export function runKubeletStandIn({ client, log, signal, verdict }: StandInOptions): StandIn {
  const informer = new Informer(client, deployments, { log });
  const writer = client.withSignal(signal);
  const queue = new WorkQueue({
    name: 'kubelet-stand-in',
    concurrency: 8,
    log,
    reconcile: async (key) => {
      const deployment = informer.get(parseKey(key));
      if (deployment) await report(writer, deployment, verdict?.(deployment) ?? 'available');
    },
  });
  const enqueue = (deployment?: Deployment) => deployment && queue.add(keyOf(deployment.metadata));
  informer.onChange(enqueue);

  return {
    lookAgain: () => informer.list().forEach(enqueue),
    stopped: Promise.all([informer.run(signal), queue.run(signal)]).then(() => {}),
  };
}

async function report(client: KubeClient, deployment: Deployment, verdict: Verdict): Promise<void> {
  const { metadata, status } = deployment;
  const progress = conditionOf(status?.conditions, 'Progressing');
  if (status?.observedGeneration === metadata.generation && progress?.reason === PROGRESS[verdict].reason)
    return;

  // The version keeps a verdict from landing on a Deployment that has changed since it was given.
  const patch = {
    metadata: { resourceVersion: metadata.resourceVersion },
    status: statusOf(deployment, verdict),
  };
  try {
    await client.patch(deployments, metadata, patch, { subresource: 'status' });
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
}

function statusOf({ metadata, spec: { replicas = 1 } }: Deployment, verdict: Verdict) {
  const available = verdict === 'available';
  const ready = available ? replicas : 0;
  const now = timestamp();
  const common = {
    message: 'Set by a stand-in for the kubelet. No container runs.',
    lastUpdateTime: now,
    lastTransitionTime: now,
  };
  const availability = available
    ? { status: 'True', reason: 'MinimumReplicasAvailable' }
    : { status: 'False', reason: 'MinimumReplicasUnavailable' };
  return {
    observedGeneration: metadata.generation,
    replicas,
    updatedReplicas: replicas,
    readyReplicas: ready,
    availableReplicas: ready,
    unavailableReplicas: replicas - ready,
    conditions: [
      { type: 'Available', ...availability, ...common },
      { type: 'Progressing', ...PROGRESS[verdict], ...common },
    ],
  };
}
