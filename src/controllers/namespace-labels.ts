// Labels each namespace with the OperatorGroups that target it, which is how their webhooks select it.
import type { Context } from '../actions/context.ts';
import { GROUP_LABEL_PREFIX } from '../api/labels.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { namespaces } from '../meta/builtin.ts';
import { hasLeftTeam } from '../state/scopes.ts';
import { createController, onAdded, onEither } from './controller.ts';

export function namespaceLabelController(context: Context): WorkQueue {
  const { cluster } = context;
  const queue = createController(context, { name: 'namespace-labels', reconcile });
  onEither(cluster.namespaces, ({ metadata }) => queue.add(metadata.name));
  const revisitTargets = ({ status }: OperatorGroup) =>
    status?.namespaces?.forEach((name) => queue.add(name));
  const revisitGroupsIn = (home: string) => cluster.groups.inNamespace(home).forEach(revisitTargets);
  onEither(cluster.groups, revisitTargets);
  cluster.policies.onChange(revisitGroupsIn);
  onAdded(cluster.namespaces, ({ metadata }) => revisitGroupsIn(metadata.name));
  return queue;
}

async function reconcile(name: string, { cluster }: Context): Promise<void> {
  const namespace = cluster.namespaces.get({ name });
  if (!namespace || namespace.metadata.deletionTimestamp) return;
  const mayReach = (home: string) =>
    cluster.namespaces.get({ name: home }) && cluster.policies.allowsTarget(home, name);
  const present = Object.keys(namespace.metadata.labels ?? {}).filter((key) =>
    key.startsWith(GROUP_LABEL_PREFIX),
  );
  // The label enables a group's webhooks, so a team's group labels nothing new outside the team, and loses namespaces
  // that leave.
  const wanted = cluster.groups.byIndex('target', name).flatMap(({ metadata }) => {
    const key = GROUP_LABEL_PREFIX + metadata.uid;
    const stays = present.includes(key) && !hasLeftTeam(metadata.namespace, name, cluster);
    return stays || mayReach(metadata.namespace) ? key : [];
  });
  const changes = [
    ...wanted.filter((key) => !present.includes(key)).map((key) => [key, '']),
    ...present.filter((key) => !wanted.includes(key)).map((key) => [key, null]),
  ];
  if (changes.length === 0) return;
  const patch = { metadata: { labels: Object.fromEntries(changes) as unknown } };
  await cluster.client.patch(namespaces, { name }, patch);
}
