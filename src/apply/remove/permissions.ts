// Revokes an operator's permissions where it has stopped serving. The inventory and the live objects suffice: no bundle
// is read.
import type { Csv } from '../../api/csv.ts';
import { COPIED_FROM_LABEL } from '../../api/labels.ts';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import { isGlobal, type Scope } from '../../api/scope.ts';
import { commonTargets } from '../../check/retained-scope.ts';
import { uniqueBy } from '../../collections.ts';
import { isRole, isRoleBinding } from '../../meta/builtin.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import { identityOf } from '../../meta/resource.ts';
import type { Cluster } from '../../state/cluster.ts';
import { type Entry, inventoryOf } from '../../state/inventory.ts';
import { remainingTargets, scopeRecordOf } from '../../state/scopes.ts';
import { ownerOf } from '../ownership/owner.ts';
import { updateRevision } from '../revisions.ts';
import { disownOrDelete } from './removal.ts';

type Remaining = Pick<Scope, 'namespace' | 'targets' | 'closed'>;

export function isInClosedNamespace(object: KubeObject, { closed = [] }: Pick<Scope, 'closed'>): boolean {
  return (isRole(object) || isRoleBinding(object)) && closed.includes(object.metadata.namespace ?? '');
}

/** `owned` are the live objects with the operator's owner metadata. Those that OLM made may be in no inventory. */
export function permissionsOutside(scope: Remaining, entries: Entry[], owned: KubeObject[]): KubeObject[] {
  const { namespace: home, targets } = scope;
  const isOutside = ({ metadata: { namespace = '' } }: KubeObject) =>
    !isGlobal(targets) && namespace !== home && !targets.includes(namespace);
  const generated = entries.filter(({ purpose }) => purpose === 'rights');
  // The roles in the operator's namespace are repeated under the same names in each target, or once for the cluster.
  const repeated = new Set(
    generated
      .filter((entry) => isRole(entry) && entry.metadata.namespace === home)
      .map(({ metadata }) => metadata.name),
  );
  const copies = [
    ...generated.filter(({ metadata }) => repeated.has(metadata.name)),
    ...owned.filter(({ metadata }) => metadata.labels?.[COPIED_FROM_LABEL]),
  ];
  const beyond = [
    ...copies.filter(isOutside),
    ...[...entries, ...owned].filter((object) => isInClosedNamespace(object, scope)),
  ];
  return uniqueBy(beyond, identityOf);
}

/** Also removes the revoked roles and bindings from `entries`. */
export async function revokeOutsideScope(
  scope: Remaining,
  { csv, revision }: { csv: Csv; revision: OperatorRevision },
  entries: Map<string, Entry>,
  cluster: Cluster,
): Promise<void> {
  const beyond = permissionsOutside(
    scope,
    [...entries.values()],
    cluster.objects.ownedBy(keyOf(csv.metadata)),
  );
  if (beyond.length === 0) return;
  await disownOrDelete(cluster, ownerOf(csv, revision.spec.origin, cluster), beyond);
  for (const object of beyond) entries.delete(identityOf(object));
}

/** For a CSV that is not being repaired: it is granted nothing new, but still loses the namespaces that have left. */
export async function revokePermissions(
  csv: Csv,
  revision: OperatorRevision,
  cluster: Cluster,
): Promise<OperatorRevision> {
  const remaining = remainingTargets(csv, cluster);
  const inventory = inventoryOf(revision);
  const entries = new Map(inventory.entries);
  await revokeOutsideScope(remaining, { csv, revision }, entries, cluster);
  const { scope: previous } = inventory;
  const scope =
    previous &&
    scopeRecordOf(
      { ...previous, ...remaining, targets: commonTargets(previous.targets, remaining.targets) },
      entries.values(),
      cluster,
      previous,
    );
  return updateRevision(cluster, revision, { inventory: { ...inventory, entries, scope } });
}
