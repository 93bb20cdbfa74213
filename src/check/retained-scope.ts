// What an operator keeps of the scope that it was last accepted for, while its OperatorGroup's new scope is blocked.
import { Blocker, orBlocker } from '../api/blocker.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import { ALL_NAMESPACES, isGlobal } from '../api/scope.ts';
import type { LabelSelector } from '../meta/selector.ts';
import { type Namespaces, targetsOf } from './scope.ts';

const NAME_LABEL = 'kubernetes.io/metadata.name';

/** The group that the operator was accepted under. If that is gone, any of the others may be meant to follow it. */
export function groupsFor(accepted: string | undefined, groups: OperatorGroup[]): OperatorGroup[] {
  const same = groups.filter(({ metadata }) => metadata.name === accepted);
  return same.length > 0 ? same : groups;
}

/** A namespace has left only if the groups clearly leave it out, so a missing group or a broken selector keeps all. */
export function stillTargeted(groups: OperatorGroup[], namespaces: Namespaces): string[] {
  const targets = groups.flatMap((group) => {
    const resolved = orBlocker(() => targetsOf(group, namespaces));
    if (!(resolved instanceof Blocker)) return resolved;
    const listed = group.spec?.targetNamespaces?.flatMap((entry) => entry.split(/\s*,\s*/)) ?? [];
    return listed.length > 0 ? listed : ALL_NAMESPACES;
  });
  return groups.length === 0 || isGlobal(targets) ? [ALL_NAMESPACES] : [...new Set(targets)].sort();
}

export function commonTargets(first: string[], ...others: string[][]): string[] {
  return others.reduce(
    (common, other) =>
      isGlobal(common) ? other : common.filter((name) => isGlobal(other) || other.includes(name)),
    first,
  );
}

export function selectorByName(targets: string[]): LabelSelector | undefined {
  if (isGlobal(targets)) return undefined;
  // Kubernetes rejects `In` with no values, and every namespace has this label.
  const requirement = targets.length > 0 ? { operator: 'In', values: targets } : { operator: 'DoesNotExist' };
  return { matchExpressions: [{ key: NAME_LABEL, ...requirement }] };
}
