// Applies an extended bundle step by step. Each step waits until the workloads before it are healthy.
import { randomUUID } from 'node:crypto';
import { HOOK_EVENTS, type HookEvent } from '../api/bundle-extension.ts';
import { hasRun } from '../api/csv.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import { isJob } from '../meta/workloads.ts';
import type { Installation, Rendered } from '../render/installation.ts';
import type { Cluster } from '../state/cluster.ts';
import type { Health, Unhealthy } from '../state/health.ts';
import { type Inventory, inventoryOf, type StepRecord } from '../state/inventory.ts';
import { predecessorsOf, rolledBackTo } from '../state/lineage.ts';
import { isAdopting } from './ownership/adoption.ts';
import { updateRevision } from './revisions.ts';

export interface Outcome {
  unhealthy?: Unhealthy;
  startedRollout: boolean;
}

/** Before any step that a bundle can name. */
const FIRST = -10_000;

/** For an operator that is found installed. As in a rollback, what lasts is kept up and no Job is run again. */
export function finishedSteps(): StepRecord {
  return { occasion: 'rollback', run: randomUUID(), isDone: true };
}

/** Record first whether this is an install or an upgrade: only the old CSV shows which, and an upgrade deletes it. */
export async function withStepsBegun(
  revision: OperatorRevision,
  installation: Installation,
  objects: () => Rendered[],
  cluster: Cluster,
): Promise<OperatorRevision> {
  const inventory = inventoryOf(revision);
  const { run } = installation;
  if (!run || inventory.steps) return revision;
  const steps = { occasion: await hookEventOf(installation, objects(), cluster), run };
  return updateRevision(cluster, revision, { inventory: { ...inventory, steps } });
}

/** A successor of a version that never ran still has the install to do. */
export async function hookEventOf(
  installation: Installation,
  objects: Rendered[],
  cluster: Cluster,
): Promise<HookEvent> {
  const { csv } = installation;
  if (rolledBackTo(csv, cluster)) return 'rollback';
  return predecessorsOf(csv, cluster).some(hasRun) || (await isAdopting(installation, objects, cluster))
    ? 'upgrade'
    : 'install';
}

export class Steps {
  /** Moves on as steps pass. */
  record: StepRecord;
  /** What should exist. Whatever is transient goes only once the end of the last step is on record. */
  readonly objects: Rendered[];

  constructor(rendered: Rendered[], record: StepRecord) {
    this.record = record;
    this.objects = rendered.filter(
      (item) => stepOf(item, record.occasion) !== undefined && !(record.isDone && item.timing?.isTransient),
    );
  }

  /** Repairs the steps that have passed, but for their Jobs, and goes on as far as it can. */
  async advance(apply: (items: Rendered[]) => Promise<Outcome>): Promise<Outcome> {
    const { occasion, passed = -Infinity, isDone } = this.record;
    const numbers = new Set(this.objects.flatMap((item) => stepOf(item, occasion) ?? []));
    const total: Outcome = { startedRollout: false };
    for (const step of [...numbers].sort((a, b) => a - b)) {
      const hasPassed = isDone || step <= passed;
      const due = this.objects.filter(
        (item) => stepOf(item, occasion) === step && !(hasPassed && isJob(item.object)),
      );
      const { unhealthy, startedRollout } = await apply(due);
      total.unhealthy ??= unhealthy;
      total.startedRollout ||= startedRollout;
      if (hasPassed) continue;
      if (total.unhealthy) return total;
      this.record = { ...this.record, passed: step };
    }
    this.record = { ...this.record, isDone: true };
    return total;
  }
}

/** Whether the first object is there whenever the second is, however far the steps get. */
export function isThereFor(needed: Rendered, item: Rendered): boolean {
  const comesInTime = (occasion: HookEvent) =>
    (stepOf(needed, occasion) ?? Infinity) <= (stepOf(item, occasion) ?? Infinity);
  return HOOK_EVENTS.every(comesInTime) && (!needed.timing?.isTransient || item.timing?.isTransient === true);
}

/** Absent if the object has no part in this occasion. */
export function stepOf({ object, timing }: Rendered, occasion: HookEvent): number | undefined {
  const { steps, isTransient, comesFirst, needsOperator } = timing ?? {};
  let step = steps ? steps[occasion] : 0;
  if (occasion === 'rollback') {
    // Going back restores what lasts, and runs only what asks to be run then.
    step =
      steps?.rollback ?? (isTransient || isJob(object) ? undefined : (steps?.upgrade ?? steps?.install ?? 0));
  }
  if (step === undefined) return undefined;
  return comesFirst ? FIRST : step + (needsOperator ? 0.5 : 0);
}

/** For an install that is only being watched. */
export function checkRecorded({ entries, steps }: Inventory, health: Health): Unhealthy | undefined {
  const unhealthy = health.check([...entries.values()].filter((entry) => !isJob(entry)));
  return (
    unhealthy ??
    (steps && !steps.isDone ? { state: 'rolling', message: 'Not all its steps have run.' } : undefined)
  );
}
