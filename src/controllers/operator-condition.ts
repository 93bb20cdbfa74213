// Copies the conditions that an operator sets in the spec into the status, which tells the operator that they were seen.
import type { Context } from '../actions/context.ts';
import { type OperatorCondition, operatorConditions } from '../api/operator-condition.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { keyOf, parseKey } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { createController, withGeneration, writeStatus } from './controller.ts';

export function operatorConditionController(context: Context): WorkQueue {
  const { client, objects } = context.cluster;

  async function reconcile(key: string): Promise<void> {
    const object: OperatorCondition | undefined = objects.get(operatorConditions, parseKey(key));
    if (!object?.spec?.conditions) return;
    const conditions = withGeneration(object.spec.conditions, object);
    await writeStatus(client, operatorConditions, object, { conditions });
  }

  const queue = createController(context, { name: 'operator-condition', isPerTeam: true, reconcile });
  objects.onChange((object) => isKind(object, operatorConditions) && queue.add(keyOf(object.metadata)));
  return queue;
}
