// Carries out a Subscription's deletionPolicy. A finalizer keeps the Subscription there to say how it is going.
import type { Context } from '../actions/context.ts';
import { removeUnrecordedRoles, reportStrandedFinalizers } from '../actions/uninstall.ts';
import { Blocker } from '../api/blocker.ts';
import { csvs } from '../api/csv.ts';
import type { Reason } from '../api/reasons.ts';
import { type Subscription, subscriptions } from '../api/subscription.ts';
import { detachObjects, type Lineage } from '../apply/remove/crds.ts';
import { purgeCrds, purgeObjects } from '../apply/remove/purge.ts';
import { acceptedTargets, ownedKinds } from '../check/overlap.ts';
import { hasStatus, isAbort } from '../kube/errors.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { installedIn, relationsOf, removeDependency } from '../lifecycle/dependents.ts';
import { conditionOf, dated } from '../meta/conditions.ts';
import { sameJson } from '../meta/hash.ts';
import { keyOf, parseKey } from '../meta/object.ts';
import { describeBreakage } from '../state/dependents.ts';
import { predecessorsOf } from '../state/lineage.ts';
import { csvOf, subscriptionsOf } from '../state/subscriptions.ts';
import { messageOf } from '../text/errors.ts';
import { countOf, listOf, truncate } from '../text/prose.ts';
import { type Followup, vigilantQueue } from './controller.ts';
import { setFinalizer } from './removal/finalizer.ts';
import { deletionPolicyOf, isGenerated, isUninstalling } from './removal/policy.ts';
import { withUpdateTime, writeStatus } from './status.ts';
import { lookAgain, onEither } from './triggers.ts';

interface Wait extends Followup {
  reason: Reason;
  message: string;
}

export function removalController(context: Context): WorkQueue {
  const { cluster } = context;
  const queue = vigilantQueue(context, { name: 'removal', concurrency: 4 }, (key) => reconcile(key, context));
  const revisit = (found: Subscription[]) => found.forEach(({ metadata }) => queue.add(keyOf(metadata)));
  const revisitDeleted = () => revisit(cluster.subscriptions.byIndex('deleted', 'true'));
  onEither(cluster.subscriptions, (subscription) => revisit([subscription]));
  cluster.subscriptions.onChange((current, previous) => {
    if (current?.metadata.generation !== previous?.metadata.generation) revisitDeleted();
  });
  // A dependent stops being one when its CSV takes a new scope, which is some time after its group has changed.
  cluster.csvs.onChange((current, previous) => {
    if (!current || !previous || !sameJson(acceptedTargets(current), acceptedTargets(previous)))
      revisitDeleted();
  });
  cluster.revisions.onChange(
    (current, previous) => current?.spec.state !== previous?.spec.state && revisitDeleted(),
  );
  cluster.groups.onChange(revisitDeleted);
  cluster.namespaces.onChange((current) => current?.metadata.deletionTimestamp && revisitDeleted());
  return queue;
}

async function reconcile(key: string, context: Context): Promise<Followup> {
  const { cluster } = context;
  const subscription = cluster.subscriptions.get(parseKey(key));
  if (!subscription) return {};
  const { namespace, deletionTimestamp } = subscription.metadata;

  // In a namespace that is being deleted, the CSV goes anyway and its revision has the rest cleaned up.
  if (!isUninstalling(subscription) || cluster.isTerminating(namespace)) {
    await setFinalizer(
      subscription,
      !deletionTimestamp && deletionPolicyOf(subscription) !== 'Orphan',
      cluster,
    );
    return {};
  }
  const wait = await uninstall(subscription, context).catch(async (error: unknown): Promise<Wait> => {
    if (error instanceof Blocker) {
      const since = conditionOf(subscription.status?.conditions, 'RemovalBlocked')?.lastTransitionTime;
      return { reason: error.reason, message: error.message, ...lookAgain(since) };
    }
    if (!hasStatus(error, 409) && !isAbort(error, cluster.signal)) {
      await report(
        subscription,
        { reason: 'Removing', message: `Trying again after: ${messageOf(error)}` },
        context,
      );
    }
    throw error;
  });
  await (wait ? report(subscription, wait, context) : setFinalizer(subscription, false, cluster));
  return wait ?? {};
}

/** Takes every step that it can, and gives what it then waits for. */
async function uninstall(subscription: Subscription, context: Context): Promise<Wait | undefined> {
  if (subscription.spec.suspend)
    return { reason: 'Suspended', message: 'Nothing is removed until spec.suspend is cleared.' };
  const csv = csvOf(subscription, context);
  if (!csv) {
    const wasRemoving = conditionOf(subscription.status?.conditions, 'Ready')?.reason === CLEARING.reason;
    if (deletionPolicyOf(subscription) === 'Purge' && subscription.status?.installedCSV && !wasRemoving) {
      const message =
        'The operator was gone already, so nothing is purged. Subscribe again, or delete its CRDs by hand.';
      await context.events.notify(subscription, { type: 'Warning', reason: 'NotPurged', message });
    }
    return isClearedAway(subscription, context) ? undefined : CLEARING;
  }
  const others = subscriptionsOf(csv, context).filter(({ metadata }) => !metadata.deletionTimestamp);
  if (!others.every(isGenerated)) return undefined;

  const { dependents, unneeded } = await relationsOf(csv, installedIn(context));
  if (dependents.length > 0) {
    const message =
      `${csv.metadata.name} stays while ${listOf(dependents.map(describeBreakage))}. Remove what needs it first, ` +
      'or set spec.deletionPolicy to Orphan to leave it running.';
    return { reason: 'WaitingForDependents', message };
  }

  const line: Lineage = [csv, ...predecessorsOf(csv, context.cluster)];
  const isPurge = deletionPolicyOf(subscription) === 'Purge';
  const lingering = isPurge ? await purgeObjects(line, subscription, context) : undefined;
  if (lingering?.hasUndeleted) {
    const message = `Custom resources keep being created, such as ${listOf(lingering.names.slice(0, 3))}. To leave them, set spec.deletionPolicy to Uninstall.`;
    const since = conditionOf(subscription.status?.conditions, 'RemovalBlocked')?.lastTransitionTime;
    return { reason: 'WaitingForCustomResources', message, ...lookAgain(since) };
  }
  if (lingering && lingering.count > 0) {
    const message =
      `Waiting for the finalizers of ${countOf(lingering.count, 'object')}, such as ${listOf(lingering.names.slice(0, 3))}. ` +
      'To go on without them, set spec.deletionPolicy to Uninstall.';
    return { reason: 'WaitingForCustomResources', message, awaits: lingering.resources };
  }

  for (const dependency of unneeded) await removeDependency(dependency, context);
  for (const { metadata } of others)
    await context.cluster.client.delete(subscriptions, metadata, { uid: metadata.uid });
  await report(subscription, CLEARING, context);
  await remove(line, subscription, context);
  return CLEARING;
}

const CLEARING: Wait = { reason: 'Removing', message: "The operator's objects are being removed." };

async function remove(line: Lineage, subscription: Subscription, context: Context): Promise<void> {
  const { cluster, locks, events } = context;
  const warnings = await detachObjects(line, cluster);
  if (warnings.length > 0) events.emit(subscription, 'Warning', 'Uninstalling', warnings.join(' '));

  const deleteAll = async () => {
    const isPurge = deletionPolicyOf(subscription) === 'Purge';
    const kept = isPurge
      ? await purgeCrds(line, subscription, context)
      : ['Its CRDs and custom resources are kept.'];
    await reportStrandedFinalizers(line, subscription, context);
    await removeUnrecordedRoles(line, subscription, context);
    // Oldest first, or it would take over from the newest.
    for (const csv of line.toReversed()) {
      await cluster.client.delete(csvs, csv.metadata, { uid: csv.metadata.uid });
      cluster.csvs.forget(csv);
    }
    events.emit(
      subscription,
      'Normal',
      'Uninstalled',
      [`${line[0].metadata.name} is removed.`, ...kept].join(' '),
    );
  };
  // Two teams that purge at once must not each keep a CRD for the other, nor may one that arrives lose it.
  const keys = line.map(({ metadata }) => keyOf(metadata));
  await locks.withLocks(keys, () => locks.withLocks(line.flatMap(ownedKinds), deleteAll));
}

function isClearedAway({ metadata, spec, status }: Subscription, { cluster }: Context): boolean {
  return !cluster.revisions
    .byIndex('namespace', metadata.namespace)
    .some(
      ({ spec: { state, origin, csv } }) =>
        state !== 'Superseded' && (origin?.package === spec.name || csv === status?.installedCSV),
    );
}

async function report(
  known: Subscription,
  { reason, message }: Wait,
  { cluster, events }: Context,
): Promise<void> {
  const subscription = cluster.subscriptions.get(known.metadata) ?? known;
  const { metadata, status: previous } = subscription;
  const finding = { reason, message: truncate(message, 4000), observedGeneration: metadata.generation };
  const isBlocked = reason !== 'Removing';
  const conditions = dated(
    [
      { type: 'Ready', status: 'False', ...finding },
      ...(isBlocked ? [{ type: 'RemovalBlocked', status: 'True', ...finding }] : []),
    ],
    previous?.conditions,
  );
  const status = withUpdateTime(
    'lastUpdated',
    { ...previous, observedGeneration: metadata.generation, conditions },
    previous,
  );
  const isNews = isBlocked && conditionOf(previous?.conditions, 'RemovalBlocked')?.reason !== reason;
  if ((await writeStatus(cluster.client, cluster.subscriptions, subscription, status)) && isNews) {
    events.emit(subscription, 'Warning', reason, message);
  }
}
