// The status that each kind of workload would get if its pods ran.
import type { Deployment } from '../meta/builtin.ts';
import { conditionOf, timestamp } from '../meta/conditions.ts';
import type { DaemonSet, Job, StatefulSet } from '../meta/workloads.ts';

export type RolloutOutcome = 'available' | 'pending' | 'failed';

/** Gives nothing if the workload has that status already. */
export type StatusOf<T> = (workload: T, outcome: RolloutOutcome) => object | undefined;

const MESSAGE = 'Set by a stand-in for the kubelet. No container runs.';

const PROGRESS: Record<RolloutOutcome, { status: string; reason: string }> = {
  available: { status: 'True', reason: 'NewReplicaSetAvailable' },
  pending: { status: 'True', reason: 'ReplicaSetUpdated' },
  failed: { status: 'False', reason: 'ProgressDeadlineExceeded' },
};

export const deploymentStatus: StatusOf<Deployment> = (
  { metadata, spec: { replicas = 1 }, status },
  outcome,
) => {
  const progress = conditionOf(status?.conditions, 'Progressing');
  if (status?.observedGeneration === metadata.generation && progress?.reason === PROGRESS[outcome].reason)
    return undefined;
  const available = outcome === 'available';
  const ready = available ? replicas : 0;
  const now = timestamp();
  const common = { message: MESSAGE, lastUpdateTime: now, lastTransitionTime: now };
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
      { type: 'Progressing', ...PROGRESS[outcome], ...common },
    ],
  };
};

export const statefulSetStatus: StatusOf<StatefulSet> = (
  { metadata, spec: { replicas = 1 }, status },
  outcome,
) => {
  const ready = outcome === 'available' ? replicas : 0;
  if (status?.observedGeneration === metadata.generation && (status?.readyReplicas ?? 0) === ready)
    return undefined;
  const counts = {
    replicas,
    currentReplicas: replicas,
    updatedReplicas: replicas,
    readyReplicas: ready,
    availableReplicas: ready,
  };
  return { observedGeneration: metadata.generation, ...counts };
};

/** As if the cluster had one node. */
export const daemonSetStatus: StatusOf<DaemonSet> = ({ metadata, status }, outcome) => {
  const ready = outcome === 'available' ? 1 : 0;
  if (status?.observedGeneration === metadata.generation && (status?.numberAvailable ?? 0) === ready)
    return undefined;
  const scheduled = { desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1 };
  return {
    observedGeneration: metadata.generation,
    ...scheduled,
    numberReady: ready,
    numberAvailable: ready,
  };
};

export const jobStatus: StatusOf<Job> = ({ spec, status }, outcome) => {
  if (outcome === 'pending' || spec.suspend || status?.conditions?.length) return undefined;
  const now = timestamp();
  const conditions = (reason: string, ...types: string[]) =>
    types.map((type) => ({ type, status: 'True', reason, message: MESSAGE, lastTransitionTime: now }));
  return outcome === 'available'
    ? {
        startTime: now,
        completionTime: now,
        succeeded: spec.completions ?? 1,
        conditions: conditions('CompletionsReached', 'SuccessCriteriaMet', 'Complete'),
      }
    : {
        startTime: now,
        failed: 1,
        conditions: conditions('BackoffLimitExceeded', 'FailureTarget', 'Failed'),
      };
};
