// Keeps the admission policy that guards CSVs against foreground deletion, for as long as there is a CSV to guard.
import type { Context } from '../actions/context.ts';
import { Keeper } from '../apply/standalone.ts';
import { WorkQueue } from '../kube/queue.ts';
import { admissionPolicies, admissionPolicyBindings } from '../meta/builtin.ts';
import { DELETION_GUARD, renderDeletionGuard } from '../render/deletion-guard.ts';
import { absentCsvs } from '../state/lineage.ts';

export function deletionGuardController({ cluster, log }: Context): WorkQueue {
  const keeper = new Keeper(cluster);
  async function reconcile(): Promise<void> {
    const isNeeded = cluster.csvs.list().length > 0 || absentCsvs(cluster).length > 0;
    for (const resource of [admissionPolicies, admissionPolicyBindings]) {
      const wanted = renderDeletionGuard().filter(({ kind }) => isNeeded && kind === resource.kind);
      const live = cluster.objects.get(resource, { name: DELETION_GUARD });
      await keeper.keepOnly(resource, wanted, live ? [live] : []);
    }
  }
  const queue = new WorkQueue({ name: 'deletion-guard', concurrency: 1, log, reconcile });
  for (const cache of [cluster.csvs, cluster.revisions])
    cache.onChange((current, previous) => !(current && previous) && queue.add(DELETION_GUARD));
  cluster.objects.onChange(({ metadata }) => metadata.name === DELETION_GUARD && queue.add(DELETION_GUARD));
  return queue;
}
