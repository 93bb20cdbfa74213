// One pass over an InstallPlan: checks all of it, then begins its bundles, dependencies first.
import type { Context } from '../../actions/context.ts';
import { Blocker } from '../../api/blocker.ts';
import { type InstallPlan, installPlans, type MigrationStatus, type Step } from '../../api/install-plan.ts';
import { bundlesOf, type PlannedBundle } from '../../api/plan-intent.ts';
import { isWaiting } from '../../api/reasons.ts';
import { subscriptions } from '../../api/subscription.ts';
import { nextOpening } from '../../check/windows.ts';
import { type Findings, type Outcome, statusOf, stepsOf } from '../../lifecycle/status/install-plan.ts';
import { timestamp } from '../../meta/conditions.ts';
import { stamped } from '../../meta/object.ts';
import { addReplacedTo, changeOf } from '../../plan/diff.ts';
import {
  arrivalOf,
  dependencySubscription,
  subscriptionDeleted,
  subscriptionFor,
} from '../../plan/planner.ts';
import { preflight } from '../../plan/preflight.ts';
import { type Arrival, begin, crdUpgradesOf } from '../../plan/release.ts';
import { openPlans } from '../../state/lineage.ts';
import { namespaceUidOf } from '../../state/restored.ts';
import { revisionOf } from '../../state/revisions.ts';
import { writeStatus } from '../status.ts';

const PROGRESS_INTERVAL = 2000;

export class PlanRun {
  /** Set while the plan may not begin: to when it may, if that is known. */
  readonly wait?: { until: number; message?: string };
  #plan: InstallPlan;
  readonly #pending: PlannedBundle[];
  readonly #context: Context;
  readonly #arrivals = new Map<PlannedBundle, Arrival>();
  readonly #bundles: PlannedBundle[];
  readonly #findings: Findings;
  #reportedAt = 0;

  constructor(plan: InstallPlan, pending: PlannedBundle[], context: Context) {
    this.#plan = plan;
    this.#bundles = bundlesOf(plan);
    this.#pending = pending;
    this.#context = context;
    const { plan: steps, changes, migration } = plan.status ?? {};
    this.#findings = { steps, changes, migration: pending.length > 0 ? migration : undefined };
    this.wait = plan.spec.approved ? undefined : this.#waitForApproval();
  }

  get steps(): Step[] {
    return this.#findings.steps ?? [];
  }

  /** A plan that waits is checked too, so that whoever approves it knows what would hold it. */
  async advance(): Promise<Outcome> {
    const all = this.#bundles;
    if (!this.#findings.steps) {
      const arrivals = await this.#load(all);
      this.#findings.steps = all.flatMap((bundle, index) =>
        stepsOf(bundle, arrivals[index] as Arrival, this.#plan),
      );
    }
    const due = this.#pending.filter((bundle) => this.#isDue(bundle));
    if (due.length > 0 && this.#pending.length === all.length) await this.#check();
    if (this.wait) return { phase: 'RequiresApproval', message: this.wait.message };

    if (!this.#plan.spec.approved) await this.#approve();
    for (const bundle of due) await this.#begin(bundle);
    return this.#progress();
  }

  /** It has only begun, and has found nothing that a later pass could not find again. */
  isMereProgress({ phase, message }: Outcome): boolean {
    return phase === 'Installing' && !message && !this.#plan.status && !this.#findings.changes;
  }

  async conclude(outcome: Outcome): Promise<void> {
    const { cluster } = this.#context;
    const status = statusOf(this.#plan, outcome, this.#findings, cluster);
    const record = (written: InstallPlan) => cluster.plans.record((this.#plan = written));
    await writeStatus(cluster.client, { resource: installPlans, record }, this.#plan, status);
  }

  /** An Automatic plan is left unapproved until the upgrade windows of all that it upgrades are open. */
  #waitForApproval(): PlanRun['wait'] {
    const { metadata, spec } = this.#plan;
    if (spec.approval !== 'Automatic') return { until: Infinity };
    const now = Date.now();
    const windows = this.#pending
      .filter(({ replaces = '' }) =>
        this.#context.cluster.csvs.get({ namespace: metadata.namespace, name: replaces }),
      )
      .map((bundle) => subscriptionFor(bundle, metadata.namespace, this.#context)?.spec.upgradeWindows ?? []);
    const until = Math.max(now, ...windows.map((own) => nextOpening(own, now)));
    if (until === now) return undefined;
    const opening =
      until === Infinity ? 'but none ever opens' : `which opens at ${timestamp(new Date(until))}`;
    return { until, message: `It waits for its upgrade window, ${opening}.` };
  }

  async #approve(): Promise<void> {
    const { cluster } = this.#context;
    const { metadata } = this.#plan;
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, spec: { approved: true } };
    cluster.plans.record((this.#plan = await cluster.client.patch(installPlans, metadata, patch)));
  }

  async #check(): Promise<void> {
    const arrivals = await this.#load(this.#bundles);
    // A first install changes everything, which is worth listing only for someone who is asked to approve it.
    if (this.#plan.spec.approval !== 'Automatic' || arrivals.some(({ leaving }) => leaving.length > 0)) {
      const changes = [];
      for (const arrival of arrivals) changes.push(await changeOf(arrival, this.#context));
      this.#findings.changes = changes;
    }
    await preflight(arrivals, this.#context, addReplacedTo(this.#findings.changes));
  }

  async #begin(bundle: PlannedBundle): Promise<void> {
    const [arrival] = await this.#load([bundle]);
    if (!arrival) return;
    const notes = (await crdUpgradesOf(arrival, this.#context)).flatMap((upgrade) => upgrade.notes);
    const warnings = await begin(arrival, this.#context, {
      plan: this.#plan.metadata.name,
      planUid: this.#plan.metadata.uid ?? '',
      onMigration: (progress) => this.#reportMigration(progress),
      beforeCsv: () => this.#subscribe(bundle),
    });
    const { events } = this.#context;
    const subject = subscriptionFor(bundle, arrival.scope.namespace, this.#context) ?? this.#plan;
    const { migration } = this.#findings;
    if (migration)
      events.emit(
        subject,
        'Normal',
        'Migrated',
        `The objects of CRD ${migration.crd} are now stored as ${migration.to}.`,
      );
    if (notes.length > 0) events.emit(subject, 'Normal', 'CRDChanged', notes.join(' '));
    if (warnings.length > 0) events.emit(subject, 'Warning', 'Migrated', warnings.join(' '));
    this.#findings.migration = undefined;
  }

  /** The first report on a CRD is always written, since it is what stops the CRD's owners from repairing it. */
  async #reportMigration(progress: MigrationStatus): Promise<void> {
    const { crd, to, done, total } = progress;
    const isKnown = this.#plan.status?.migration?.crd === crd;
    if (isKnown && (total === 0 || Date.now() - this.#reportedAt < PROGRESS_INTERVAL)) return;
    const { namespace, uid } = this.#plan.metadata;
    const latest = openPlans(namespace, this.#context.cluster).find(({ metadata }) => metadata.uid === uid);
    if (!latest)
      throw new Blocker('InstallComponentFailed', 'The plan or its Subscription has been deleted.');
    this.#plan = latest;
    this.#findings.migration = progress;
    this.#reportedAt = total > 0 ? Date.now() : 0;
    const count = total > 0 ? `: ${done} of ${total} objects` : '';
    await this.conclude({ phase: 'Installing', message: `Migrating CRD ${crd} to ${to}${count}.` });
  }

  async #load(bundles: PlannedBundle[]): Promise<Arrival[]> {
    const loaded: Arrival[] = [];
    for (const bundle of bundles) {
      const arrival = this.#arrivals.get(bundle) ?? (await arrivalOf(bundle, this.#plan, this.#context));
      this.#arrivals.set(bundle, arrival);
      loaded.push(arrival);
    }
    return loaded;
  }

  #stateOf(name: string) {
    return revisionOf({ namespace: this.#plan.metadata.namespace, name }, this.#context.cluster)?.spec.state;
  }

  /** Its dependencies are applied, and an earlier install of the same CSV has been cleared away. */
  #isDue({ name, after }: PlannedBundle): boolean {
    const isApplied = (other: string) =>
      this.#stateOf(other) === 'Applied' && !this.#pending.some((bundle) => bundle.name === other);
    return after.every(isApplied) && [undefined, 'Planned', 'Superseded'].includes(this.#stateOf(name));
  }

  async #subscribe(bundle: PlannedBundle): Promise<void> {
    const { cluster } = this.#context;
    if (subscriptionFor(bundle, this.#plan.metadata.namespace, this.#context)) return;
    if (bundle.subscriptions.length > 0) throw subscriptionDeleted(bundle);
    const annotations = namespaceUidOf(this.#plan.metadata.namespace, cluster);
    const subscription = stamped(dependencySubscription(bundle, this.#plan), { annotations });
    cluster.subscriptions.record(await cluster.client.create(subscriptions, subscription));
  }

  /** A plan is complete once its objects are applied, whatever the operators' health. */
  #progress(): Outcome {
    const { namespace } = this.#plan.metadata;
    const csvOf = (name: string) => this.#context.cluster.csvs.get({ namespace, name });
    const unapplied = bundlesOf(this.#plan).filter(
      ({ name }) => !csvOf(name) || this.#stateOf(name) !== 'Applied',
    );
    if (unapplied.length === 0) return { phase: 'Complete' };

    const statuses = unapplied.map(({ name }) => ({ name, ...csvOf(name)?.status }));
    const failed = statuses.find(({ phase }) => phase === 'Failed');
    if (failed) {
      const message = `${failed.name}: ${failed.message}`;
      // A CSV that only waits, as for a second OperatorGroup to go, must not make its Subscription Stalled.
      return {
        phase: 'Failed',
        message,
        objection: { reason: isWaiting(failed.reason) ? failed.reason : 'InstallComponentFailed', message },
      };
    }
    const waiting = statuses.find(({ phase }) => phase === 'Pending');
    return { phase: 'Installing', message: waiting && `${waiting.name} is waiting: ${waiting.message}` };
  }
}
