// The wording that the command line and the console share. The console's page runs it too, so it imports nothing of Node's.
import type { Change, RiskyPermission } from '../api/install-plan.ts';

export const UNKNOWN_CHANGES = 'The plans of its upgrades are no longer kept, so what changes is not known.';

/** The permissions that a change brings, the risky ones first. The others have an empty list of risks. */
export function gainsOf({ permissionsGained = [], risksGained = [] }: Change): RiskyPermission[] {
  const risky = new Set(risksGained.map(({ permission }) => permission));
  const others = permissionsGained.filter((permission) => !risky.has(permission));
  return [...risksGained, ...others.map((permission) => ({ permission, risks: [] }))];
}

/** Whether a list that is absent means that nothing of its kind changes from an earlier version. */
export function isFullComparison({ from, notes = [] }: Change): boolean {
  return from !== undefined && !notes.includes(UNKNOWN_CHANGES);
}

/** What every uninstall does with the objects that the operator made for itself, which no preview can list. */
export const CALLERS_GO = 'any webhook configuration or APIService that calls only it';
export const CREATED_STAYS = 'whatever else it created, such as Secrets and volume claims';
