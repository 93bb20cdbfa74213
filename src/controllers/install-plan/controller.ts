// Carries out an approved InstallPlan: checks all of it, then begins its bundles, dependencies first.
import type { InstallPlan, Step } from '../../api/install-plan.ts';
import { operatorConditions } from '../../api/operator-condition.ts';
import { bundlesOf, type PlannedBundle } from '../../api/plan-intent.ts';
import { Refusal } from '../../api/refusal.ts';
import { subscriptions } from '../../api/subscription.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import { type Arrival, begin, preflight } from '../../install/arrival.ts';
import { openPlans } from '../../install/lineage.ts';
import { revisionOf } from '../../install/revisions.ts';
import { hasStatus, isAbort } from '../../kube/errors.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { conditionOf } from '../../meta/conditions.ts';
import { sameJson } from '../../meta/hash.ts';
import { keyOf, parseKey } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { SourceError } from '../../sources/source.ts';
import { messageOf } from '../../text/errors.ts';
import type { Context } from '../context.ts';
import { writeStatus } from '../status.ts';
import { lookAgain, onEither } from '../triggers.ts';
import { arrivalOf, dependencySubscription, subscriptionFor } from './arrivals.ts';
import { type Outcome, statusOf, stepsOf } from './status.ts';

/** Refusals that may end with no event that Steward watches for. */
const UNWATCHED = ['InstallComponentFailed', 'OwnerConflict', 'RequirementsNotMet'];

export function installPlanController(context: Context): WorkQueue {
  const queue = new WorkQueue({
    name: 'install-plan',
    concurrency: 8,
    log: context.log,
    reconcile: (key) => reconcile(key, context),
  });
  watch(queue, context);
  return queue;
}

async function reconcile(key: string, context: Context): Promise<{ retryIn: number } | void> {
  const { cluster, catalogs } = context;
  const { name, namespace = '' } = parseKey(key);
  const plan = openPlans(namespace, cluster).find(({ metadata }) => metadata.name === name);
  if (!plan || cluster.isTerminating(namespace)) return;
  const pending = bundlesOf(plan).filter((bundle) => !cluster.csvs.get({ namespace, name: bundle.name }));
  const isLoading = ({ catalog }: PlannedBundle) =>
    cluster.catalogSources.get(catalog) && !catalogs.reading(catalog);
  if (
    pending.some((bundle) => isLoading(bundle) || subscriptionFor(bundle, namespace, context)?.spec.suspend)
  )
    return;

  const run = new PlanRun(plan, pending, context);
  const conclude = (outcome: Outcome) =>
    writeStatus(
      cluster.client,
      cluster.plans,
      plan,
      statusOf(plan, { ...outcome, steps: run.steps }, cluster),
    );
  try {
    await conclude(await run.advance());
  } catch (error) {
    if (error instanceof Refusal || error instanceof SourceError) {
      const reason = error instanceof Refusal ? error.reason : 'InstallComponentFailed';
      await conclude({ phase: 'Failed', reason, message: error.message });
      if (UNWATCHED.includes(reason))
        return lookAgain(conditionOf(plan.status?.conditions, 'Installed')?.lastTransitionTime);
      return;
    }
    if (plan.spec.approved && !hasStatus(error, 409) && !isAbort(error, cluster.signal)) {
      await conclude({ phase: 'Installing', message: `Trying again after: ${messageOf(error)}` });
    }
    throw error;
  }
}

/** One pass over a plan. */
class PlanRun {
  /** Set if this pass has listed them. */
  steps?: Step[];
  readonly #plan: InstallPlan;
  readonly #pending: PlannedBundle[];
  readonly #context: Context;
  readonly #arrivals = new Map<PlannedBundle, Arrival>();

  constructor(plan: InstallPlan, pending: PlannedBundle[], context: Context) {
    this.#plan = plan;
    this.#pending = pending;
    this.#context = context;
  }

  async advance(): Promise<Outcome> {
    const plan = this.#plan;
    const all = bundlesOf(plan);
    if (!plan.status?.plan) {
      const arrivals = await this.#load(all);
      this.steps = all.flatMap((bundle, index) => stepsOf(bundle, arrivals[index] as Arrival, plan));
    }
    if (!plan.spec.approved) return { phase: 'RequiresApproval' };

    const due = this.#pending.filter((bundle) => this.#isDue(bundle));
    if (due.length > 0 && this.#pending.length === all.length)
      await preflight(await this.#load(all), this.#context);
    for (const bundle of due) {
      const [arrival] = await this.#load([bundle]);
      if (arrival) await begin(arrival, this.#context, () => this.#subscribe(bundle));
    }
    return this.#progress();
  }

  async #load(bundles: PlannedBundle[]): Promise<Arrival[]> {
    const scope = this.#context.cluster.scopeOf(this.#plan.metadata.namespace);
    const loaded: Arrival[] = [];
    for (const bundle of bundles) {
      const arrival = this.#arrivals.get(bundle) ?? (await arrivalOf(bundle, scope, this.#context));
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
    cluster.subscriptions.record(
      await cluster.client.create(subscriptions, dependencySubscription(bundle, this.#plan)),
    );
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
    if (failed)
      return {
        phase: 'Failed',
        reason: 'InstallComponentFailed',
        message: `${failed.name}: ${failed.message}`,
      };
    const waiting = statuses.find(({ phase }) => phase === 'Pending');
    return { phase: 'Installing', message: waiting && `${waiting.name} is waiting: ${waiting.message}` };
  }
}

function watch(queue: WorkQueue, { cluster, catalogs }: Context): void {
  const revisit = (plans: InstallPlan[]) => {
    for (const { metadata, status } of plans) if (status?.phase !== 'Complete') queue.add(keyOf(metadata));
  };
  const revisitIn = (namespace = '') => revisit(cluster.plans.inNamespace(namespace));
  const revisitWith = (namespace: string, csv: string) =>
    revisit(
      cluster.plans
        .inNamespace(namespace)
        .filter(({ spec }) => spec.clusterServiceVersionNames.includes(csv)),
    );
  const revisitRefused = (...reasons: string[]) =>
    revisit(
      cluster.plans
        .list()
        .filter(({ status }) => reasons.includes(conditionOf(status?.conditions, 'Installed')?.reason ?? '')),
    );
  const conflicts = [
    'OwnerConflict',
    'InterOperatorGroupOwnerConflict',
    'CannotModifyStaticOperatorGroupProvidedAPIs',
  ];

  cluster.plans.onChange((current, previous) => {
    if (current && (current.metadata.generation !== previous?.metadata.generation || !current.status))
      revisit([current]);
  });
  cluster.subscriptions.onChange((current, previous) => {
    if (current?.metadata.generation !== previous?.metadata.generation)
      revisitIn((current ?? previous)?.metadata.namespace);
  });
  cluster.csvs.onChange((current, previous) => {
    const { namespace = '', name = '' } = (current ?? previous)?.metadata ?? {};
    revisitWith(namespace, name);
    if (previous && !sameJson(current && acceptedTargets(current), acceptedTargets(previous)))
      revisitRefused(...conflicts);
  });
  onEither(cluster.revisions, ({ spec }) => revisitWith(spec.namespace, spec.csv));
  onEither(cluster.groups, ({ metadata, spec }) =>
    spec?.staticProvidedAPIs ? revisit(cluster.plans.list()) : revisitIn(metadata.namespace),
  );
  catalogs.onChange(() => revisit(cluster.plans.list()));
  cluster.apis.onChange(() => revisitRefused('RequirementsNotMet'));
  cluster.objects.onChange(
    (object) => isKind(object, operatorConditions) && revisitRefused('OperatorConditionNotUpgradeable'),
  );
}
