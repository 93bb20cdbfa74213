// An aggregated role such as `view` grows with each operator that anyone installs. An install whose TeamPolicy might not
// allow that growth binds a copy of the role, which follows the original only as far as the policy allows.
import { excess } from '../../check/policy/grants.ts';
import { EVERYTHING, findRole, roleNamedBy, subjectsOf, writtenRulesOf } from '../../check/rbac.ts';
import { holdOn, isCoveredBy } from '../../lifecycle/holds.ts';
import { clusterRoleBindings, isRoleBinding, roleBindings } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import type { Manifest } from '../../meta/object.ts';
import { identityOf } from '../../meta/resource.ts';
import type { Rendered } from '../../render/installation.ts';
import {
  bindingToCopy,
  copyOfAggregate,
  isAggregateCopy,
  markedAsAggregateCopy,
} from '../../render/role-copies.ts';
import type { Cluster } from '../../state/cluster.ts';
import { type Entry, entryOf, unchangedEntry } from '../../state/inventory.ts';
import { revisionOf } from '../../state/revisions.ts';
import type { CheckedRelease } from '../release.ts';

export async function withAggregatesCopied(items: Rendered[], release: CheckedRelease): Promise<Rendered[]> {
  const { cluster, scope, applied = new Map() } = release;
  // The ServiceAccount of a scoped install may write only what the bundle ships.
  if (scope.serviceAccount) return items;
  const install = { namespace: scope.namespace, package: release.package };
  const objects = items.map(({ object }) => object);
  const allowsEverything = (namespace: string | undefined) =>
    cluster.policies.of(scope.namespace).every((policy) => {
      const isTeams = (name: string) => cluster.policies.selects(policy, name);
      return excess(EVERYTHING, namespace, { policy, isTeams, scope, allowances: [] }).length === 0;
    });

  const copies = new Map<string, Rendered>();
  const rebind = async (item: Rendered): Promise<Rendered[]> => {
    const { object: binding } = item;
    const name = isRoleBinding(binding) ? roleNamedBy(binding) : undefined;
    const aggregate = name && !findRole(name, objects) && cluster.existingRoles.aggregate(name);
    if (!aggregate) return [item];
    const copy = copyOfAggregate(aggregate, writtenRulesOf(aggregate), binding, install);
    const copyBinding = markedAsAggregateCopy(
      bindingToCopy(binding, { ...aggregate, kind: copy.kind }, install),
    );
    const isCopied = applied.has(identityOf(copy)) || cluster.objects.find(copy) !== undefined;
    if (!isCopied && allowsEverything(binding.metadata.namespace)) return [item];

    const step = applied.has(identityOf(copyBinding)) ? 'bind' : await stepFor(item, isCopied, release);
    if (step === 'wait') return [item];

    const unnamed = { ...item, fallbackName: undefined };
    const isNew = step === 'replace' && !applied.has(identityOf(copy));
    if (isNew || !copies.has(identityOf(copy)))
      copies.set(identityOf(copy), { ...unnamed, object: copy, grantsNothingNew: isNew });
    // The earlier binding stays until its successor has been applied.
    return step === 'replace'
      ? [item, { ...unnamed, object: copyBinding, grantsNothingNew: true }]
      : [{ ...unnamed, object: copyBinding }];
  };
  const rebound: Rendered[] = [];
  for (const item of items) rebound.push(...(await rebind(item)));
  return [...copies.values(), ...rebound];
}

/** A running operator's own binding is replaced only once it has been adopted, grants all that is wanted, and is under no hold. */
async function stepFor(
  binding: Rendered,
  isCopied: boolean,
  { cluster, csv, overrides, applied = new Map() }: CheckedRelease,
): Promise<'bind' | 'replace' | 'wait'> {
  const isHeld = isCoveredBy(holdOn(csv), binding);
  const entry = unchangedEntry(binding, applied, csv.metadata.uid);
  if (entry) return !isHeld && (await isInEffect(binding.object, entry, cluster)) ? 'replace' : 'wait';
  const isAsFound = revisionOf(csv.metadata, cluster)?.spec.adopted && !isCopied && !overrides.patches;
  return isAsFound && (isHeld || !entryOf(binding, applied)) ? 'wait' : 'bind';
}

async function isInEffect(binding: Manifest, entry: Entry, { client, objects }: Cluster): Promise<boolean> {
  const cached = objects.find(entry);
  if (!cached) return false;
  if (cached.fingerprint === entry.fingerprint) return true;
  const live = await client.get(
    entry.metadata.namespace ? roleBindings : clusterRoleBindings,
    entry.metadata,
  );
  return (
    live !== undefined &&
    sameJson(roleNamedBy(live), roleNamedBy(binding)) &&
    subjectsOf(binding).every((subject) => subjectsOf(live).includes(subject))
  );
}

/** When a policy's limits end, an install keeps its copies until the bindings that replace them have been applied. */
export function outgoingCopies(objects: Rendered[], release: CheckedRelease): Rendered[] {
  const { cluster, applied = new Map() } = release;
  if (objects.every((item) => !isRoleBinding(item.object) || entryOf(item, applied))) return [];
  return [...applied.values()].flatMap(({ purpose, ...entry }: Entry) => {
    const object = cluster.objects.find(entry);
    return object && isAggregateCopy(object) ? [{ purpose, object }] : [];
  });
}
