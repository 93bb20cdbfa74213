// Keeps one install's release from deciding another's permissions through a role that both ship.
import { findRole, roleNamedBy } from '../../check/rbac.ts';
import { uniqueBy } from '../../collections.ts';
import { clusterRoles, isRole, isRoleBinding } from '../../meta/builtin.ts';
import { keyOf, type KubeObject, type Manifest, parseKey, renamed } from '../../meta/object.ts';
import { identityOf } from '../../meta/resource.ts';
import type { Installation, Rendered } from '../../render/installation.ts';
import {
  bindingToCopy,
  copyName,
  copyOfRole,
  type InstallId,
  isCopy,
  isPartOf,
  labelledAsPart,
  selectorsOf,
} from '../../render/role-copies.ts';
import { entryOf, type Inventory, unchangedEntry } from '../../state/inventory.ts';
import { type Owner, ownersOf } from '../../state/owner-metadata.ts';
import { hasContentOf, isShipped, mayCopy } from './claim.ts';

/** What the decision needs to know of the cluster. */
export interface RoleContext {
  owner: Owner;
  /** What this CSV has applied so far. */
  applied: Inventory['entries'];
  /** The operator was found running, with objects that no inventory lists. */
  isAdopted: boolean;
  /** The install writes as its OperatorGroup's ServiceAccount, which may touch only what the bundle ships. */
  isScoped?: boolean;
  live(object: KubeObject): Manifest | undefined;
  /** The keys of the other installs that own an object or list it in their inventory, and are staying. */
  othersOn(object: KubeObject): string[];
  holderOf(csvKey: string): InstallId;
  ownedBy(csvKey: string): KubeObject[];
}

/**
 * An install whose role differs from the one that others rely on binds a copy of its own, and stays on that copy, so
 * that nothing another install does later touches its bindings. It remains an owner of the original too, since some
 * operators bind a role by name at run time. The original changes only once all its owners want the same.
 */
export function withOwnRoles(items: Rendered[], context: RoleContext): Rendered[] {
  const shipped = items.filter(isShippedRole);
  const aggregates = shipped.map(({ object }) => object).filter((role) => selectorsOf(role).length > 0);
  // An aggregated role has the rules of its parts, so the role and its parts are shared or copied together.
  const family = shipped.filter(
    ({ object }) =>
      aggregates.includes(object) ||
      [object, context.live(object) ?? object].some((role) => isPartOf(aggregates, role)),
  );
  const units = [family, ...shipped.filter((item) => !family.includes(item)).map((item) => [item])];
  const outcomes = new Map(units.flatMap((unit) => decide(unit, aggregates, context)));

  const copied = shipped.filter((item) => outcomes.get(item)?.[0]?.copyName);
  const originals = copied.map(({ object }) => object);
  const named = items.flatMap((item) => {
    const bound = isRoleBinding(item.object) && findRole(roleNamedBy(item.object), originals);
    const role = copied.find(({ object }) => object === bound);
    if (!role) return outcomes.get(item) ?? [item];
    const object = bindingToCopy(item.object, role.object, context.owner);
    const isKept = keepsBinding(item, [role, ...(outcomes.get(role) ?? [])], context);
    return [...(isKept ? [item] : []), { ...item, object, fallbackName: undefined }];
  });
  return context.isScoped ? named : [...named, ...borrowedRoles(named, context)];
}

/** An install that binds another's role without shipping it becomes an owner too, which keeps the rules as they are. */
function borrowedRoles(items: Rendered[], context: RoleContext): Rendered[] {
  const objects = items.map(({ object }) => object);
  const names = objects
    .filter(isRoleBinding)
    .map(roleNamedBy)
    .filter((name) => !findRole(name, objects));
  const borrowed = names.flatMap(({ kind, ...metadata }): Rendered[] => {
    const object = { apiVersion: clusterRoles.apiVersion, kind, metadata };
    const item: Rendered = { purpose: 'shipped', object, sharing: 'join' };
    const live = isRole(object) ? context.live(object) : undefined;
    // An aggregate is meant to grow, and a copy must stay its own install's to change.
    if (!live || !isShipped(live) || live.isAggregated || isCopy(live)) return [];
    const isAlreadyBorrowed = unchangedEntry(item, context.applied, context.owner.uid) !== undefined;
    return isAlreadyBorrowed || context.othersOn(object).length > 0 ? [item] : [];
  });
  return uniqueBy(borrowed, (item) => identityOf(item.object));
}

function isShippedRole({ purpose, object }: Rendered): boolean {
  return purpose === 'shipped' && isRole(object);
}

/** No single write settles who shares an aggregate and its parts, so installs that ship one take turns. */
export function aggregateLocks({ bundle }: Installation): string[] {
  return (bundle?.extended ?? bundle?.others ?? [])
    .filter((object) => selectorsOf(object).length > 0)
    .map(identityOf);
}

/** For each role, what is applied in its place: the original, and then its copy if the install has one. */
function decide(unit: Rendered[], aggregates: Manifest[], context: RoleContext): [Rendered, Rendered[]][] {
  const { owner } = context;
  const labelled = (item: Rendered) =>
    isPartOf(aggregates, item.object) ? { ...item, object: labelledAsPart(item.object, owner) } : item;
  const members = unit.map(labelled);

  const others = [...new Set(members.flatMap(({ object }) => context.othersOn(object)))];
  const agreeing = others.filter((other) =>
    members.every(({ object }) => {
      const wanted = copyOfRole(object, aggregates, context.holderOf(other));
      const live = context.live(wanted);
      return live && ownersOf(live).includes(other) && hasContentOf(live, wanted);
    }),
  );
  const relying = others.filter((other) => !agreeing.includes(other));
  const hasCopy = members.some(({ object }) => {
    const live = context.live(renamed(object, copyName(object.metadata.name, owner)));
    return live && ownersOf(live).some((ownerKey) => parseKey(ownerKey).namespace === owner.namespace);
  });
  const differs = relying.length > 0 && !isAsWanted(members, relying, aggregates, context);
  const isBlocked = differs && !hasCopy && members.some(({ object }) => isAnothersName(object, context));

  return unit.map((source) => {
    const item = labelled(source);
    if (isBlocked) return [source, [item]];
    if (!differs && !hasCopy) return [source, [{ ...item, sharing: agreeing }]];
    const copy = { ...item, object: copyOfRole(item.object, aggregates, owner) };
    const original: Rendered = {
      ...item,
      sharing: differs ? 'join' : agreeing,
      copyName: copy.object.metadata.name,
    };
    return [source, [original, copy]];
  });
}

/** Whether the live roles grant just what this install's would. */
function isAsWanted(
  members: Rendered[],
  owners: string[],
  aggregates: Manifest[],
  context: RoleContext,
): boolean {
  const isSame = (item: Rendered) => {
    const live = context.live(item.object);
    // A role that has been deleted is put back only by an install that had it as it was.
    if (!live) return unchangedEntry(item, context.applied, context.owner.uid) !== undefined;
    return (
      hasContentOf(live, item.object) &&
      aggregates.every((aggregate) => isPartOf([aggregate], live) === isPartOf([aggregate], item.object))
    );
  };
  const own = aggregates.filter((aggregate) =>
    members.some(({ object }) => identityOf(object) === identityOf(aggregate)),
  );
  const identities = members.map(({ object }) => identityOf(object));
  const isExtraPart = (role: KubeObject) => isPartOf(own, role) && !identities.includes(identityOf(role));
  return members.every(isSame) && !owners.some((ownerKey) => context.ownedBy(ownerKey).some(isExtraPart));
}

/** Whether another package has a different role of this name, which the applier refuses to overwrite. */
function isAnothersName(role: Manifest, context: RoleContext): boolean {
  const live = context.live(role);
  return live !== undefined && !hasContentOf(live, role) && !mayCopy(live, context.owner);
}

/**
 * An install that was already bound to another release's role, by release 0.1.0 or by OLM, has not asked to lose
 * anything. It keeps that binding beside the new one until its next upgrade, or until someone deletes the binding.
 */
function keepsBinding(binding: Rendered, formsOfRole: Rendered[], context: RoleContext): boolean {
  const { applied, owner, isAdopted } = context;
  const entry = entryOf(binding, applied);
  const live = context.live(entry ?? binding.object);
  if (!live) return false;
  if (!entry) return isAdopted && ownersOf(live).every((ownerKey) => ownerKey === keyOf(owner));
  const forms = formsOfRole.flatMap((item) => [item, { ...item, sharing: undefined }]);
  const copy = formsOfRole.at(-1);
  return (
    forms.some((item) => unchangedEntry(item, applied, owner.uid)) ||
    (copy !== undefined && applied.has(identityOf(copy.object)))
  );
}
