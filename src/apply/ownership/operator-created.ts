// Whether an object that a release ships for the first time was created by the operator's own workload. Kubernetes records
// no creator, so this goes by the object's owner references, or else by the names of its field managers.
import { basename } from 'node:path/posix';
import { type Csv, deploymentsOf } from '../../api/csv.ts';
import { ignoring } from '../../kube/errors.ts';
import { pods } from '../../meta/builtin.ts';
import {
  keyOf,
  type KubeObject,
  type ManagedFields,
  type OwnerReference,
  parseKey,
} from '../../meta/object.ts';
import type { Resource } from '../../meta/resource.ts';
import { recordAt } from '../../meta/strings.ts';
import { isLongRunning, replicaSets } from '../../meta/workloads.ts';
import type { Cluster } from '../../state/cluster.ts';
import type { Owner } from '../../state/owner-metadata.ts';

/** `live` needs its managedFields. Gives a test for the operator's own entries among them, or nothing if it is not the creator. */
export async function operatorsEntries(
  live: KubeObject,
  owner: Owner,
  cluster: Cluster,
): Promise<((entry: ManagedFields) => boolean) | undefined> {
  const { namespace, labels = {}, ownerReferences = [], managedFields = [] } = live.metadata;
  const isGoverned = cluster.policies.isGoverned(owner.namespace);
  if (owner.predecessors.length === 0 || (isGoverned && namespace !== owner.namespace)) return undefined;

  const installed = owner.predecessors.flatMap((key) => cluster.objects.ownedBy(key));
  const names = namesOf(owner, installed, namespace, cluster);
  const isOperators = ({ manager = '', fieldsV1 }: ManagedFields) =>
    names.includes(manager) || 'f:ownerReferences' in recordAt(fieldsV1, 'f:metadata');
  if (ownerReferences.length > 0) {
    const uids = new Set(installed.map(({ metadata }) => metadata.uid));
    const found = await Promise.all(ownerReferences.map((one) => leadsTo(uids, one, namespace, cluster)));
    return found.every(Boolean) ? isOperators : undefined;
  }

  // A team can give its containers any name, and so could claim what the platform team has put in its namespace.
  const isNearby = !isGoverned && (namespace ?? owner.namespace) === owner.namespace;
  const manager = labels['app.kubernetes.io/managed-by'];
  const writers = managedFields.filter(({ subresource }) => !subresource);
  const isAlone = writers.length > 0 && writers.every(isOperators) && (!manager || names.includes(manager));
  return isNearby && isAlone ? isOperators : undefined;
}

/**
 * A client's field manager is by default the name of its program. Many are called `manager`, so a name does not count if
 * another operator has it too in the object's namespace, or anywhere for a cluster-scoped object.
 */
function namesOf(
  owner: Owner,
  installed: KubeObject[],
  namespace: string | undefined,
  { csvs }: Cluster,
): string[] {
  const programsOf = (csv: Csv) =>
    deploymentsOf(csv)
      .flatMap(({ spec }) => spec.template.spec?.containers ?? [])
      .flatMap(({ name, command: [program] = [] }) => (program ? [name, basename(program)] : name));
  const family = [keyOf(owner), ...owner.predecessors];
  const others = (namespace ? csvs.inNamespace(namespace) : csvs.list())
    .filter(({ metadata }) => !family.includes(keyOf(metadata)))
    .flatMap(programsOf);
  return [
    owner.package ?? [],
    installed.filter(isLongRunning).map(({ metadata }) => metadata.name),
    owner.predecessors.flatMap((key) => csvs.get(parseKey(key)) ?? []).flatMap(programsOf),
  ]
    .flat()
    .filter((name) => !others.includes(name));
}

/** Follows a reference through a pod and its ReplicaSet. */
async function leadsTo(
  uids: Set<string | undefined>,
  reference: OwnerReference,
  namespace: string | undefined,
  cluster: Cluster,
): Promise<boolean> {
  if (uids.has(reference.uid)) return true;
  const resource: Resource<KubeObject> = reference.kind === pods.kind ? pods : replicaSets;
  if (!namespace || reference.kind !== resource.kind) return false;
  const found = await cluster.client
    .get(resource, { name: reference.name, namespace }, { metadataOnly: true })
    .catch(ignoring(403));
  const next = found?.metadata.ownerReferences?.find(({ controller }) => controller);
  if (!next || found?.metadata.uid !== reference.uid) return false;
  return resource === pods && next.kind === replicaSets.kind
    ? leadsTo(uids, next, namespace, cluster)
    : uids.has(next.uid);
}
