// Every operator that the user may see, and the plans that wait for approval.
import { type InstallPlan, objectionTo } from '../api/install-plan.ts';
import { GENERATED_BY_ANNOTATION } from '../api/labels.ts';
import { bundlesOf } from '../api/plan-intent.ts';
import { subscriptions } from '../api/subscription.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import { acceptedTargets } from '../check/overlap.ts';
import { openPlans } from '../install/lineage.ts';
import { revisionOf } from '../install/revisions.ts';
import { keyOf } from '../meta/object.ts';
import { messageOf } from '../text/errors.ts';
import { compareText } from '../text/prose.ts';
import type { Access } from './access.ts';
import { concernsOf, noteOf } from './concerns.ts';
import { type Approval, type Fleet, HEALTHS, type OperatorRow } from './model.ts';
import { moveOf, nameOf, needsOf, type Operator, operatorsIn, versionOfMove } from './operators.ts';
import { limitsOf, may, reachOf, those } from './reach.ts';
import { readSight, type Sight, unseenIn, watchSight } from './sight.ts';

/** With no namespaces given, all that the user may see. */
export async function readFleet(access: Access, namespaces?: string[]): Promise<Fleet> {
  const sight = await readSight(access, await reachOf(access, namespaces));
  return fleetOf(sight, namespaces, subscribing(access));
}

/** Resolves after the first call of `onChange`, and goes on until the signal of the access aborts. */
export async function watchFleet(
  access: Access,
  namespaces: string[] | undefined,
  onChange: (fleet: Fleet) => void,
): Promise<void> {
  const maySubscribe = subscribing(access);
  let latest: Promise<void> | undefined;
  await watchSight(access, await reachOf(access, namespaces), (sight) => {
    const publish = async () => onChange(await fleetOf(sight, namespaces, maySubscribe));
    // One at a time, so that an older fleet never follows a newer one.
    latest = latest
      ? latest.then(publish).catch((error: unknown) => access.onWarning?.(messageOf(error)))
      : publish();
  });
  await latest;
}

/** Tells whether the user may subscribe in a namespace, and asks the API server once. */
function subscribing({ client }: Access): (namespace: string) => Promise<boolean> {
  const known = new Map<string | undefined, boolean>();
  const ask = async (namespace?: string) => {
    if (!known.has(namespace)) known.set(namespace, await may(client, 'create', subscriptions, namespace));
    return known.get(namespace) === true;
  };
  return async (namespace) => (await ask()) || ask(namespace);
}

async function fleetOf(
  sight: Sight,
  asked: string[] | undefined,
  maySubscribe: (namespace: string) => Promise<boolean>,
): Promise<Fleet> {
  const operators = operatorsIn(sight);
  const rows: OperatorRow[] = [];
  for (const operator of operators) rows.push(await rowOf(operator, operators, sight));
  const namespaces = sight.reach ?? [
    ...sight.namespaces.list().flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name)),
    ...sight.groups.list().map(({ metadata }) => metadata.namespace),
  ];
  return {
    operators: rows.sort(
      (a, b) =>
        HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health) ||
        compareText(a.namespace, b.namespace) ||
        compareText(a.name, b.name),
    ),
    approvals: approvalsIn(sight),
    namespaces: await those([...new Set(namespaces)].sort(), maySubscribe),
    unseen: [...(asked ? [] : limitsOf(sight.reach)), ...unseenIn(sight)],
  };
}

export async function rowOf(operator: Operator, among: Operator[], sight: Sight): Promise<OperatorRow> {
  const { namespace, subscription, csv } = operator;
  const [gravest] = concernsOf(operator, sight);
  const move = moveOf(operator, sight);
  const origin = csv && revisionOf(csv.metadata, sight)?.spec.origin;
  const { source, sourceNamespace, channel } = subscription?.spec ?? {};
  const catalog = source ? { namespace: sourceNamespace, name: source } : origin?.catalog;
  return {
    ...nameOf(operator),
    package: operator.package,
    displayName: csv?.spec.displayName,
    team: sight.teamOf(namespace),
    csv: csv?.metadata.name,
    version: csv && versionOfCsv(csv),
    channel: channel || origin?.channel || installedFrom(operator, sight)?.channel,
    catalog: catalog && keyOf(catalog),
    isSubscribed: subscription !== undefined,
    isDependency: subscription?.metadata.annotations?.[GENERATED_BY_ANNOTATION] !== undefined,
    health: gravest?.health ?? 'Healthy',
    note: gravest ? noteOf(gravest) : '',
    next: move && move.bundle.name !== csv?.metadata.name ? versionOfMove(move) : undefined,
    approval: move && isWaiting(move.plan) ? move.plan.metadata.name : undefined,
    targets:
      (csv && acceptedTargets(csv)) ?? sight.groups.inNamespace(namespace)[0]?.status?.namespaces ?? [],
    requires: (await needsOf(operator, among)).map(nameOf),
  };
}

function installedFrom({ namespace, csv }: Operator, { plans }: Sight) {
  return plans
    .inNamespace(namespace)
    .flatMap(bundlesOf)
    .find(({ name }) => name === csv?.metadata.name);
}

function isWaiting({ spec, status }: InstallPlan): boolean {
  return !spec.approved && status?.phase === 'RequiresApproval';
}

/** The oldest first. */
export function approvalsIn(sight: Sight): Approval[] {
  const namespaces = new Set(sight.plans.list().map(({ metadata }) => metadata.namespace));
  return [...namespaces]
    .flatMap((namespace) => openPlans(namespace, sight))
    .filter(isWaiting)
    .map((plan) => approvalOf(plan, sight))
    .sort((a, b) => compareText(a.created ?? '', b.created ?? '') || compareText(a.plan, b.plan));
}

function approvalOf(plan: InstallPlan, sight: Sight): Approval {
  const { namespace, name, uid = '', creationTimestamp } = plan.metadata;
  const packages = bundlesOf(plan).map((bundle) => bundle.package);
  const found = objectionTo(plan);
  return {
    namespace,
    plan: name,
    uid,
    created: creationTimestamp,
    operators: sight.subscriptions
      .inNamespace(namespace)
      .filter(({ spec }) => packages.includes(spec.name))
      .map(({ metadata }) => nameOf(metadata)),
    changes: plan.status?.changes ?? [],
    window: plan.spec.approval === 'Automatic' ? (plan.status?.message ?? '') : undefined,
    objection: found && {
      reason: found.reason ?? 'InstallPlanFailed',
      message: found.message ?? '',
      missingRights: plan.status?.missingRights,
    },
  };
}
