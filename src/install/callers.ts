// The webhook configurations and APIServices that an operator has registered itself. Left behind, they would make the
// API server call a server that is gone, which blocks writes and the deletion of namespaces.
import { apiServices, deployments, mutatingWebhooks, services, validatingWebhooks } from '../meta/builtin.ts';
import type { KubeObject, Manifest, StringMap } from '../meta/object.ts';
import { identityOf, typeOf } from '../meta/resource.ts';
import { matches } from '../meta/selector.ts';
import { recordAt } from '../meta/strings.ts';
import { daemonSets, podTemplateOf, statefulSets } from '../meta/workloads.ts';
import { type Call, callsOf } from '../render/extension/callers.ts';
import type { Cluster } from './cluster.ts';
import { ownersOf } from './marks.ts';

export const REGISTRATIONS = [validatingWebhooks, mutatingWebhooks, apiServices];

/** Those that no install owns, and that belong to the objects that are going or can reach nothing else. */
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
    const { ownerReferences: owners = [], deletionTimestamp } = caller.metadata;
    if (deletionTimestamp || ownersOf(caller).length > 0) continue;
    const calls = callsOf(caller);
    const isOwned = owners.length > 0 && owners.every(({ uid }) => uids.has(uid));
    if (isOwned || (calls.length > 0 && (await Promise.all(calls.map(losesServer))).every(Boolean)))
      found.push(caller);
  }
  return found;
}
