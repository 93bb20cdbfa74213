// A new version is on trial until its health deadline.
import type { CsvReason } from '../api/csv-status.ts';
import { type Csv, hasRun } from '../api/csv.ts';
import type { Subscription } from '../api/subscription.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { awaitsConversion, isMet } from '../state/requirements.ts';
import { millisecondsOf } from '../text/duration.ts';

const DEFAULT_DEADLINE = '5m';
/** Trouble must have lasted this part of the deadline, so that a pod that is merely being moved fails no version. */
const LASTING = 1 / 5;
/** After this many relapses, the time that they lasted counts too. */
const CRASH_LOOP = 2;
/** The pods are looked at only once there is trouble, and the rollback should say what they show. */
const TIME_TO_DIAGNOSE = 6000;

/** What another version of the operator may mend. A broken OperatorGroup is no version's fault. */
const OWN_FAULTS: string[] = [
  'InstallCheckFailed',
  'InstallComponentFailed',
  'ComponentUnhealthy',
  'RequirementsNotMet',
  'OwnerConflict',
] satisfies CsvReason[];

export function healthDeadlineOf(subscription: Subscription | undefined): number {
  return millisecondsOf(subscription?.spec.healthDeadline ?? DEFAULT_DEADLINE);
}

export function failsForward(namespace: string, cluster: ClusterState): boolean {
  return cluster.groups.inNamespace(namespace)[0]?.spec?.upgradeStrategy === 'TechPreviewUnsafeFailForward';
}

export function rollsBack({ metadata, spec }: Subscription, cluster: ClusterState): boolean {
  return spec.rollback ? spec.rollback === 'Automatic' : !failsForward(metadata.namespace, cluster);
}

/**
 * The time at which the version has failed, if its trouble lasts. One that has run for a moment can still fail:
 * without a readiness probe, a container counts as ready until it crashes.
 */
export function unhealthyAt(csv: Csv, deadline: number): number {
  const { reason = '', lastTransitionTime = '', requirementStatus = [] } = csv.status ?? {};
  if (!OWN_FAULTS.includes(reason)) return Infinity;
  // No other version would bring back a conversion that Steward has ended.
  const unmet = requirementStatus.filter((requirement) => !isMet(requirement));
  if (reason === 'RequirementsNotMet' && unmet.length > 0 && unmet.every(awaitsConversion)) return Infinity;
  if (reason === 'InstallCheckFailed' && !hasRun(csv)) return 0;
  const deadlineAt = Date.parse(csv.metadata.creationTimestamp ?? '') + deadline;
  const downSince = Date.parse(lastTransitionTime);
  const relapses = relapsesBefore(downSince, csv, deadline);
  if (hasRun(csv) && (relapses[0]?.start ?? downSince) > deadlineAt) return Infinity;

  // A container in a crash loop may be up at any one moment, and is never down for long at a time.
  const endured =
    relapses.length < CRASH_LOOP ? 0 : relapses.reduce((sum, { start, end }) => sum + end - start, 0);
  const lasting = deadline * LASTING;
  return Math.max(deadlineAt, downSince + Math.max(lasting - endured, Math.min(lasting, TIME_TO_DIAGNOSE)));
}

/** The earlier times that it was down after it had run, back to when it last ran for a whole deadline. */
function relapsesBefore(
  downSince: number,
  { status }: Csv,
  deadline: number,
): { start: number; end: number }[] {
  const history = (status?.conditions ?? []).map(({ reason, lastTransitionTime = '' }) => ({
    reason,
    time: Date.parse(lastTransitionTime),
  }));
  const relapses = [];
  for (const [at, { reason, time: start }] of [...history.entries()].reverse()) {
    const end = history[at + 1]?.time;
    if (reason !== 'ComponentUnhealthy' || end === undefined) continue;
    const next: number = relapses[0]?.start ?? downSince;
    if (next - end >= deadline) break;
    relapses.unshift({ start, end });
  }
  return relapses;
}
