// Which InstallPlans each change in the cluster matters to.
import type { Context } from '../../actions/context.ts';
import { failedConditionOf, type InstallPlan } from '../../api/install-plan.ts';
import { operatorConditions } from '../../api/operator-condition.ts';
import { bundlesOf } from '../../api/plan-intent.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import type { WorkQueue } from '../../kube/queue.ts';
import { sameJson } from '../../meta/hash.ts';
import { keyOf } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { onEither } from '../controller.ts';

export function watchForPlans(queue: WorkQueue, { cluster, catalogs }: Context): void {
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
    // The watches below go by the stored blocker, so they miss one that ends before it is stored.
    // A migration clears the blocker on each attempt, which must not set off the next attempt.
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
    revisit(cluster.plans.byIndex('blocked', crd));
  });
  cluster.objects.onChange(
    (object) => isKind(object, operatorConditions) && revisitRefused('OperatorConditionNotUpgradeable'),
  );
}
