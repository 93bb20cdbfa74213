// Carries out the rollbacks that lifecycle/rollback.ts decides on, or records on the revision why one cannot be made.
import type { Context } from '../actions/context.ts';
import { restorePrevious, rollBack } from '../actions/roll-back.ts';
import { asBlocker, Blocker } from '../api/blocker.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import { isInProgress } from '../api/reasons.ts';
import { updateRevision } from '../apply/revisions.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { nextAction } from '../lifecycle/next-action.ts';
import { missingBaselines } from '../lifecycle/retry.ts';
import { keyOf, type ObjectName, parseKey } from '../meta/object.ts';
import { csvKeyOf, revisionOf } from '../state/revisions.ts';
import { operatorNamed } from '../state/subscriptions.ts';
import { truncate } from '../text/prose.ts';
import { createController, hasChangedTargets, onEither, onSpecChange, type Result } from './controller.ts';

export function rollbackController(context: Context): WorkQueue {
  const { cluster, locks } = context;
  // Operators that moved together must not each start a rollback of the other.
  const inTurn = (key: string) =>
    locks.withLocks([`rollback ${parseKey(key).namespace}`], () => reconcile(parseKey(key), context));
  const queue = createController(context, { name: 'rollback', isPerTeam: true, reconcile: inTurn });
  const revisitIn = (namespace = '') =>
    cluster.csvs.inNamespace(namespace).forEach(({ metadata }) => queue.add(keyOf(metadata)));
  const revisitBlocked = () => {
    for (const revision of cluster.revisions.list())
      if (revision.spec.rollbackObstacle) queue.add(csvKeyOf(revision));
  };
  cluster.csvs.onChange((current, previous) => {
    const { metadata } = current ?? previous ?? {};
    if (metadata) queue.add(keyOf(metadata));
    if (!current) revisitIn(metadata?.namespace);
    // An operator in another namespace may have been what needed the CRD, or the API.
    if (hasChangedTargets(current, previous)) revisitBlocked();
  });
  onSpecChange(cluster.subscriptions, ({ metadata }) => revisitIn(metadata.namespace));
  cluster.revisions.onChange((current, previous) => {
    // A blocker may have ended before it was recorded, and a deleted revision makes room under a policy.
    const isNewlyBlocked = current?.spec.rollbackObstacle && !previous?.spec.rollbackObstacle;
    if (!current) revisitBlocked();
    else if (current.spec.rollback || isNewlyBlocked) queue.add(csvKeyOf(current));
  });
  cluster.apis.onChange(revisitBlocked);
  cluster.existingRoles.onChange(revisitBlocked);
  cluster.policies.onChange(revisitIn);
  // A shared CRD's converter may be under another team's policy.
  onSpecChange(cluster.policies.cache, revisitBlocked);
  onEither(cluster.groups, ({ metadata }) => revisitIn(metadata.namespace));
  return queue;
}

async function reconcile(name: ObjectName, context: Context): Promise<Result | void> {
  const { cluster } = context;
  const operator = operatorNamed(name, cluster);
  const record = async (changes: Pick<OperatorRevision['spec'], 'rollback' | 'rollbackObstacle'>) => {
    const revision = revisionOf(name, cluster);
    if (revision) await updateRevision(cluster, revision, changes);
  };

  for (const { revision, rollback } of operator.subscription
    ? missingBaselines(operator.subscription, cluster)
    : [])
    await updateRevision(cluster, revision, { rollback });

  const action = nextAction(operator, cluster);
  try {
    if (action.type === 'RestorePrevious')
      return await restorePrevious({ from: action.csv, rollback: action.rollback }, context);
    if (action.type === 'RollBack') {
      if (action.rollback instanceof Blocker) throw action.rollback;
      if (!(await rollBack({ from: action.csv, rollback: action.rollback }, context))) return { retryIn: 0 };
    }
    if (action.type === 'Sync' || action.type === 'Observe') await record({ rollbackObstacle: undefined });
    if (action.type === 'Sync') return { retryIn: (action.rollbackAt ?? Infinity) - Date.now() };
  } catch (error) {
    const blocker = asBlocker(error);
    if (!isInProgress(blocker.reason))
      await record({ rollback: undefined, rollbackObstacle: truncate(blocker.message, 3000) });
    return { blockers: [blocker], since: operator.csv?.status?.lastTransitionTime };
  }
}
