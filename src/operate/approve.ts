import { installPlans } from '../api/install-plan.ts';
import { bundlesOf } from '../api/plan-intent.ts';
import { hasStatus } from '../kube/errors.ts';
import type { Access } from './access.ts';
import { changeable, errandFor } from './editing.ts';
import { approvalsIn } from './fleet.ts';
import { type Approval, Declined, type Errand, type OperatorName } from './model.ts';
import { commandFor, findOperator } from './operators.ts';
import { reachOf } from './reach.ts';
import { readSight } from './sight.ts';

/** The waiting plan that has this name, or that moves the operator of this name. */
export async function approvalFor(access: Access, wanted: OperatorName): Promise<Approval> {
  const sight = await readSight(access, await reachOf(access, [wanted.namespace]));
  const approvals = approvalsIn(sight);
  const named = approvals.find(({ plan }) => plan === wanted.name);
  if (named) return named;
  if (sight.plans.get(wanted)) throw new Declined(`InstallPlan ${wanted.name} does not wait for approval.`);

  const operator = findOperator(sight, wanted);
  const own = approvals.find(({ operators }) => operators.some(({ name }) => name === operator.name));
  if (own) return own;
  throw new Declined(
    `No plan of ${operator.name} waits for approval. To see why: ${commandFor('why', operator)}`,
  );
}

/** Approves the very plan that was shown, and no other that has taken its place. */
export async function approve(
  access: Access,
  shown: Pick<Approval, 'namespace' | 'plan' | 'uid'>,
): Promise<Errand> {
  const { namespace, plan: name, uid } = shown;
  const sight = await readSight(access, await reachOf(access, [namespace]));
  const plan = sight.plans.get({ namespace, name });
  const replaced = new Declined(
    `InstallPlan ${name} is gone, or another has taken its place. Look again at what waits.`,
  );
  if (!plan || plan.metadata.uid !== uid) throw replaced;

  // Dependencies come first in a plan, so its last Subscription is the one that asked for it.
  const asker = bundlesOf(plan)
    .flatMap((bundle) => bundle.subscriptions)
    .at(-1);
  const operator = findOperator(sight, {
    namespace,
    name: asker ?? plan.metadata.ownerReferences?.[0]?.name ?? '',
  });
  changeable(operator);
  if (plan.spec.approved) return errandFor('Approve', operator, []);
  try {
    await access.client.patch(installPlans, plan.metadata, { metadata: { uid }, spec: { approved: true } });
  } catch (error) {
    throw hasStatus(error, 404, 409, 422) ? replaced : error;
  }
  return errandFor('Approve', operator, [`InstallPlan ${namespace}/${name} is approved.`]);
}
