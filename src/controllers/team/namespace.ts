// Makes a team's namespace ready for it: its members' rights, and an OperatorGroup if it has none.
import { GOVERNED_ANNOTATION, teamNamespacesOf } from '../../api/labels.ts';
import { operatorGroups } from '../../api/operator-group.ts';
import type { Cluster } from '../../install/cluster.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { namespaces, roleBindings } from '../../meta/builtin.ts';
import { typeOf } from '../../meta/resource.ts';
import { selectorFault } from '../../meta/selector.ts';
import { renderMembership } from '../../render/team.ts';
import type { Context } from '../context.ts';
import { Keeper } from '../keeper.ts';
import { onEither } from '../triggers.ts';

const DEFAULT_GROUP_LABEL = 'operator-steward.io/default-group';

export function teamNamespaceController({ cluster, log }: Context): WorkQueue {
  const keeper = new Keeper(cluster);
  const { policies } = cluster;

  async function reconcile(namespace: string): Promise<void> {
    if (!cluster.namespaces.get({ name: namespace }) || cluster.isTerminating(namespace)) return;
    // A policy has conditions once its guards are in place.
    const effective = policies
      .of(namespace)
      .filter(({ spec, status }) => status?.conditions && !selectorFault(spec.namespaceSelector));
    if (effective.length > 0 && !policies.wasGoverned(namespace)) {
      const patch = { metadata: { annotations: { [GOVERNED_ANNOTATION]: 'true' } } };
      cluster.namespaces.record(await cluster.client.patch(namespaces, { name: namespace }, patch));
    }
    await keepGroup(namespace, effective.length > 0, cluster);

    const bindings = effective.flatMap((policy) => renderMembership(policy, namespace));
    await keeper.keepOnly(roleBindings, bindings, cluster.objects.ofTeamIn(namespace));
  }

  const queue = new WorkQueue({
    name: 'team-namespace',
    concurrency: 4,
    log,
    tenantOf: cluster.teamOf,
    reconcile,
  });
  policies.onChange((namespace) => queue.add(namespace));
  policies.cache.onChange((current, previous) => {
    if (current?.status?.conditions && !previous?.status?.conditions)
      policies.namespacesOf(current).forEach((namespace) => queue.add(namespace));
  });
  onEither(cluster.groups, ({ metadata }) => queue.add(metadata.namespace));
  cluster.objects.onChange((object) =>
    teamNamespacesOf(object).forEach((namespace) => namespace && queue.add(namespace)),
  );
  return queue;
}

/** The default gives way to a group that comes later, unless it has been edited. It outlives the policy, as the operators do. */
async function keepGroup(namespace: string, isWanted: boolean, { client, groups }: Cluster): Promise<void> {
  const present = groups.inNamespace(namespace);
  const untouched = present.find(
    ({ metadata }) => metadata.labels?.[DEFAULT_GROUP_LABEL] && metadata.generation === 1,
  );
  if (untouched && present.length > 1) {
    await client.delete(operatorGroups, untouched.metadata, { uid: untouched.metadata.uid });
    groups.forget(untouched);
  } else if (isWanted && present.length === 0) {
    const metadata = { name: 'steward-team', namespace, labels: { [DEFAULT_GROUP_LABEL]: 'true' } };
    groups.record(
      await client.create(operatorGroups, {
        ...typeOf(operatorGroups),
        metadata,
        spec: { targetNamespaces: [namespace] },
      }),
    );
  }
}
