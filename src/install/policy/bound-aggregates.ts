// An aggregated role such as `view` grows with each operator that anyone installs. An install whose TeamPolicy might not
// allow that binds a copy, which follows the original only for as long as the policy does.
import { EVERYTHING, findRole, roleNamedBy, writtenRulesOf } from '../../check/rbac.ts';
import { uncovered } from '../../check/rules.ts';
import { isRoleBinding } from '../../meta/builtin.ts';
import { identityOf } from '../../meta/resource.ts';
import type { Rendered } from '../../render/installation.ts';
import {
  bindingToCopy,
  copyOfAggregate,
  isAggregateCopy,
  markedAsAggregateCopy,
} from '../../render/role-copies.ts';
import type { Cluster } from '../cluster.ts';
import { type Entry, entryOf, unchangedEntry } from '../inventory.ts';
import { revisionOf } from '../revisions.ts';
import type { Candidate } from './examination.ts';

export function withAggregatesCopied(
  items: Rendered[],
  { installation, applied = new Map() }: Candidate,
  cluster: Cluster,
): Rendered[] {
  const { csv, scope, overrides } = installation;
  // A scoped install's account may write only what the bundle ships.
  if (scope.serviceAccount) return items;
  const holder = { namespace: scope.namespace, package: installation.package };
  const objects = items.map(({ object }) => object);
  const isAdopted = revisionOf(csv.metadata, cluster)?.spec.adopted;
  const allowsEverything = (namespace: string | undefined) =>
    cluster.policies.of(scope.namespace).every((policy) => {
      const { namespaced = [], cluster: everywhere = [] } = policy.spec.permissions ?? {};
      const isTeams = namespace !== undefined && cluster.policies.selects(policy, namespace);
      const rules = namespace ? EVERYTHING.filter(({ resources }) => resources) : EVERYTHING;
      return uncovered(rules, [...everywhere, ...(isTeams ? namespaced : [])]).length === 0;
    });

  const copies = new Map<string, Rendered>();
  const rebound = items.map((item) => {
    const { object: binding } = item;
    const name = isRoleBinding(binding) ? roleNamedBy(binding) : undefined;
    const aggregate = name && !findRole(name, objects) && cluster.existingRoles.aggregate(name);
    if (!aggregate) return item;
    const copy = copyOfAggregate(aggregate, writtenRulesOf(aggregate), binding, holder);
    const isCopied = applied.has(identityOf(copy)) || cluster.objects.find(copy) !== undefined;
    // A running operator keeps its binding until its next upgrade, in which the old one serves until the new version runs.
    const isBound =
      unchangedEntry(item, applied, csv.metadata.uid) !== undefined ||
      (isAdopted && !isCopied && !overrides.patches);
    if (isBound || (!isCopied && allowsEverything(binding.metadata.namespace))) return item;

    const unnamed = { ...item, fallbackName: undefined };
    if (!copies.has(identityOf(copy))) copies.set(identityOf(copy), { ...unnamed, object: copy });
    return {
      ...unnamed,
      object: markedAsAggregateCopy(bindingToCopy(binding, { ...aggregate, kind: copy.kind }, holder)),
    };
  });
  return [...copies.values(), ...rebound];
}

/** Once its limits are lifted, an install keeps its copies until the bindings that take their place have been applied. */
export function outgoingCopies({ objects, applied = new Map() }: Candidate, cluster: Cluster): Rendered[] {
  if (objects.every((item) => !isRoleBinding(item.object) || entryOf(item, applied))) return [];
  return [...applied.values()].flatMap(({ purpose, ...entry }: Entry) => {
    const object = cluster.objects.find(entry);
    return object && isAggregateCopy(object) ? [{ purpose, object }] : [];
  });
}
