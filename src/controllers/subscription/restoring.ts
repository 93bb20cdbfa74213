// A Subscription whose CSV is about to come back, from a backup or from its revision, must not install something else in its place.
import { deletionOverdueIn } from '../../actions/reinstall.ts';
import { operatorName, OWNER_LABELS } from '../../api/labels.ts';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import type { Subscription } from '../../api/subscription.ts';
import { parseKey } from '../../meta/object.ts';
import { isServer } from '../../meta/workloads.ts';
import type { Cluster } from '../../state/cluster.ts';
import { graceLeft, isFromEarlierNamespace, isRestoredRevision } from '../../state/restored.ts';
import { csvKeyOf } from '../../state/revisions.ts';
import type { Subscribed } from '../../state/subscriptions.ts';
import { writeStatus } from '../status.ts';
import type { Verdict } from './report.ts';

/** With no other trace of the operator, it may well be all that the backup holds. */
const LONE_GRACE = 20_000;
const LOOK_AGAIN = 2000;

/** Records which version was installed, as far as that shows, so that this is the one to be installed again. */
export async function recallVersion({ subscription, csv }: Subscribed, cluster: Cluster): Promise<void> {
  if (csv || subscription.status?.installedCSV || !isFromEarlierNamespace(subscription, cluster)) return;
  const installedCSV = formerCsvOf(subscription, cluster);
  const status = {
    lastUpdated: subscription.metadata.creationTimestamp ?? '',
    ...subscription.status,
    installedCSV,
  };
  if (installedCSV) await writeStatus(cluster.client, cluster.subscriptions, subscription, status);
}

/** Set while the rest of the backup is waited for. */
export function restoreWait({ subscription, csv }: Subscribed, cluster: Cluster): Verdict | undefined {
  if (csv || !isFromEarlierNamespace(subscription, cluster)) return undefined;
  if (graceLeft(subscription, subscription.status?.installedCSV ? undefined : LONE_GRACE) === 0)
    return undefined;
  const message =
    'It seems to come from a backup, and waits a while for its ClusterServiceVersion to follow.';
  return { obstacle: { reason: 'AwaitingRestore', message }, retryIn: LOOK_AGAIN, isRestoring: true };
}

function formerCsvOf({ metadata: { namespace }, spec }: Subscription, cluster: Cluster): string | undefined {
  const recorded = cluster.revisions
    .byIndex('namespace', namespace)
    .filter((revision) => revision.spec.origin?.package === spec.name && revision.spec.state !== 'Superseded')
    .sort((a, b) => b.spec.sequence - a.spec.sequence)[0];
  const workload = cluster.objects.partOf(operatorName(spec.name, namespace)).find(isServer);
  return recorded?.spec.csv ?? workload?.metadata.labels?.[OWNER_LABELS.name];
}

/** Set while a deleted CSV is being made again from its revision, or cleared away. A plan would take the catalog's content. */
export function reinstallWait({ subscription, csv }: Subscribed, cluster: Cluster): Verdict | undefined {
  const { metadata, spec, status } = subscription;
  const isUnfinished = (revision: OperatorRevision) =>
    ['Applying', 'Applied'].includes(revision.spec.state) &&
    !isRestoredRevision(revision) &&
    (revision.spec.origin?.package === spec.name || revision.spec.csv === status?.installedCSV);
  const revision = csv
    ? undefined
    : cluster.revisions.byIndex('namespace', metadata.namespace).find(isUnfinished);
  if (!revision) return undefined;
  const deleted = cluster.csvs.get(parseKey(csvKeyOf(revision)));
  const isOverdue = deleted !== undefined && deletionOverdueIn(deleted) <= 0;
  const message = isOverdue
    ? `${revision.spec.csv} is being deleted, and its operator is not upgraded until it has been made again. Look for a ` +
      'finalizer on it, or for an admission webhook or policy that keeps its dependents from losing their owner reference.'
    : `${revision.spec.csv} has been deleted, and is being made again.`;
  return { obstacle: { reason: 'Installing', message }, retryIn: LOOK_AGAIN / 4, isOverdue };
}
