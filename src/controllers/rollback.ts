// Takes a CSV back to an earlier revision when it fails its trial or its Subscription asks, or says why it cannot.
import type { Context } from '../actions/context.ts';
import { restore, type Return, rollBack } from '../actions/roll-back.ts';
import { asBlocker, Blocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import { installPlans } from '../api/install-plan.ts';
import { operatorConditions } from '../api/operator-condition.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import { CrdBusy } from '../apply/crd/review.ts';
import { acceptedTargets } from '../check/overlap.ts';
import { checkUpgradeable } from '../check/upgradeable.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { returnOf, type Returns, returnsFor, wishOf } from '../lifecycle/rollback.ts';
import { sameJson } from '../meta/hash.ts';
import { keyOf, parseKey } from '../meta/object.ts';
import { isCurrent, openPlans, replacedBy, rollbackOf } from '../state/lineage.ts';
import { csvKeyOf, revisionOf, updateRevision } from '../state/revisions.ts';
import { subscriptionOf } from '../state/subscriptions.ts';
import { truncate } from '../text/prose.ts';
import { type Followup, followupOf, vigilantQueue } from './controller.ts';
import { lookAgain, onEither } from './triggers.ts';

export function rollbackController(context: Context): WorkQueue {
  const { cluster, locks } = context;
  // Operators that moved together must not each start a rollback of the other.
  const queue = vigilantQueue(context, { name: 'rollback', concurrency: 4 }, (key) =>
    locks.withLocks([`rollback ${parseKey(key).namespace}`], () => reconcile(key, context)),
  );
  const revisitIn = (namespace = '') =>
    cluster.csvs.inNamespace(namespace).forEach(({ metadata }) => queue.add(keyOf(metadata)));
  const revisitRefused = () => {
    for (const revision of cluster.revisions.list())
      if (revision.spec.rollbackObstacle) queue.add(csvKeyOf(revision));
  };
  cluster.csvs.onChange((current, previous) => {
    const { metadata } = current ?? previous ?? {};
    if (metadata) queue.add(keyOf(metadata));
    if (!current) revisitIn(metadata?.namespace);
    // An operator in another namespace may have been what needed the CRD, or the API.
    if (previous && !sameJson(current && acceptedTargets(current), acceptedTargets(previous)))
      revisitRefused();
  });
  cluster.subscriptions.onChange((current, previous) => {
    if (current?.metadata.generation !== previous?.metadata.generation)
      revisitIn((current ?? previous)?.metadata.namespace);
  });
  cluster.revisions.onChange((current, previous) => {
    // An obstacle may have ended before it was recorded, and a deleted revision makes room under a policy.
    const isNewlyRefused = current?.spec.rollbackObstacle && !previous?.spec.rollbackObstacle;
    if (!current) revisitRefused();
    else if (current.spec.rollback || isNewlyRefused) queue.add(csvKeyOf(current));
  });
  cluster.apis.onChange(revisitRefused);
  cluster.existingRoles.onChange(revisitRefused);
  cluster.policies.onChange(revisitIn);
  cluster.policies.cache.onChange((current, previous) => {
    // A shared CRD's converter may be under another team's policy.
    if (current?.metadata.generation !== previous?.metadata.generation) revisitRefused();
  });
  onEither(cluster.groups, ({ metadata }) => revisitIn(metadata.namespace));
  return queue;
}

async function reconcile(key: string, context: Context): Promise<Followup> {
  const { cluster } = context;
  const csv = cluster.csvs.get(parseKey(key));
  if (!csv || !isCurrent(csv, cluster) || cluster.isTerminating(csv.metadata.namespace)) return {};
  try {
    const begun = rollbackOf(csv, cluster);
    if (begun) return await restore(returnOf(csv, begun, context), context).then(() => ({}));

    const subscription = subscriptionOf(csv, context);
    const wish = subscription ? wishOf(csv, subscription, context) : Infinity;
    if (typeof wish !== 'number') return await goBackSomehow(returnsFor(csv, wish, context), context);
    await record(csv, { rollbackObstacle: undefined }, context);
    return wish === Infinity ? {} : { retryIn: wish - Date.now() };
  } catch (error) {
    if (error instanceof CrdBusy) return lookAgain(csv.status?.lastTransitionTime);
    const blocker = asBlocker(error);
    await record(csv, { rollback: undefined, rollbackObstacle: truncate(blocker.message, 3000) }, context);
    return followupOf(blocker, csv.status?.lastTransitionTime);
  }
}

/** A companion that cannot go back does not keep the operator from going back alone, if that breaks nothing. */
function goBackSomehow({ own, companions }: Returns, context: Context): Promise<Followup> {
  return goBack(own, companions, context).catch((error: unknown) => {
    if (companions.length === 0 || !(error instanceof Blocker)) throw error;
    return goBack(own, [], context).catch((second: unknown) =>
      Promise.reject(second instanceof Blocker ? error : second),
    );
  });
}

async function goBack(own: Return, companions: Return[], context: Context): Promise<Followup> {
  const { cluster, locks, events } = context;
  const { from: csv, rollback } = own;
  const { namespace } = csv.metadata;
  // The operator itself comes last, so that after a crash its own trouble has the rest finished.
  const returns = [...companions, own];
  const keys = returns.flatMap(({ from, rollback: { to } }) => [
    keyOf(from.metadata),
    keyOf({ namespace, name: to }),
  ]);
  const plans = openPlans(namespace, cluster);
  const isMovingOn = plans.some(
    (plan) => plan.status?.phase === 'Installing' && replacedBy(plan, cluster).includes(keyOf(csv.metadata)),
  );
  if (isMovingOn) return lookAgain(undefined);
  if (rollback.cause === 'Requested') checkWilling(csv, context);

  // An unfinished plan would install its bundles again as soon as they had gone.
  const dropPlans = async () => {
    for (const plan of plans.filter(({ spec }) =>
      spec.clusterServiceVersionNames.includes(csv.metadata.name),
    )) {
      await cluster.client.delete(installPlans, plan.metadata, { uid: plan.metadata.uid });
      cluster.plans.forget(plan);
    }
  };
  const notes = await locks.withLocks(keys, async () => {
    // It may have recovered, or been replaced, while this waited for the locks.
    const isAsItWas = returns.every(
      ({ from }) => cluster.csvs.get(from.metadata) === from && isCurrent(from, cluster),
    );
    return isAsItWas ? rollBack(returns, context, dropPlans) : undefined;
  });
  if (!notes) return { retryIn: 0 };
  if (notes.length > 0)
    events.emit(subscriptionOf(csv, context) ?? csv, 'Normal', 'CRDChanged', notes.join(' '));
  for (const { from, rollback: mark } of returns) {
    const subject = subscriptionOf(from, context) ?? from;
    events.emit(
      subject,
      'Warning',
      'RollingBack',
      `${from.metadata.name} is going back to ${mark.to}. ${mark.message}`,
    );
  }
  return {};
}

function checkWilling({ metadata }: Csv, { cluster }: Context): void {
  try {
    checkUpgradeable(cluster.objects.get(operatorConditions, metadata));
  } catch (error) {
    throw new Blocker('RollbackUnsafe', asBlocker(error).message);
  }
}

async function record(
  { metadata }: Csv,
  changes: Pick<OperatorRevision['spec'], 'rollback' | 'rollbackObstacle'>,
  { cluster }: Context,
): Promise<void> {
  const revision = revisionOf(metadata, cluster);
  if (revision) await updateRevision(cluster, revision, changes);
}
