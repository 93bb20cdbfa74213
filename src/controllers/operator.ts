// Keeps one Operator object for each package in each namespace, listing what it is made of.
import type { Context } from '../actions/context.ts';
import type { Csv } from '../api/csv.ts';
import { COMPONENT_PREFIX, isManaged, MANAGED, operatorsOf } from '../api/labels.ts';
import { type Component, operators } from '../api/operator.ts';
import type { WorkQueue } from '../kube/queue.ts';
import type { ObjectCondition } from '../meta/builtin.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';
import type { Cluster } from '../state/cluster.ts';
import { compareText } from '../text/prose.ts';
import { createController, onEither, writeStatus } from './controller.ts';

/** Nothing waits on an Operator, so a whole install's changes are folded into one write where they can be. */
const DELAY = 1000;
const VALID_NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export function operatorController(context: Context): WorkQueue {
  const { cluster } = context;
  const queue = createController(context, { name: 'operator', concurrency: 2, reconcile });
  const changed = (object: KubeObject) =>
    operatorsOf(object).forEach((name) => queue.addLowPriority(name, DELAY));
  onEither(cluster.subscriptions, changed);
  onEither(cluster.csvs, changed);
  onEither(cluster.plans, changed);
  cluster.objects.onChange(changed);
  onEither(cluster.operators, ({ metadata }) => queue.addLowPriority(metadata.name, DELAY));
  return queue;
}

async function reconcile(name: string, { cluster }: Context): Promise<void> {
  const { client } = cluster;
  const refs = componentsOf(name, cluster);
  let operator = cluster.operators.get({ name });
  if (refs.length === 0 && operator && isManaged(operator)) {
    await client.delete(operators, { name }, { uid: operator.metadata.uid });
    return;
  }
  if (!operator && refs.length > 0 && VALID_NAME.test(name)) {
    operator = await client.create(operators, {
      ...typeOf(operators),
      metadata: { name, labels: MANAGED },
      spec: {},
    });
  }
  const labelSelector = { matchExpressions: [{ key: COMPONENT_PREFIX + name, operator: 'Exists' }] };
  if (operator) await writeStatus(client, operators, operator, { components: { labelSelector, refs } });
}

function componentsOf(name: string, { subscriptions, plans, csvs, objects }: Cluster): Component[] {
  const subscribed = subscriptions.byIndex('operator', name);
  const planned = subscribed.flatMap(
    ({ metadata: { namespace }, status }) =>
      plans.get({ namespace, name: status?.installPlanRef?.name ?? '' }) ?? [],
  );
  const components = [
    ...csvs.byIndex('operator', name).map((csv) => component(csv, phaseAsConditions(csv))),
    ...[...subscribed, ...planned, ...objects.partOf(name)].map((object) =>
      component(object, conditionsOf(object)),
    ),
  ];
  const place = (ref: Component) =>
    `${ref.kind} ${keyOf({ name: ref.name ?? '', namespace: ref.namespace })}`;
  return components.sort((a, b) => compareText(place(a), place(b)));
}

function component(object: KubeObject, conditions: ObjectCondition[] = []): Component {
  const { name, namespace } = object.metadata;
  const brief = conditions.map(({ type, status, reason, message, lastTransitionTime }) => ({
    type,
    status,
    reason,
    message,
    lastTransitionTime: lastTransitionTime ?? undefined,
  }));
  return { ...typeOf(object), name, namespace, conditions: brief.length > 0 ? brief : undefined };
}

function conditionsOf(object: KubeObject): ObjectCondition[] | undefined {
  return (object as { status?: { conditions?: ObjectCondition[] } }).status?.conditions ?? undefined;
}

function phaseAsConditions({ status }: Csv): ObjectCondition[] {
  return status?.phase ? [{ ...status, type: status.phase, status: 'True' }] : [];
}
