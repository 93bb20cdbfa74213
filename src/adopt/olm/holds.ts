// Places and lifts the holds under which the manager adopts operators without changing them.
import { csvs } from '../../api/csv.ts';
import { HOLD_LABEL, isHeld, operatorsOf } from '../../api/labels.ts';
import { operatorRevisions } from '../../api/operator-revision.ts';
import { subscriptions } from '../../api/subscription.ts';
import type { Task } from '../../apply/remove/teardown.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Hold } from '../../lifecycle/holds.ts';
import { keyOf, type KubeObject, parseKey } from '../../meta/object.ts';
import { describe, type Resource } from '../../meta/resource.ts';
import { csvKeyOf } from '../../state/revisions.ts';
import { ORIGINALS } from './copies.ts';
import type { OperatorReport } from './operator-reports.ts';
import { isPackageServer } from './package-server.ts';
import { existing } from './stages.ts';

/** Every CSV is held, whatever the dry run found. The manager lifts the hold wherever it finds nothing to change. */
export async function placeHoldTasks(client: KubeClient, operators: OperatorReport[]): Promise<Task[]> {
  const adopted = new Set((await existing(client, operatorRevisions)).map(csvKeyOf));
  const installed = await existing(client, csvs, ORIGINALS);
  const keys = new Set(installed.map(({ metadata }) => keyOf(metadata)));
  // A CSV halfway through an upgrade is not held: it must finish, or its predecessor would take its objects away.
  const found = installed.filter(
    (csv) =>
      !isPackageServer(csv) &&
      !adopted.has(keyOf(csv.metadata)) &&
      !keys.has(keyOf({ ...csv.metadata, name: csv.spec.replaces ?? '' })),
  );
  const moving = (await existing(client, subscriptions, { metadataOnly: true })).filter(({ metadata }) =>
    operators.some(
      (operator) =>
        operator.holdsUpgrades &&
        operator.namespace === metadata.namespace &&
        operator.subscription === metadata.name,
    ),
  );
  return [...found, ...moving]
    .filter((object) => !isHeld(object))
    .map((object) => holdLabelTask(client, object, 'takeover'));
}

/** `names` are those of Subscriptions or CSVs, as `namespace/name`. Without `names`, every hold is lifted. */
export async function liftHoldTasks(client: KubeClient, names?: string[]): Promise<Task[]> {
  const [subscribed, installed] = await Promise.all([
    existing(client, subscriptions),
    existing(client, csvs, { ...ORIGINALS, metadataOnly: true }),
  ]);
  const partsOf = (key: string): KubeObject[] => {
    const { namespace } = parseKey(key);
    const named = [...subscribed, ...installed].filter(({ metadata }) => keyOf(metadata) === key);
    if (named.length === 0)
      throw new Error(`${key} names no Subscription and no CSV. Write it as NAMESPACE/NAME.`);
    const operators = named.flatMap(operatorsOf);
    const csvNames = subscribed
      .filter((found) => named.includes(found))
      .map(({ status }) => status?.installedCSV);
    return [...subscribed, ...installed].filter(
      (object) =>
        object.metadata.namespace === namespace &&
        (named.includes(object) ||
          csvNames.includes(object.metadata.name) ||
          operatorsOf(object).some((name) => operators.includes(name))),
    );
  };
  const chosen = names && new Set(names.flatMap(partsOf));
  return [...installed, ...subscribed]
    .filter((object) => isHeld(object) && (chosen?.has(object) ?? true))
    .map((object) => holdLabelTask(client, object, null));
}

function holdLabelTask(client: KubeClient, object: KubeObject, hold: Hold | null): Task {
  const resource: Resource<KubeObject> = object.kind === csvs.kind ? csvs : subscriptions;
  const patch = { metadata: { labels: { [HOLD_LABEL]: hold } } };
  return {
    description: `${hold ? 'hold' : 'release'} ${describe(object)}`,
    run: () => client.patch(resource, object.metadata, patch, { metadataOnly: true }),
  };
}
