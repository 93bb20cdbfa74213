// Keeps an operator repaired while its CSV, which is to be made again, cannot finish being deleted.
import type { Context } from '../../actions/context.ts';
import { deletionOverdueIn } from '../../actions/reinstall.ts';
import { converge } from '../../actions/sync-objects.ts';
import { narrow } from '../../actions/sync.ts';
import { asBlocker } from '../../api/blocker.ts';
import { hasSteppedDown } from '../../lifecycle/status/csv.ts';
import type { ObjectName } from '../../meta/object.ts';
import { inventoryOf } from '../../state/inventory.ts';
import { rollbackOf, successorsOf } from '../../state/lineage.ts';
import { revisionOf } from '../../state/revisions.ts';
import { retainedScope } from '../../state/scopes.ts';
import { subscriptionOf } from '../../state/subscriptions.ts';
import { lookAgain } from '../triggers.ts';
import { convergenceOf } from './convergence.ts';

export async function repairWhileDeleted(
  name: ObjectName,
  context: Context,
): Promise<{ retryIn: number } | void> {
  const { cluster } = context;
  const csv = cluster.csvs.get(name);
  const revision = revisionOf(name, cluster);
  const inventory = inventoryOf(revision);
  if (!csv?.metadata.deletionTimestamp || !revision || !inventory.deletedCsv) return;
  if (cluster.isTerminating(csv.metadata.namespace)) return;
  // Most deletions end within moments, and the new CSV then does the repair.
  const retryIn = deletionOverdueIn(csv);
  if (retryIn > 0) return { retryIn };

  // Another version is taking its objects over.
  const isReplaced = hasSteppedDown(csv) || successorsOf(csv, cluster).length > 0 || rollbackOf(csv, cluster);
  const scope =
    !isReplaced && !subscriptionOf(csv, context)?.spec.suspend && retainedScope(csv, inventory, cluster);
  const work = scope && (await convergenceOf(csv, revision, scope, context));
  const outcome = work && (await converge(work, context).catch(asBlocker));
  if (outcome instanceof Error) context.events.emit(csv, 'Warning', outcome.reason, outcome.message);
  if (!outcome || outcome instanceof Error) await narrow(csv, context);
  // A deleted CSV gets no status, so the timer stands in for all that a status would schedule, such as a renewal.
  return lookAgain(csv.metadata.deletionTimestamp);
}
