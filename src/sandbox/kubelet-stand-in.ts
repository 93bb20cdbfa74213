import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { WorkQueue } from '../kube/queue.ts';
import { deployments } from '../meta/builtin.ts';
import { keyOf, type Manifest, parseKey } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import { daemonSets, jobs, type PodTemplate, statefulSets } from '../meta/workloads.ts';
import {
  daemonSetStatus,
  deploymentStatus,
  jobStatus,
  type RolloutOutcome,
  statefulSetStatus,
  type StatusOf,
} from './workload-statuses.ts';

type Workload = Manifest & { spec: { template: PodTemplate } };

interface StandInOptions {
  client: KubeClient;
  log: Logger;
  signal: AbortSignal;
  /** How a workload's rollout goes. By default, every one becomes available, and every Job completes. */
  outcomeOf?: (workload: Workload) => RolloutOutcome;
}

interface StandIn {
  /** Requeues every workload, for when the outcomes have changed but the workloads have not. */
  resync: () => void;
  /** Resolves once the signal has aborted and the last write has ended. */
  stopped: Promise<void>;
}

/** Writes the status that workloads would get if their pods ran. No pod is made and no container runs. */
export function runKubeletStandIn(options: StandInOptions): StandIn {
  const kinds = [
    standInFor(deployments, deploymentStatus, options),
    standInFor(statefulSets, statefulSetStatus, options),
    standInFor(daemonSets, daemonSetStatus, options),
    standInFor(jobs, jobStatus, options),
  ];
  return {
    resync: () => kinds.forEach(({ resync }) => resync()),
    stopped: Promise.all(kinds.map(({ stopped }) => stopped)).then(() => {}),
  };
}

function standInFor<T extends Manifest>(
  resource: Resource<T>,
  statusOf: StatusOf<T>,
  { client, log, signal, outcomeOf }: StandInOptions,
): StandIn {
  const informer = new Informer(client, resource, { log });
  const writer = client.withSignal(signal);
  const queue = new WorkQueue({
    name: 'kubelet-stand-in',
    concurrency: 8,
    log,
    reconcile: async (key) => {
      const workload = informer.get(parseKey(key));
      const status =
        workload && statusOf(workload, outcomeOf?.(workload as Manifest as Workload) ?? 'available');
      if (!status) return;
      // The resourceVersion keeps this status from being written to a workload that has changed since it was read.
      const patch = { metadata: { resourceVersion: workload.metadata.resourceVersion }, status };
      await writer.patch(resource, workload.metadata, patch, { subresource: 'status' }).catch(ignoring(404));
    },
  });
  const enqueue = (workload?: T) => workload && queue.add(keyOf(workload.metadata));
  informer.onChange(enqueue);

  return {
    resync: () => informer.list().forEach(enqueue),
    stopped: Promise.all([informer.run(signal), queue.run(signal)]).then(() => {}),
  };
}
