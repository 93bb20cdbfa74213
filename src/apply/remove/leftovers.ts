// What an operator has created that must not outlast it. A webhook configuration or an APIService whose server is gone
// blocks writes and the deletion of namespaces, and a binding keeps granting.
import { MANAGED_LABEL } from '../../api/labels.ts';
import {
  apiServices,
  clusterRoleBindings,
  deployments,
  mutatingWebhooks,
  roleBindings,
  services,
  validatingWebhooks,
} from '../../meta/builtin.ts';
import type { KubeObject, Manifest, StringMap } from '../../meta/object.ts';
import { identityOf, typeOf } from '../../meta/resource.ts';
import { matches } from '../../meta/selector.ts';
import { asText, recordAt, recordsAt } from '../../meta/strings.ts';
import { daemonSets, podTemplateOf, statefulSets } from '../../meta/workloads.ts';
import { type Call, callsOf } from '../../render/extension/callers.ts';
import type { Cluster } from '../../state/cluster.ts';
import { ownersOf } from '../../state/owner-metadata.ts';

export const REGISTRATIONS = [validatingWebhooks, mutatingWebhooks, apiServices];

/** The webhook configurations and APIServices of no install that belong to the objects being deleted, or call only them. */
export async function orphanedCallers(
  namespace: string,
  going: KubeObject[],
  cluster: Cluster,
): Promise<KubeObject[]> {
  const { client } = cluster;
  const uids = new Set(going.map(({ metadata }) => metadata.uid));
  const identities = new Set(going.map(identityOf));
  const isNamespaceGoing = !cluster.namespaces.get({ name: namespace }) || cluster.isTerminating(namespace);

  async function losesServer(call: Call): Promise<boolean> {
    const name = { name: call.service, namespace: call.namespace };
    if (identities.has(identityOf({ ...typeOf(services), metadata: name }))) return true;
    if (call.namespace !== namespace) return false;
    if (isNamespaceGoing) return true;
    const matchLabels = recordAt(await client.get(services, name), 'spec', 'selector') as StringMap;
    if (Object.keys(matchLabels).length === 0) return false;
    const lists = [deployments, statefulSets, daemonSets].map((kind) =>
      client.list<Manifest>(kind, { namespace }),
    );
    const servers = (await Promise.all(lists))
      .flat()
      .filter((workload) => matches({ matchLabels }, podTemplateOf(workload)?.metadata?.labels));
    return servers.length > 0 && servers.every(({ metadata }) => uids.has(metadata.uid));
  }

  const found: KubeObject[] = [];
  const lists = await Promise.all(REGISTRATIONS.map((resource) => client.list<Manifest>(resource)));
  for (const caller of lists.flat()) {
    if (caller.metadata.deletionTimestamp || ownersOf(caller).length > 0) continue;
    const calls = callsOf(caller);
    if (
      belongsTo(going, caller) ||
      (calls.length > 0 && (await Promise.all(calls.map(losesServer))).every(Boolean))
    )
      found.push(caller);
  }
  return found;
}

/** The bindings whose owners and subjects are all being deleted. A new ServiceAccount of the same name would get their roles. */
export async function orphanedBindings(going: KubeObject[], { client }: Cluster): Promise<KubeObject[]> {
  const identities = new Set(going.map(identityOf));
  const found: KubeObject[] = [];
  for (const resource of [clusterRoleBindings, roleBindings]) {
    for await (const { items } of client.pages(resource, { labelSelector: `!${MANAGED_LABEL}` })) {
      const isGoing = (binding: Manifest) => (subject: Record<string, unknown>) => {
        const metadata = {
          name: asText(subject.name),
          namespace: asText(subject.namespace) || binding.metadata.namespace,
        };
        return identities.has(identityOf({ apiVersion: 'v1', kind: asText(subject.kind), metadata }));
      };
      found.push(
        ...items.filter(
          (binding) => belongsTo(going, binding) && recordsAt(binding, 'subjects').every(isGoing(binding)),
        ),
      );
    }
  }
  return found;
}

function belongsTo(
  going: KubeObject[],
  { metadata: { ownerReferences = [], deletionTimestamp } }: KubeObject,
): boolean {
  const isGoing = (uid: string) => going.some(({ metadata }) => metadata.uid === uid);
  return !deletionTimestamp && ownerReferences.length > 0 && ownerReferences.every(({ uid }) => isGoing(uid));
}
