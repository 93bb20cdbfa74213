// Permissions as people read them. This module also runs in the console's page.
import { groupBy } from '../collections.ts';
import type { Permission } from './model.ts';

const USUAL_VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];

/** Shown for a package that declares no cluster-wide permissions, but gets them by watching all namespaces. */
export const ONLY_EVERYWHERE = 'It can only watch all namespaces, so those below apply in all of them.';

/** Permissions with the same verbs and risks share a row, since generated roles often spend a rule on each resource. */
export function rowsIn(scope: Permission['scope'], permissions: Permission[]): Permission[] {
  const inScope = permissions
    .filter((permission) => permission.scope === scope)
    .map((permission) => ({ ...permission, verbs: inUsualOrder(permission.verbs) }));
  return groupBy(inScope, ({ verbs, risks }) => `${verbs.join()} ${risks.join()}`).map((same) => ({
    ...same[0],
    resources: [...new Set(same.flatMap(({ resources }) => resources))].sort(),
  }));
}

function inUsualOrder(verbs: string[]): string[] {
  const others = verbs.filter((verb) => !USUAL_VERBS.includes(verb)).sort();
  return [...USUAL_VERBS.filter((verb) => verbs.includes(verb)), ...new Set(others)];
}
