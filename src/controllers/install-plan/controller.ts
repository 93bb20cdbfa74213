// Decides when an InstallPlan gets a pass, and what becomes of one that is refused.
import type { Context } from '../../actions/context.ts';
import { Blocker } from '../../api/blocker.ts';
import { failedConditionOf, type InstallPlan } from '../../api/install-plan.ts';
import { operatorConditions } from '../../api/operator-condition.ts';
import { bundlesOf, type PlannedBundle } from '../../api/plan-intent.ts';
import { CrdBusy, UnsafeCrds } from '../../apply/crd/review.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import { AFTER_THE_RUSH } from '../../kube/backpressure.ts';
import { hasStatus, isAbort } from '../../kube/errors.ts';
import type { WorkQueue } from '../../kube/queue.ts';
import { sameJson } from '../../meta/hash.ts';
import { keyOf, parseKey } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { adviceOn } from '../../plan/crd-advice.ts';
import { subscriptionFor } from '../../plan/planner.ts';
import { SourceError } from '../../sources/source.ts';
import { StillPulling } from '../../state/catalogs/bundle-pulls.ts';
import { openPlans } from '../../state/lineage.ts';
import { messageOf } from '../../text/errors.ts';
import { truncate } from '../../text/prose.ts';
import { type Followup, followupOf, vigilantQueue } from '../controller.ts';
import { lookAgain, onEither } from '../triggers.ts';
import { PlanRun } from './run.ts';

export function installPlanController(context: Context): WorkQueue {
  const queue = vigilantQueue(context, { name: 'install-plan', concurrency: 8 }, (key) =>
    reconcile(key, context),
  );
  watch(queue, context);
  return queue;
}

async function reconcile(key: string, context: Context): Promise<Followup> {
  const { cluster, catalogs } = context;
  const { name, namespace = '' } = parseKey(key);
  const plan = openPlans(namespace, cluster).find(({ metadata }) => metadata.name === name);
  if (!plan || cluster.isTerminating(namespace)) return {};
  const pending = bundlesOf(plan).filter((bundle) => !cluster.csvs.get({ namespace, name: bundle.name }));
  const isLoading = ({ catalog }: PlannedBundle) =>
    cluster.catalogSources.get(catalog) && !catalogs.reading(catalog);
  if (
    pending.some((bundle) => isLoading(bundle) || subscriptionFor(bundle, namespace, context)?.spec.suspend)
  )
    return {};

  const run = new PlanRun(plan, pending, context);
  const { awaits, retryIn = Infinity } = await run.advance().then(
    async (outcome): Promise<Followup> =>
      context.rush.isOn && run.isMereProgress(outcome)
        ? AFTER_THE_RUSH
        : run.conclude(outcome).then(() => ({})),
    (error: unknown) => setback(error, plan, run, context),
  );
  const soonest = Math.min(retryIn, (run.wait?.until ?? Infinity) - Date.now());
  return { awaits, retryIn: soonest === Infinity ? undefined : soonest };
}

async function setback(error: unknown, plan: InstallPlan, run: PlanRun, context: Context): Promise<Followup> {
  if (error instanceof StillPulling) return { retryIn: error.retryIn };
  if (error instanceof CrdBusy) {
    await run.conclude({ phase: 'Installing', message: error.message });
    return lookAgain(plan.status?.startTime);
  }
  const blocker = error instanceof SourceError ? new Blocker('InstallComponentFailed', error.message) : error;
  if (blocker instanceof Blocker) {
    const advice = blocker instanceof UnsafeCrds ? adviceOn(blocker, run.steps, plan, context) : [];
    const { namespace, name } = plan.metadata;
    const whole = blocker.missingRights
      ? [
          `To see all that is missing: kubectl -n ${namespace} get installplan ${name} -o jsonpath='{.status.missingRights}'`,
        ]
      : [];
    const message = [truncate(blocker.message, 3200), ...advice, ...whole].join(' ');
    const objection = { reason: blocker.reason, message, missingRights: blocker.missingRights };
    await run.conclude(
      run.wait
        ? { phase: 'RequiresApproval', message: run.wait.message, objection }
        : { phase: 'Failed', message: objection.message, objection },
    );
    return followupOf(blocker, failedConditionOf(plan)?.lastTransitionTime);
  }
  if (!run.wait && !hasStatus(error, 409) && !isAbort(error, context.cluster.signal)) {
    await run.conclude({ phase: 'Installing', message: `Trying again after: ${messageOf(error)}` });
  }
  throw error;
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
    revisit(cluster.plans.list().filter((plan) => reasons.includes(failedConditionOf(plan)?.reason ?? '')));
  const conflicts = [
    'OwnerConflict',
    'CRDUpgradeUnsafe',
    'RequiredByDependents',
    'InterOperatorGroupOwnerConflict',
    'CannotModifyStaticOperatorGroupProvidedAPIs',
  ];

  cluster.plans.onChange((current, previous) => {
    // The watches below go by the stored objection, so they miss an obstacle that ends before it is stored.
    // A migration clears the objection on each attempt, which must not set off the next attempt.
    const view = (plan?: InstallPlan) =>
      plan && [
        plan.metadata.generation,
        bundlesOf(plan).length,
        plan.status?.migration ? undefined : failedConditionOf(plan)?.reason,
      ];
    const isNews = !sameJson(view(current), view(previous)) || !current?.status;
    if (isNews) queue.add(keyOf((current ?? previous)?.metadata ?? { name: '' }));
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
  cluster.policies.onChange(revisitIn);
  // A shared CRD's converter may be under another team's policy.
  cluster.policies.onChange(() =>
    revisitRefused('PolicyViolation', 'CannotModifyStaticOperatorGroupProvidedAPIs'),
  );
  cluster.existingRoles.onChange(() => revisitRefused('PolicyViolation'));
  cluster.revisions.onChange((current) => !current && revisitRefused('PolicyViolation'));
  catalogs.onChange(() => revisit(cluster.plans.list()));
  cluster.apis.onChange((crd) => {
    revisitRefused('RequirementsNotMet', 'PolicyViolation');
    revisit(cluster.plans.byIndex('held', crd));
  });
  cluster.objects.onChange(
    (object) => isKind(object, operatorConditions) && revisitRefused('OperatorConditionNotUpgradeable'),
  );
}
