// Mirrors what an operator says of itself into the status, which is how it learns that it was heard.
import type { Context } from '../actions/context.ts';
import { type OperatorCondition, operatorConditions } from '../api/operator-condition.ts';
import { WorkQueue } from '../kube/queue.ts';
import { keyOf, parseKey } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { writeStatus } from './status.ts';

export function operatorConditionController({
  cluster: { client, objects, teamOf },
  log,
}: Context): WorkQueue {
  const cache = {
    resource: operatorConditions,
    record: (written: OperatorCondition) => objects.record(written),
  };

  async function reconcile(key: string): Promise<void> {
    const object: OperatorCondition | undefined = objects.get(operatorConditions, parseKey(key));
    if (!object?.spec?.conditions) return;
    const conditions = object.spec.conditions.map((condition) => ({
      ...condition,
      observedGeneration: object.metadata.generation,
    }));
    await writeStatus(client, cache, object, { conditions });
  }

  const queue = new WorkQueue({
    name: 'operator-condition',
    concurrency: 4,
    log,
    tenantOf: teamOf,
    reconcile,
  });
  objects.onChange((object) => isKind(object, operatorConditions) && queue.add(keyOf(object.metadata)));
  return queue;
}
