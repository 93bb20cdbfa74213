// Keeps the admission policy that guards CSVs against foreground deletion, for as long as there is a CSV to guard.
import type { Context } from '../actions/context.ts';
import { StandaloneObjects } from '../apply/standalone.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { admissionPolicies, admissionPolicyBindings } from '../meta/builtin.ts';
import { DELETION_GUARD, renderDeletionGuard } from '../render/deletion-guard.ts';
import { absentCsvs } from '../state/lineage.ts';
import { createController } from './controller.ts';

export function deletionGuardController(context: Context): WorkQueue {
  const { cluster } = context;
  const standalone = new StandaloneObjects(cluster);
  async function reconcile(): Promise<void> {
    const isNeeded = cluster.csvs.list().length > 0 || absentCsvs(cluster).length > 0;
    for (const resource of [admissionPolicies, admissionPolicyBindings]) {
      const wanted = renderDeletionGuard().filter(({ kind }) => isNeeded && kind === resource.kind);
      const live = cluster.objects.get(resource, { name: DELETION_GUARD });
      await standalone.applyOnly(resource, wanted, live ? [live] : []);
    }
  }
  const queue = createController(context, { name: 'deletion-guard', concurrency: 1, reconcile });
  for (const cache of [cluster.csvs, cluster.revisions])
    cache.onChange((current, previous) => !(current && previous) && queue.add(DELETION_GUARD));
  cluster.objects.onChange(({ metadata }) => metadata.name === DELETION_GUARD && queue.add(DELETION_GUARD));
  return queue;
}
