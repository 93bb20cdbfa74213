// Permissions as people read them. The console's page runs it too.
import { groupBy } from '../resolve/maps.ts';
import type { Permission } from './model.ts';

const USUAL_VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];

/** In place of cluster-wide permissions, for a package that has none and yet needs cluster-wide rights. */
export const ONLY_EVERYWHERE = 'It can only watch all namespaces, so those below hold in all of them.';

/** Those with the same verbs and risks share a row, since generated roles often spend a rule on each resource. */
export function rowsIn(scope: Permission['scope'], permissions: Permission[]): Permission[] {
  const held = permissions
    .filter((permission) => permission.scope === scope)
    .map((permission) => ({ ...permission, verbs: inUsualOrder(permission.verbs) }));
  return groupBy(held, ({ verbs, risks }) => `${verbs.join()} ${risks.join()}`).map((same) => ({
    ...same[0],
    resources: [...new Set(same.flatMap(({ resources }) => resources))].sort(),
  }));
}

function inUsualOrder(verbs: string[]): string[] {
  const others = verbs.filter((verb) => !USUAL_VERBS.includes(verb)).sort();
  return [...USUAL_VERBS.filter((verb) => verbs.includes(verb)), ...new Set(others)];
}
