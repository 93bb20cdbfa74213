// The one place where a CSV's phase is decided.
import type { Progress } from '../../actions/sync-objects.ts';
import type { Blocker } from '../../api/blocker.ts';
import type { CsvPhase, CsvReason, CsvStatus } from '../../api/csv-status.ts';
import type { Csv } from '../../api/csv.ts';
import { withUpdateTime } from '../../controllers/status.ts';
import { timestamp } from '../../meta/conditions.ts';
import { describeUnmet, isMet } from '../../state/requirements.ts';
import { compareText, truncate } from '../../text/prose.ts';

const HISTORY_LENGTH = 20;
const WARNINGS_SHOWN = 20;

export interface Verdict extends CsvStatus {
  phase: CsvPhase;
  reason: CsvReason;
  message: string;
}

const FIRST_STEPS: Verdict[] = [
  { phase: 'Pending', reason: 'RequirementsUnknown', message: 'Its requirements are being checked.' },
  { phase: 'InstallReady', reason: 'AllRequirementsMet', message: 'Its requirements are met.' },
  { phase: 'Installing', reason: 'InstallWaiting', message: 'Its objects are being applied.' },
];

export const RESUMING: Verdict = {
  phase: 'Installing',
  reason: 'InstallWaiting',
  message: 'It is taking its objects back.',
};

/** Whether it has stopped repairing its objects, for a successor's sake. */
export function hasSteppedDown({ status }: Csv): boolean {
  return status?.phase === 'Replacing' || status?.phase === 'Deleting';
}

export function refused({ reason, message }: Blocker): Verdict {
  const isWait = reason === 'RequirementsNotMet' || reason === 'OperatorConditionNotUpgradeable';
  return { phase: isWait ? 'Pending' : 'Failed', reason, message };
}

/** The deadline is in milliseconds from the start of a rollout. */
export function judged(progress: Progress, deadline: number, previous: CsvStatus = {}): Verdict {
  const { requirements, warnings, certificates } = progress;
  const earliest = (dates: Date[]) => dates.map((date) => timestamp(date)).sort()[0];
  return {
    ...phaseOf(progress, deadline, previous),
    requirementStatus: requirements.length > 0 ? requirements : previous.requirementStatus,
    warnings:
      warnings.length > 0
        ? warnings.toSorted((a, b) => compareText(a.message, b.message)).slice(0, WARNINGS_SHOWN)
        : undefined,
    ...(certificates && {
      certsLastUpdated: earliest(certificates.map(({ issuedAt }) => issuedAt)),
      certsRotateAt: earliest(certificates.map(({ renewAt }) => renewAt)),
    }),
  };
}

function phaseOf(
  { requirements, unhealthy, startedRollout }: Progress,
  deadline: number,
  previous: CsvStatus,
): Verdict {
  const unmet = requirements.filter((requirement) => !isMet(requirement));
  if (unmet.length > 0)
    return { phase: 'Pending', reason: 'RequirementsNotMet', message: describeUnmet(unmet) };

  const wasRunning = previous.phase === 'Succeeded' && !startedRollout;
  // Someone else has changed the Deployment, as an autoscaler does, and nothing is known to be wrong.
  if (!unhealthy || (wasRunning && unhealthy.state === 'unseen')) {
    return { phase: 'Succeeded', reason: 'InstallSucceeded', message: 'Its workloads are available.' };
  }
  const { state, message } = unhealthy;
  const failed = (reason: CsvReason): Verdict => ({ phase: 'Failed', reason, message });
  if (state === 'unavailable' && (wasRunning || previous.reason === 'ComponentUnhealthy'))
    return failed('ComponentUnhealthy');

  const isOverdue =
    previous.phase === 'Installing'
      ? timeLeft(previous, deadline) <= 0
      : previous.reason === 'InstallCheckFailed';
  if (state === 'stalled' || (isOverdue && !startedRollout)) return failed('InstallCheckFailed');
  return { phase: 'Installing', reason: 'InstallWaiting', message };
}

export function timeLeft({ lastTransitionTime }: CsvStatus, deadline: number): number {
  return Date.parse(lastTransitionTime ?? '') + deadline - Date.now();
}

/** Phases that were passed through within one reconcile are entered in the history, without a write each. */
export function statusOf(verdict: Verdict, previous: CsvStatus = {}): CsvStatus {
  const now = timestamp();
  const current = { ...verdict, message: truncate(verdict.message, 4000) };
  const isTransition = current.phase !== previous.phase || current.reason !== previous.reason;
  const lastTransitionTime = current.phase === previous.phase ? previous.lastTransitionTime : now;

  const from = { '': 0, Pending: 1 }[previous.phase ?? ''] ?? FIRST_STEPS.length;
  const skipped = FIRST_STEPS.slice(
    from,
    current.phase === 'Succeeded' ? 3 : current.phase === 'Installing' ? 2 : 0,
  );
  const entered = (isTransition ? [...skipped, current] : []).map(({ phase, reason, message }) => ({
    phase,
    reason,
    message,
    lastUpdateTime: now,
    lastTransitionTime,
  }));
  const conditions = [...(previous.conditions ?? []), ...entered].slice(-HISTORY_LENGTH);
  return withUpdateTime(
    'lastUpdateTime',
    { ...previous, ...current, lastTransitionTime, conditions },
    previous,
  );
}
