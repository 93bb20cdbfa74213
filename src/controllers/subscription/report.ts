// Gathers where a Subscription stands, writes that to its status, and tells what is new in Events.
import type { Context } from '../../actions/context.ts';
import { GENERATED_BY_ANNOTATION } from '../../api/labels.ts';
import { bundlesOf, isMadeFor } from '../../api/plan-intent.ts';
import type { Subscription, SubscriptionStatus } from '../../api/subscription.ts';
import { parseLenientVersion } from '../../catalog/version.ts';
import { windowFaults } from '../../check/windows.ts';
import { AFTER_THE_RUSH } from '../../kube/backpressure.ts';
import { failsForward } from '../../lifecycle/health-deadline.ts';
import type { Standing } from '../../lifecycle/status/observed-subscription.ts';
import { statusOf } from '../../lifecycle/status/subscription.ts';
import { conditionOf } from '../../meta/conditions.ts';
import { sameJson } from '../../meta/hash.ts';
import type { Cluster } from '../../state/cluster.ts';
import { openPlans } from '../../state/lineage.ts';
import { revisionOf } from '../../state/revisions.ts';
import { overridesHash, overridesOf, type Subscribed, subscriptionOf } from '../../state/subscriptions.ts';
import { writeStatus } from '../status.ts';
import { latestRollbackTo } from './setbacks.ts';

const ALARMING = [
  'ResolutionFailed',
  'BundleUnpackFailed',
  'InstallPlanFailed',
  'PolicyViolated',
  'Warnings',
];

export type Verdict = Pick<Standing, 'obstacle' | 'blocked' | 'isAtRest' | 'hasNextHop'> & {
  retryIn?: number;
  /** There will be more to say in a moment, so nothing is said now. */
  isDeferred?: boolean;
  /** It has come from a backup, and must go on looking so. */
  isRestoring?: boolean;
  /** A wait that should have ended by itself has not. */
  isOverdue?: boolean;
};

/** Says when to ask again, if the write has given way to other work. */
export async function report(
  member: Subscribed,
  verdict: Verdict,
  context: Context,
): Promise<{ retryIn: number } | void> {
  const { cluster, catalogs } = context;
  const { subscription, csv } = member;
  const status = statusOf({
    ...member,
    ...verdict,
    catalogs: catalogs.visibleFrom(subscription.metadata.namespace),
    planned: latestPlan(subscription, cluster),
    hasReferredPlan: hasReferredPlan(subscription, cluster),
    rolledBack: csv && latestRollbackTo(csv, cluster),
    rollbackObstacle: csv && revisionOf(csv.metadata, cluster)?.spec.rollbackObstacle,
    failsForward: failsForward(subscription.metadata.namespace, cluster),
    faults: faultsOf(subscription),
    hasOverrides:
      csv?.status?.observedOverrides === overridesHash(overridesOf(csv && subscriptionOf(csv, context))),
    deprecations: deprecationsOf(member, context),
  });
  if (context.rush.isOn && isMereProgress(subscription.status, status)) return AFTER_THE_RUSH;
  if (await writeStatus(cluster.client, cluster.subscriptions, subscription, status))
    announce(subscription, status, context);
}

/** From one step of a plan to another, with nothing to act on and no outcome. */
function isMereProgress(before: SubscriptionStatus | undefined, after: SubscriptionStatus): boolean {
  const isMoving = ({ conditions }: SubscriptionStatus) =>
    ['Installing', 'Upgrading'].includes(conditionOf(conditions, 'Ready')?.reason ?? '');
  const gist = ({ observedGeneration, installPlanRef, conditions = [] }: SubscriptionStatus) => [
    observedGeneration,
    installPlanRef,
    conditions.flatMap(({ type, status }) =>
      ['InstallPlanPending', 'UpgradeAvailable'].includes(type) ? [] : [type, status],
    ),
  ];
  return before !== undefined && isMoving(before) && isMoving(after) && sameJson(gist(before), gist(after));
}

function faultsOf({ spec }: Subscription): string[] {
  const inexact = (['rollbackTo', 'acceptDataLoss'] as const).filter(
    (field) => spec[field] && !parseLenientVersion(spec[field]),
  );
  return [
    ...inexact.map((field) => `spec.${field} must be one exact version, such as 1.2.0.`),
    ...windowFaults(spec.upgradeWindows ?? [], Date.now()),
  ];
}

function hasReferredPlan({ metadata: { namespace }, status }: Subscription, { plans }: Cluster): boolean {
  return plans.get({ namespace, name: status?.installPlanRef?.name ?? '' }) !== undefined;
}

function latestPlan({ metadata, spec }: Subscription, cluster: Cluster): Standing['planned'] {
  const open = openPlans(metadata.namespace, cluster);
  const candidates = cluster.plans.inNamespace(metadata.namespace).flatMap((plan) => {
    const isOwner = plan.metadata.ownerReferences?.some(
      ({ uid }) => uid === metadata.uid && isMadeFor(plan, uid),
    );
    const isParent = metadata.annotations?.[GENERATED_BY_ANNOTATION] === plan.metadata.name;
    // A plan that was made before this Subscription serves it all the same.
    const mayServe = open.includes(plan) || (isParent && plan.status !== undefined);
    const bundle = bundlesOf(plan).find((planned) =>
      isOwner ? planned.subscriptions.includes(metadata.name) : mayServe && planned.package === spec.name,
    );
    return bundle ? [{ plan, bundle }] : [];
  });
  return candidates.sort((a, b) => (b.plan.spec.generation ?? 0) - (a.plan.spec.generation ?? 0))[0];
}

function deprecationsOf(
  { subscription: { spec }, csv }: Subscribed,
  { catalogs }: Context,
): Standing['deprecations'] {
  const catalog = catalogs.reading({ name: spec.source, namespace: spec.sourceNamespace })?.snapshot?.catalog;
  const listed = catalog?.packages.get(spec.name);
  const subjects = {
    Package: listed,
    Channel: listed?.channels.find(({ name }) => name === spec.channel),
    Bundle: csv && catalog?.bundle(spec.name, csv.metadata.name),
  };
  return Object.entries(subjects).flatMap(([noun, subject]) =>
    subject?.deprecation
      ? {
          type: `${noun}Deprecated`,
          message: `olm.${noun.toLowerCase()}/${subject.name}: ${subject.deprecation}`,
        }
      : [],
  );
}

function announce(
  subscription: Subscription,
  { conditions = [] }: SubscriptionStatus,
  { events }: Context,
): void {
  for (const { type, status, reason = type, message = '' } of conditions) {
    const before = conditionOf(subscription.status?.conditions, type);
    if (type === 'RolledBack' && status === 'False' && before?.status !== status)
      events.emit(subscription, 'Warning', reason, message);
    if (status !== 'True' || (before?.status === status && before.message === message)) continue;
    if (type === 'Ready') events.emit(subscription, 'Normal', reason, message);
    if (ALARMING.includes(type))
      events.emit(subscription, 'Warning', type === 'Warnings' ? reason : type, message);
  }
}
