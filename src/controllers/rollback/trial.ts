// A new version is on trial until its health deadline.
import type { CsvReason } from '../../api/csv-status.ts';
import { type Csv, hasRun } from '../../api/csv.ts';
import type { Subscription } from '../../api/subscription.ts';
import type { Records } from '../../install/records.ts';
import { millisecondsOf } from '../../text/duration.ts';

const DEFAULT_DEADLINE = '5m';
/** Trouble must have lasted this part of the deadline, so that a pod that is merely being moved fails no version. */
const LASTING = 1 / 5;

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

export function failsForward(namespace: string, cluster: Records): boolean {
  return cluster.groups.inNamespace(namespace)[0]?.spec?.upgradeStrategy === 'TechPreviewUnsafeFailForward';
}

export function rollsBack({ metadata, spec }: Subscription, cluster: Records): boolean {
  return spec.rollback ? spec.rollback === 'Automatic' : !failsForward(metadata.namespace, cluster);
}

/**
 * The time at which the version has failed, if its trouble lasts. One that has run for a moment can still fail:
 * without a readiness probe, a container counts as ready until it crashes.
 */
export function failsAt(csv: Csv, deadline: number): number {
  const { reason = '', lastTransitionTime = '' } = csv.status ?? {};
  if (!OWN_FAULTS.includes(reason)) return Infinity;
  if (reason === 'InstallCheckFailed' && !hasRun(csv)) return 0;
  const trialEnd = Date.parse(csv.metadata.creationTimestamp ?? '') + deadline;
  const troubleStart = Date.parse(lastTransitionTime);
  return hasRun(csv) && troubleStart > trialEnd
    ? Infinity
    : Math.max(trialEnd, troubleStart + deadline * LASTING);
}
