// Gathers what a sync's objects say about how long the release may take to start.
import { type Steps, stepOf } from '../apply/steps.ts';
import { outlastsProgressDeadline } from '../check/startup.ts';
import { progressOf } from '../check/workloads.ts';
import { startupBudgetOf } from '../lifecycle/health-deadline.ts';
import type { SyncFindings } from '../lifecycle/status/csv.ts';
import type { Rendered } from '../render/installation.ts';
import type { Cluster } from '../state/cluster.ts';

/** `objects` include the hooks that have run and gone, so the budget does not shrink as the steps pass. */
export function startupOf(
  { objects, steps }: { objects: Rendered[]; steps?: Steps },
  cluster: Cluster,
): Pick<SyncFindings, 'startupBudget' | 'isStallPremature'> {
  const applied = objects.flatMap((item) => {
    const step = steps ? stepOf(item, steps.record.occasion) : 0;
    return step === undefined ? [] : { object: item.object, step, live: cluster.objects.find(item.object) };
  });
  const stalled = applied.filter(({ live }) => live && progressOf(live) === 'stalled');
  return {
    startupBudget: startupBudgetOf(applied),
    isStallPremature: stalled.length > 0 && stalled.every(({ object }) => outlastsProgressDeadline(object)),
  };
}
