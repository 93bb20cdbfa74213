// Who can create a Subscription, and so have an operator granted whatever its bundle asks for.
import { subscriptions } from '../../api/subscription.ts';
import type { Task } from '../../apply/remove/teardown.ts';
import { findRole, roleNamedBy, writtenRulesOf } from '../../check/rbac.ts';
import { isCovered } from '../../check/rules.ts';
import type { KubeClient } from '../../kube/client.ts';
import { clusterRoleBindings, clusterRoles, roleBindings, roles } from '../../meta/builtin.ts';
import { keyOf, type Manifest, pickKeys, type StringMap } from '../../meta/object.ts';
import { splitApiVersion } from '../../meta/resource.ts';
import { recordsAt, textAt } from '../../meta/strings.ts';
import { compareText } from '../../text/prose.ts';
import { metadataPatchTask } from './stages.ts';

const SUBSCRIBE = {
  verbs: ['create'],
  apiGroups: [splitApiVersion(subscriptions.apiVersion).group],
  resources: [subscriptions.plural],
};
const AGGREGATION_PREFIX = 'rbac.authorization.k8s.io/aggregate-to-';

export interface Subscriber {
  subject: string;
  /** Absent: in every namespace. */
  namespace?: string;
  role: string;
}

export async function findSubscribers(client: KubeClient): Promise<Subscriber[]> {
  const [allRoles, bindings] = await Promise.all([
    Promise.all([client.list(clusterRoles), client.list(roles)]),
    Promise.all([client.list(clusterRoleBindings), client.list(roleBindings)]),
  ]);
  const granting = allRoles.flat().filter(letsSubscribe);
  return bindings
    .flat()
    .filter((binding) => findRole(roleNamedBy(binding), granting))
    .flatMap((binding) => {
      const { kind, name } = roleNamedBy(binding);
      const { namespace } = binding.metadata;
      return recordsAt(binding, 'subjects').map((subject) => ({
        subject: `${textAt(subject, 'kind')} ${keyOf({ namespace: textAt(subject, 'namespace'), name: textAt(subject, 'name') ?? '' })}`,
        namespace,
        role: `${kind} ${name}`,
      }));
    })
    .sort((a, b) => compareText(`${a.namespace ?? ''} ${a.subject}`, `${b.namespace ?? ''} ${b.subject}`));
}

/** OLM's roles through which `edit` and `admin` allow creating Subscriptions. */
export async function findOlmRoles(client: KubeClient): Promise<Manifest[]> {
  return (await client.list(clusterRoles)).filter(
    (role) =>
      /\bolm\b/.test(role.metadata.name) &&
      Object.keys(aggregationOf(role)).length > 0 &&
      letsSubscribe(role),
  );
}

export function aggregationOf({ metadata }: Manifest): StringMap {
  return pickKeys(metadata.labels, (key) => key.startsWith(AGGREGATION_PREFIX));
}

export async function stopAggregatingTasks(client: KubeClient): Promise<Task[]> {
  return (await findOlmRoles(client)).map((role) => {
    const labels = Object.fromEntries(Object.keys(aggregationOf(role)).map((key) => [key, null]));
    return metadataPatchTask(client, clusterRoles, role, { verb: 'stop aggregating', labels });
  });
}

function letsSubscribe(role: Manifest): boolean {
  return isCovered(SUBSCRIBE, writtenRulesOf(role));
}
