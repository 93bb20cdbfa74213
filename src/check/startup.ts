// How long a workload may take to start, by its own probes and deadlines. All times are in seconds.
import { deployments } from '../meta/builtin.ts';
import type { KubeObject, Manifest } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { type Path, recordsAt, textAt, valueAt } from '../meta/strings.ts';
import { daemonSets, isJob, statefulSets } from '../meta/workloads.ts';

/** A probe's clock starts with its container, which is after the pod has been scheduled and its images pulled. */
export const SCHEDULE_AND_PULL_SECONDS = 120;

const DEFAULT_PROGRESS_DEADLINE = 600;
/** Kubernetes takes this `progressDeadlineSeconds` for none at all. */
const NO_PROGRESS_DEADLINE = 2 ** 31 - 1;

/** For all its pods. Only the `live` object of a DaemonSet tells how many those are. */
export function rolloutSeconds(workload: Manifest, live?: KubeObject): number {
  const pod = podStartupSeconds(workload);
  if (isJob(workload)) {
    const ofPod = positiveAt(workload, 'spec', 'template', 'spec', 'activeDeadlineSeconds') ?? 0;
    const declared = positiveAt(workload, 'spec', 'activeDeadlineSeconds');
    return declared ?? Math.max(pod, ofPod) + SCHEDULE_AND_PULL_SECONDS;
  }
  // Kubernetes starts the progress deadline afresh whenever another pod becomes ready.
  const batches = batchesOf(workload, live);
  return Math.max(batches * pod + SCHEDULE_AND_PULL_SECONDS, batches * (progressDeadlineOf(workload) ?? 0));
}

/** From the start of a pod's first container until the pod counts as available. */
export function podStartupSeconds(workload: Manifest): number {
  const containersIn = (list: string) => recordsAt(workload, 'spec', 'template', 'spec', list);
  // Only the init containers that are sidecars have probes. Each must have started before the next container does.
  let elapsed = 0;
  const readyAt = containersIn('initContainers').map(
    (sidecar) => (elapsed += startupProbeSeconds(sidecar)) + readinessSeconds(sidecar),
  );
  for (const container of containersIn('containers'))
    readyAt.push(elapsed + startupProbeSeconds(container) + readinessSeconds(container));
  return Math.max(0, ...readyAt) + (positiveAt(workload, 'spec', 'minReadySeconds') ?? 0);
}

/** Whether Kubernetes may report ProgressDeadlineExceeded for a Deployment while its pods still have time to start. */
export function outlastsProgressDeadline(workload: Manifest): boolean {
  if (!isKind(workload, deployments)) return false;
  // An author who sets a progress deadline has already allowed for the image pull.
  const limit = progressDeadlineOf(workload) ?? DEFAULT_PROGRESS_DEADLINE - SCHEDULE_AND_PULL_SECONDS;
  return podStartupSeconds(workload) > limit;
}

function progressDeadlineOf(workload: Manifest): number | undefined {
  const declared = positiveAt(workload, 'spec', 'progressDeadlineSeconds');
  return declared === NO_PROGRESS_DEADLINE ? undefined : declared;
}

function startupProbeSeconds({ startupProbe: probe }: Record<string, unknown>): number {
  return probe ? probeSeconds(probe, positiveAt(probe, 'failureThreshold') ?? 3) : 0;
}

/** A readiness probe never gives up, so this is only the earliest that it is sure to have passed. */
function readinessSeconds({ readinessProbe: probe }: Record<string, unknown>): number {
  return probe ? probeSeconds(probe, positiveAt(probe, 'successThreshold') ?? 1) : 0;
}

function probeSeconds(probe: unknown, attempts: number): number {
  const interval = Math.max(
    positiveAt(probe, 'periodSeconds') ?? 10,
    positiveAt(probe, 'timeoutSeconds') ?? 1,
  );
  return (positiveAt(probe, 'initialDelaySeconds') ?? 0) + attempts * interval;
}

/** How many sets of pods a rollout starts one after the other. */
function batchesOf(workload: Manifest, live: KubeObject | undefined): number {
  const isDaemonSet = isKind(workload, daemonSets);
  const count =
    (isDaemonSet
      ? positiveAt(live, 'status', 'desiredNumberScheduled')
      : positiveAt(workload, 'spec', 'replicas')) ?? 1;
  if (isKind(workload, statefulSets)) return count;

  const strategy = valueAt(workload, 'spec', isDaemonSet ? 'updateStrategy' : 'strategy');
  if (['Recreate', 'OnDelete'].includes(textAt(strategy, 'type') ?? '')) return 1;
  const podsFor = (field: string, fallback: string | number) => {
    const value = valueAt(strategy, 'rollingUpdate', field) ?? fallback;
    return typeof value === 'string' ? (Number.parseInt(value, 10) * count) / 100 || 0 : Number(value) || 0;
  };
  const atOnce = isDaemonSet
    ? Math.ceil(podsFor('maxSurge', 0) || podsFor('maxUnavailable', 1))
    : Math.ceil(podsFor('maxSurge', '25%')) + Math.floor(podsFor('maxUnavailable', '25%'));
  return Math.ceil(count / Math.max(1, atOnce));
}

/** Kubernetes gives a field that is zero its default. A bundle's objects are read here before any validation. */
function positiveAt(value: unknown, ...path: Path): number | undefined {
  const found = valueAt(value, ...path);
  return typeof found === 'number' && found > 0 ? Math.ceil(found) : undefined;
}
