// Reconciles one ClusterServiceVersion, from its first check to the removal of its objects.
import type { Context } from '../../actions/context.ts';
import { clearAway, retire, withFinalizer } from '../../actions/finalize.ts';
import { completeReinstall } from '../../actions/reinstall.ts';
import { keepUp, narrow, type Upkeep } from '../../actions/sync.ts';
import { Blocker } from '../../api/blocker.ts';
import type { CsvStatus } from '../../api/csv-status.ts';
import type { Csv } from '../../api/csv.ts';
import { AFTER_THE_RUSH } from '../../kube/backpressure.ts';
import { hasStatus, isAbort } from '../../kube/errors.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { healthDeadlineOf } from '../../lifecycle/health-deadline.ts';
import { hasSteppedDown, refused, statusOf, timeLeft, type Verdict } from '../../lifecycle/status/csv.ts';
import { crds } from '../../meta/builtin.ts';
import { parseKey } from '../../meta/object.ts';
import { predecessorsOf, rollbackOf, rolledBackTo, successorsOf } from '../../state/lineage.ts';
import { isMet } from '../../state/requirements.ts';
import { graceLeft } from '../../state/restored.ts';
import { revisionOf } from '../../state/revisions.ts';
import { subscriptionOf } from '../../state/subscriptions.ts';
import { messageOf } from '../../text/errors.ts';
import { writeStatus } from '../status.ts';
import { lookAgain } from '../triggers.ts';
import { repairWhileDeleted } from './repair-while-deleted.ts';
import { watchForCsvs } from './watches.ts';

/** A new CRD is established within moments. Reporting that wait would only cost a write and an Event. */
const ESTABLISHING = 3000;
/** In a rush, a rollout that ends this soon after its CSV was made is reported once, with its phases in the history. */
const QUICK_ROLLOUT = 10_000;

export function csvController(context: Context): WorkQueue {
  const queue = new WorkQueue({
    name: 'csv',
    concurrency: 24,
    log: context.log,
    tenantOf: context.cluster.teamOf,
    reconcile: (key) => context.locks.withLocks([key], () => reconcile(key, context)),
  });
  watchForCsvs(queue, context);
  return queue;
}

async function reconcile(key: string, context: Context): Promise<{ retryIn: number } | void> {
  const { cluster } = context;
  const name = parseKey(key);
  const cached = cluster.csvs.get(name);
  if (!cached || cached.metadata.deletionTimestamp) {
    const retry = await clearAway(name, cached, context).catch(async (error: unknown) => {
      await repairWhileDeleted(name, context);
      throw error;
    });
    return retry ?? repairWhileDeleted(name, context);
  }
  if (cluster.isTerminating(cached.metadata.namespace)) return;
  const found = await completeReinstall(await withFinalizer(cached, cluster), cluster);

  const successors = successorsOf(found, cluster);
  if (successors.length > 0) return handOver(found, successors, context);
  // The CSV that it goes back to is about to be made again.
  if (rollbackOf(found, cluster)) return;

  const began = Date.now();
  const { csv, verdict, retryIn } = await keepUp(found, context).catch((error: unknown) =>
    setback(error, found, context),
  );
  if (!verdict) return retryIn === undefined ? undefined : { retryIn };
  if (isEstablishing(csv, verdict)) return { retryIn: ESTABLISHING };
  if (verdict.phase === 'Installing' && isNew(csv, QUICK_ROLLOUT) && context.rush.isOn) return AFTER_THE_RUSH;
  const status = await conclude(csv, verdict, context);
  const delays = [retryIn, ...dueIn(status, healthDeadlineOf(subscriptionOf(csv, context)), began)].filter(
    (delay) => delay !== undefined,
  );
  if (delays.length > 0) return { retryIn: Math.max(Math.min(...delays), 1000) };
}

async function handOver(csv: Csv, successors: Csv[], context: Context): Promise<void> {
  const successor = successors.at(-1);
  const name = successors[0]?.metadata.name;
  if (successor && hasTakenOver(successor, context) && predecessorsOf(csv, context.cluster).length === 0) {
    const message = `${name} has taken over.`;
    // The phase would stand only for the moment that retiring takes, so in a rush the Event alone tells of it.
    const isUntold = context.rush.isOn && hasSteppedDown(csv);
    if (!isUntold) await conclude(csv, { phase: 'Deleting', reason: 'Replaced', message }, context);
    await retire(csv, context);
    if (isUntold) context.events.emit(csv, 'Normal', 'Replaced', message);
    return;
  }
  await conclude(
    csv,
    { phase: 'Replacing', reason: 'BeingReplaced', message: `${name} is taking over.` },
    context,
  );
  await narrow(csv, context);
}

/** A version that is rolled back is nothing to fall back on, so it goes even if the earlier one fails too. */
function hasTakenOver(successor: Csv, { cluster }: Context): boolean {
  const { phase } = successor.status ?? {};
  const isApplied = revisionOf(successor.metadata, cluster)?.spec.state === 'Applied';
  return (
    phase === 'Succeeded' ||
    (phase === 'Failed' && isApplied && rolledBackTo(successor, cluster) !== undefined)
  );
}

/** A refusal is a verdict. Any other error is retried, and shown meanwhile unless the operator is running. */
async function setback(error: unknown, found: Csv, context: Context): Promise<Upkeep> {
  const { cluster } = context;
  const latest = cluster.csvs.get(found.metadata);
  const csv = latest && latest.metadata.uid === found.metadata.uid ? latest : found;
  if (error instanceof Blocker) return { csv, verdict: refused(error) };
  const isRoutine = hasStatus(error, 409) || isAbort(error, cluster.signal);
  if (!isRoutine && [undefined, 'Pending', 'Installing'].includes(csv.status?.phase)) {
    await conclude(
      csv,
      { phase: 'Installing', reason: 'InstallWaiting', message: `Trying again after: ${messageOf(error)}` },
      context,
    );
  }
  throw error;
}

async function conclude(csv: Csv, verdict: Verdict, { cluster, events }: Context): Promise<CsvStatus> {
  const { phase, reason, message } = verdict;
  const status = statusOf(verdict, csv.status);
  const isTransition = phase !== csv.status?.phase || reason !== csv.status.reason;
  if ((await writeStatus(cluster.client, cluster.csvs, csv, status)) && isTransition) {
    events.emit(csv, phase === 'Failed' ? 'Warning' : 'Normal', reason, message);
  }
  return status;
}

function isNew(csv: Csv, age: number): boolean {
  return !csv.status?.phase && graceLeft(csv, age) > 0;
}

function isEstablishing(csv: Csv, { phase, requirementStatus = [] }: Verdict): boolean {
  const unmet = requirementStatus.filter((requirement) => !isMet(requirement));
  return (
    isNew(csv, ESTABLISHING) &&
    phase === 'Pending' &&
    unmet.length > 0 &&
    unmet.every((item) => item.status === 'PresentNotAvailable')
  );
}

/** The times at which something falls due that no watch will report. */
function dueIn(status: CsvStatus, deadline: number, began: number): (number | undefined)[] {
  const { phase, reason = '', certsRotateAt, lastTransitionTime, requirementStatus = [] } = status;
  const awaitsUnwatched =
    ['InstallComponentFailed', 'OwnerConflict'].includes(reason) ||
    // With every requirement met, the cluster lacks the kind of an object, which need not come with a CRD.
    (reason === 'RequirementsNotMet' && requirementStatus.every(isMet)) ||
    status.warnings?.some((warning) => warning.reason === 'RepairUnsafe') ||
    requirementStatus.some((requirement) => !isMet(requirement) && requirement.kind !== crds.kind);
  const rotation = Date.parse(certsRotateAt ?? '');
  return [
    phase === 'Installing' ? timeLeft(status, deadline) : undefined,
    // Certificates that fell due during this pass were not renewed by it.
    rotation > began ? rotation - Date.now() : undefined,
    awaitsUnwatched ? lookAgain(lastTransitionTime).retryIn : undefined,
  ];
}
