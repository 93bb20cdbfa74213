// Two operators must never provide one API in one namespace.
import { Blocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import { PROVIDED_APIS_ANNOTATION, TARGETS_ANNOTATION } from '../api/labels.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import { isGlobal, type Scope } from '../api/scope.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { formatApi } from '../catalog/properties.ts';
import { keyOf } from '../meta/object.ts';
import { listOf } from '../text/prose.ts';

/** The targets that an installed operator was last accepted for. */
export function acceptedTargets({ metadata }: Csv): string[] | undefined {
  return metadata.annotations?.[TARGETS_ANNOTATION]?.split(',');
}

export function ownedKinds(csv: Csv): string[] {
  return [...new Set(describedApis(csv, 'owned').map(({ kind, group }) => `${kind}.${group}`))];
}

/** Blocks the new operator, so that one that already runs is never harmed. */
export function checkOverlap(csv: Csv, scope: Scope, installed: Csv[]): void {
  const kinds = ownedKinds(csv);
  for (const other of installed) {
    const { namespace } = other.metadata;
    const shared = ownedKinds(other).filter((kind) => kinds.includes(kind));
    if (shared.length === 0 || !intersects(scope, [namespace, ...(acceptedTargets(other) ?? [])])) continue;
    const clash = `${csv.metadata.name} provides ${listOf(shared.sort(), { limit: 3 })}, as ${keyOf(other.metadata)} does`;
    throw namespace === scope.namespace
      ? new Blocker('OwnerConflict', `${clash}. Remove one of the two.`)
      : new Blocker(
          'InterOperatorGroupOwnerConflict',
          `${clash}, and their scopes overlap. Use that operator, or narrow one of the two OperatorGroups.`,
        );
  }
}

/** A static group reserves its APIs for its scope, and provides no others. */
export function checkStaticGroups(csv: Csv, scope: Scope, groups: OperatorGroup[]): void {
  const apis = describedApis(csv, 'owned').map(formatApi);
  for (const { metadata, status } of groups.filter(({ spec }) => spec?.staticProvidedAPIs)) {
    const reserved = (metadata.annotations?.[PROVIDED_APIS_ANNOTATION] ?? '')
      .split(',')
      .map((api) => api.trim());
    const isOwn = metadata.namespace === scope.namespace;
    const offending = listOf(apis.filter((api) => reserved.includes(api) !== isOwn));
    if (!offending || !intersects(scope, [metadata.namespace, ...(status?.namespaces ?? [])])) continue;
    const group = `static OperatorGroup ${keyOf(metadata)}`;
    throw isOwn
      ? new Blocker(
          'CannotModifyStaticOperatorGroupProvidedAPIs',
          `The ${group} does not list ${offending}. Add it to the group's ${PROVIDED_APIS_ANNOTATION} annotation.`,
        )
      : new Blocker(
          'InterOperatorGroupOwnerConflict',
          `The ${group} reserves ${offending} in a scope that overlaps this one. Narrow one of the two groups.`,
        );
  }
}

function intersects({ namespace, targets }: Scope, others: string[]): boolean {
  return (
    isGlobal(targets) || isGlobal(others) || [namespace, ...targets].some((name) => others.includes(name))
  );
}
