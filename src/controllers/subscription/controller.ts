// Reconciles the Subscriptions of a namespace together, since one's choice can bind another's.
import type { Context } from '../../actions/context.ts';
import { allEnded } from '../../all-ended.ts';
import { asBlocker, Blocker } from '../../api/blocker.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { topic } from '../../kube/telemetry.ts';
import { awaitsAdoption, isPaused, isRollingBack } from '../../lifecycle/gate.ts';
import { resolveNamespace } from '../../plan/resolve.ts';
import { explain, explainBlocked } from '../../resolve/explain.ts';
import type { FailedGroup, ResolvedGroup } from '../../resolve/resolution.ts';
import { SourceError } from '../../sources/source.ts';
import { NotPulled, StillPulling } from '../../state/catalogs/bundle-pulls.ts';
import { isReinstall, type Subscribed, subscribedBy, subscribedIn } from '../../state/subscriptions.ts';
import { type Patience, patienceFor, withoutStandIns } from './dependencies.ts';
import { planGroup, prunePlans } from './plans.ts';
import { setFinalizer } from '../removal/finalizer.ts';
import { deletionPolicyOf } from '../removal/policy.ts';
import { withMarks } from './marks.ts';
import { report, type Verdict } from './report.ts';
import { recallVersion, reinstallWait, restoreWait } from './restoring.ts';
import { watchForSubscriptions } from './watches.ts';

export const RESOLUTIONS = topic<{ outcome: 'succeeded' | 'failed' }>('resolution');

export function subscriptionController(context: Context): WorkQueue {
  const patience = patienceFor(context.cluster);
  const reconcile = (namespace: string) => reconcileNamespace(namespace, patience, context);
  const queue = new WorkQueue({
    name: 'subscription',
    concurrency: 8,
    log: context.log,
    tenantOf: context.cluster.teamOf,
    reconcile,
  });
  watchForSubscriptions(queue, context);
  return queue;
}

async function reconcileNamespace(
  namespace: string,
  patience: Patience,
  context: Context,
): Promise<{ retryIn: number } | void> {
  const { cluster } = context;
  if (cluster.isTerminating(namespace)) return;
  for (const member of subscribedIn(namespace, context)) await recallVersion(member, cluster);
  const present = cluster.subscriptions
    .inNamespace(namespace)
    .filter(({ metadata }) => !metadata.deletionTimestamp);
  if (present.length === 0) return;
  const members = (await withoutStandIns(present, context)).map((found) => subscribedBy(found, context));

  // A pause may end while this runs, but what was resolved under it says nothing of which plans are wanted.
  const paused = members.filter((member) => isPaused(member, context));
  const verdicts = new Map<string, Verdict>();
  try {
    await decide({ namespace, members, paused }, verdicts, patience, context);
  } finally {
    await allEnded(
      members.map((member) => conclude(member, verdicts.get(member.subscription.metadata.name), context)),
    );
  }
  const isSettled =
    paused.length === 0 &&
    !members.some((member) => isPaused(member, context)) &&
    ![...verdicts.values()].some(({ obstacle, isDeferred }) => obstacle || isDeferred);
  await prunePlans(namespace, isSettled, cluster);
  const retryIn = Math.min(...Array.from(verdicts.values(), (verdict) => verdict.retryIn ?? Infinity));
  if (retryIn < Infinity) return { retryIn };
}

/** Fills in a verdict for each Subscription that it gets to. One group's error does not stop the others. */
async function decide(
  { namespace, members, paused }: { namespace: string; members: Subscribed[]; paused: Subscribed[] },
  verdicts: Map<string, Verdict>,
  patience: Patience,
  context: Context,
): Promise<void> {
  // What a half-restored namespace lacks, a dependency too, may be about to come.
  const waits = members.map(
    (member) => restoreWait(member, context.cluster) ?? reinstallWait(member, context.cluster),
  );
  if (waits.some(Boolean)) {
    members.forEach(({ subscription }, index) =>
      verdicts.set(subscription.metadata.name, waits[index] ?? {}),
    );
    return;
  }
  const attempt = async () => resolveNamespace(members, context.cluster.scopeOf(namespace), context);
  const count = RESOLUTIONS.start();
  const resolution = await attempt().catch(asBlocker);
  count({ outcome: resolution instanceof Blocker || resolution.failed.length > 0 ? 'failed' : 'succeeded' });
  if (resolution instanceof Blocker) {
    const { reason: cause, message } = resolution;
    const obstacle = {
      type: 'ResolutionFailed',
      reason: 'ErrorPreventedResolution',
      cause,
      message,
    } as const;
    for (const { subscription } of members) verdicts.set(subscription.metadata.name, { obstacle });
    return;
  }
  const within = ({ subscriptions: names }: { subscriptions: string[] }) =>
    members.filter(({ subscription }) => names.includes(subscription.metadata.name));
  // Halfway through a rollback, what is installed need not fit together.
  const isInFlux = (inGroup: Subscribed[]) =>
    inGroup.some((member) => isRollingBack(member, context.cluster));
  for (const group of resolution.failed) {
    const verdict = isInFlux(within(group)) ? {} : failedVerdict(group, within(group), namespace, context);
    for (const name of group.subscriptions) verdicts.set(name, verdict);
  }
  // One at a time, because plans are numbered.
  const errors: unknown[] = [];
  for (const group of resolution.resolved) {
    const inGroup = within(group);
    const retryIn = patience(namespace, group);
    if (retryIn > 0 || isInFlux(inGroup)) {
      for (const name of group.subscriptions)
        verdicts.set(name, retryIn > 0 ? { retryIn, isDeferred: true } : {});
      continue;
    }
    const isAtRest =
      group.install.length === 0 &&
      !inGroup.some((member) => paused.includes(member) || isPaused(member, context));
    const error = await planGroup({ ...group, isAtRest }, inGroup, namespace, context).catch(
      (caught: unknown) => caught,
    );
    if (error && !(error instanceof SourceError)) errors.push(error);
    else
      for (const name of group.subscriptions)
        verdicts.set(name, { ...resolvedVerdict(group, name, error as SourceError | undefined), isAtRest });
  }
  if (errors.length > 0) throw errors[0];
}

function failedVerdict(
  { failure }: FailedGroup,
  members: Subscribed[],
  namespace: string,
  { catalogs }: Context,
): Verdict {
  const isLoading = catalogs.visibleFrom(namespace).some(({ metadata }) => !catalogs.reading(metadata));
  const message = [...members.filter(isReinstall).map(reinstallAdvice), explain(failure)].join('\n');
  return isLoading && failure.reason === 'ErrorPreventedResolution'
    ? { obstacle: { reason: 'WaitingForCatalog', message } }
    : { obstacle: { type: 'ResolutionFailed', reason: failure.reason, message } };
}

function reinstallAdvice({ subscription: { metadata, status } }: Subscribed): string {
  return (
    `Subscription ${metadata.name} had ${status?.installedCSV}, so it starts there or at a version that replaces it. ` +
    'To start elsewhere, delete the Subscription and create it again.'
  );
}

function resolvedVerdict(
  { blocked, install }: ResolvedGroup,
  name: string,
  unreadable?: SourceError,
): Verdict {
  const held = blocked.find(({ subscription }) => subscription === name);
  return {
    hasNextHop: !unreadable && install.flat().some((selection) => selection.subscriptions.includes(name)),
    blocked: held && { bundle: held.bundle, message: explainBlocked(held) },
    obstacle: unreadable && {
      ...(unreadable instanceof StillPulling
        ? { type: 'BundleUnpacking', reason: 'UnpackingInProgress' }
        : { type: 'BundleUnpackFailed', reason: 'ErrorPreventedUnpacking' }),
      message: unreadable.message,
    },
    retryIn: unreadable instanceof NotPulled ? unreadable.retryIn : undefined,
  };
}

async function conclude(member: Subscribed, verdict: Verdict | undefined, context: Context): Promise<void> {
  const { metadata, status } = member.subscription;
  // Just after a start, the status from before it says more than a catalog that is still loading can.
  const isWaiting = verdict?.obstacle !== undefined && !verdict.obstacle.type && !verdict.isOverdue;
  if (!verdict || verdict.isDeferred || (isWaiting && status?.observedGeneration === metadata.generation))
    return;
  // OLM's status, and the plan that it names, stand until the CSV has been looked at.
  if (member.csv && !member.subscription.spec.suspend && awaitsAdoption(member.csv, context.cluster)) return;
  const marked = verdict.isRestoring
    ? member.subscription
    : await withMarks(member.subscription, context.cluster);
  if (marked.metadata.generation !== metadata.generation) return;
  // Whoever waits for the status and then deletes the Subscription must get its deletionPolicy.
  const subscription =
    deletionPolicyOf(marked) === 'Orphan' ? marked : await setFinalizer(marked, true, context.cluster);
  const later = await report({ ...member, subscription }, verdict, context);
  if (later) verdict.retryIn = Math.min(later.retryIn, verdict.retryIn ?? Infinity);
}
