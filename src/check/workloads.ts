// Whether a workload of any kind has done what it is for.
import { deployments } from '../meta/builtin.ts';
import { isTrue } from '../meta/conditions.ts';
import type { KubeObject } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import {
  type DaemonSet,
  daemonSets,
  type Job,
  jobs,
  type StatefulSet,
  statefulSets,
} from '../meta/workloads.ts';
import { type Rollout, rolloutOf } from './health.ts';

/** Absent for what is not a workload. A Job is available once it is complete, and stalled once it has failed. */
export function progressOf(object: KubeObject): Rollout | undefined {
  if (isKind(object, deployments)) return rolloutOf(object);
  if (isKind(object, statefulSets)) return isUnseen(object) ? 'unseen' : ofStatefulSet(object);
  if (isKind(object, daemonSets)) return isUnseen(object) ? 'unseen' : ofDaemonSet(object);
  return isKind(object, jobs) ? ofJob(object) : undefined;
}

function isUnseen({ metadata, status }: StatefulSet | DaemonSet): boolean {
  return (status?.observedGeneration ?? 0) < (metadata.generation ?? 0);
}

function ofStatefulSet({ spec: { replicas = 1, updateStrategy }, status = {} }: StatefulSet): Rollout {
  const { readyReplicas = 0, updatedReplicas = 0, currentRevision, updateRevision } = status;
  const due =
    updateStrategy?.type === 'OnDelete' ? 0 : replicas - (updateStrategy?.rollingUpdate?.partition ?? 0);
  if (currentRevision !== updateRevision && updatedReplicas < due) return 'rolling';
  if (readyReplicas >= replicas) return 'available';
  return readyReplicas > 0 ? 'rolling' : 'unavailable';
}

function ofDaemonSet({ spec: { updateStrategy }, status = {} }: DaemonSet): Rollout {
  const { desiredNumberScheduled: desired = 0, updatedNumberScheduled = 0, numberAvailable = 0 } = status;
  if (updateStrategy?.type !== 'OnDelete' && updatedNumberScheduled < desired) return 'rolling';
  if (desired > 0 && numberAvailable === 0) return 'unavailable';
  // In a large cluster some node is always joining or leaving.
  return numberAvailable >= desired - Math.floor(desired / 10) ? 'available' : 'rolling';
}

function ofJob({ spec, status }: Job): Rollout {
  if (isTrue(status?.conditions, 'Failed')) return 'stalled';
  return spec.suspend || isTrue(status?.conditions, 'Complete') ? 'available' : 'rolling';
}
