// How long a version has to become healthy: `spec.healthDeadline`, or else what its own workloads ask for.
// Each sync records the latter in the CSV's `status.startupBudget`, where the rollback and the clients read it.
import type { CsvStatus, StartupBudget } from '../api/csv-status.ts';
import type { Subscription } from '../api/subscription.ts';
import { podStartupSeconds, rolloutSeconds, SCHEDULE_AND_PULL_SECONDS } from '../check/startup.ts';
import { groupBy } from '../collections.ts';
import type { KubeObject, Manifest } from '../meta/object.ts';
import { isJob, isLongRunning } from '../meta/workloads.ts';
import { millisecondsOf } from '../text/duration.ts';

const SHORTEST_DEFAULT_SECONDS = 5 * 60;
/** A probe with a vast `failureThreshold` stands for "no limit", and must not switch rollbacks off. */
const LONGEST_DEFAULT_SECONDS = 24 * 60 * 60;

/** A version must be unhealthy for this part of the deadline, so that a pod that is merely being moved causes no rollback. */
const MIN_UNHEALTHY_SHARE = 1 / 5;

/** In milliseconds. */
interface HealthDeadline {
  /** From the start of a rollout. */
  duration: number;
  /** How long a version that has already run must be down to have failed. */
  minDowntime: number;
}

interface StepObject {
  object: Manifest;
  /** Objects with the same number are applied together, and each step waits for the one before. */
  step: number;
  live?: KubeObject;
}

export function healthDeadlineOf(
  subscription: Subscription | undefined,
  { startupBudget }: Pick<CsvStatus, 'startupBudget'> = {},
): HealthDeadline {
  const explicit = subscription?.spec.healthDeadline;
  const { releaseSeconds = SHORTEST_DEFAULT_SECONDS, podSeconds = 0 } = startupBudget ?? {};
  const duration = explicit === undefined ? releaseSeconds * 1000 : millisecondsOf(explicit);
  const restart = explicit === undefined ? podSeconds * 1000 : 0;
  return { duration, minDowntime: Math.max(duration * MIN_UNHEALTHY_SHARE, restart) };
}

/** Nothing if the shortest default covers the release, so that the status of most CSVs does without the field. */
export function startupBudgetOf(objects: StepObject[]): StartupBudget | undefined {
  const workloads = objects.filter(({ object }) => isLongRunning(object) || isJob(object));
  const total = groupBy(workloads, ({ step }) => step)
    .map((step) => Math.max(...step.map(({ object, live }) => rolloutSeconds(object, live))))
    .reduce((sum, seconds) => sum + seconds, 0);
  const releaseSeconds = Math.min(Math.max(total, SHORTEST_DEFAULT_SECONDS), LONGEST_DEFAULT_SECONDS);
  const slowestPod = Math.max(
    0,
    ...workloads.map(({ object }) => (isLongRunning(object) ? podStartupSeconds(object) : 0)),
  );
  const isUsual =
    releaseSeconds === SHORTEST_DEFAULT_SECONDS && slowestPod <= releaseSeconds * MIN_UNHEALTHY_SHARE;
  const podSeconds = Math.min(slowestPod + SCHEDULE_AND_PULL_SECONDS, releaseSeconds);
  return isUsual ? undefined : { releaseSeconds, podSeconds };
}
