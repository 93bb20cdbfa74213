import { installPlans } from '../../api/install-plan.ts';
import { bundlesOf } from '../../api/plan-intent.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { Access } from '../access.ts';
import { type Approval, Declined, type Operation, type OperatorName } from '../model.ts';
import { commandFor, findOperator } from '../operators.ts';
import { approvalsIn } from '../queries/fleet.ts';
import { readSnapshot } from '../snapshot.ts';
import { visibleNamespaces } from '../visible-namespaces.ts';
import { changeable, operationFor } from './editing.ts';

/** The waiting plan that has this name, or that installs or upgrades the operator of this name. */
export async function approvalFor(access: Access, wanted: OperatorName): Promise<Approval> {
  const snapshot = await readSnapshot(access, await visibleNamespaces(access, [wanted.namespace]));
  const approvals = approvalsIn(snapshot);
  const named = approvals.find(({ plan }) => plan === wanted.name);
  if (named) return named;
  if (snapshot.plans.get(wanted))
    throw new Declined(`InstallPlan ${wanted.name} does not wait for approval.`);

  const operator = findOperator(snapshot, wanted);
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
): Promise<Operation> {
  const { namespace, plan: name, uid } = shown;
  const snapshot = await readSnapshot(access, await visibleNamespaces(access, [namespace]));
  const plan = snapshot.plans.get({ namespace, name });
  const replaced = new Declined(
    `InstallPlan ${name} is gone, or another has taken its place. Look again at what waits.`,
  );
  if (!plan || plan.metadata.uid !== uid) throw replaced;

  // Dependencies come first in a plan, so its last Subscription is the one that asked for it.
  const asker = bundlesOf(plan)
    .flatMap((bundle) => bundle.subscriptions)
    .at(-1);
  const operator = findOperator(snapshot, {
    namespace,
    name: asker ?? plan.metadata.ownerReferences?.[0]?.name ?? '',
  });
  changeable(operator);
  if (plan.spec.approved) return operationFor('Approve', operator, []);
  try {
    await access.client.patch(installPlans, plan.metadata, { metadata: { uid }, spec: { approved: true } });
  } catch (error) {
    throw hasStatus(error, 404, 409, 422) ? replaced : error;
  }
  return operationFor('Approve', operator, [`InstallPlan ${namespace}/${name} is approved.`]);
}
