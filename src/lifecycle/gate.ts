// When a Subscription must keep what it has for now.
import type { Context } from '../actions/context.ts';
import { lastGoodOf } from '../actions/roll-back.ts';
import type { CsvReason } from '../api/csv-status.ts';
import type { Csv } from '../api/csv.ts';
import type { Subscription } from '../api/subscription.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import { compareVersions, parseLenientVersion } from '../catalog/version.ts';
import type { Cluster } from '../state/cluster.ts';
import { companionsOf, predecessorsOf, rollbackOf, rolledBackTo } from '../state/lineage.ts';
import { revisionOf } from '../state/revisions.ts';
import { type Subscribed, subscriptionOf } from '../state/subscriptions.ts';
import { rollsBack } from './health-deadline.ts';

/** Failures that a later version of the operator may mend. */
const MENDABLE: string[] = [
  'InstallCheckFailed',
  'InstallComponentFailed',
  'ComponentUnhealthy',
  'UnsupportedOperatorGroup',
] satisfies CsvReason[];

/** The next hop waits until the last one has ended well, for all who took it together. */
export function isPaused({ subscription, csv }: Subscribed, context: Context): boolean {
  if (!csv) return false;
  const { cluster } = context;
  const isOnTrial = (companion: Csv) =>
    predecessorsOf(companion, cluster).length > 0 &&
    !canMove(companion, subscriptionOf(companion, context), cluster);
  return (
    subscription.spec.suspend === true ||
    awaitsAdoption(csv, cluster) ||
    !canMove(csv, subscription, cluster) ||
    companionsOf(csv, cluster).some(isOnTrial)
  );
}

/** Its phase is still OLM's word, or is from before its revision was lost. */
export function awaitsAdoption({ metadata, status }: Csv, cluster: Cluster): boolean {
  const spec = revisionOf(metadata, cluster)?.spec;
  return status?.phase === 'Succeeded' && (!spec || (spec.adopted === true && spec.state === 'Applying'));
}

/** By `spec.rollbackTo`. A value that is no version holds it too, rather than let it run on. */
export function isHeldBack({ subscription: { spec }, csv }: Subscribed): boolean {
  if (!csv || !spec.rollbackTo) return false;
  return compareVersions(parseLenientVersion(spec.rollbackTo) ?? '0.0.0', versionOfCsv(csv)) <= 0;
}

export function isRollingBack({ csv }: Subscribed, cluster: Cluster): boolean {
  return csv !== undefined && (rollbackOf(csv, cluster) ?? rolledBackTo(csv, cluster)) !== undefined;
}

function canMove(csv: Csv, subscription: Subscription | undefined, cluster: Cluster): boolean {
  const { phase, reason = '' } = csv.status ?? {};
  const isAlone = predecessorsOf(csv, cluster).length === 0;
  if (phase === 'Succeeded') return isAlone;
  // With no way back, forward is the only way out.
  if (revisionOf(csv.metadata, cluster)?.spec.rollbackObstacle) return true;
  const isOnTrial = !revisionOf(csv.metadata, cluster)?.spec.adopted;
  const goesBack = isOnTrial && subscription && rollsBack(subscription, cluster) && lastGoodOf(csv, cluster);
  return phase === 'Failed' && MENDABLE.includes(reason) && (isAlone || !goesBack);
}
