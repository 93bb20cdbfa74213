// How the front ends word what the manager wrote. The console's page runs it too, so it imports nothing of Node's.
import type { Change, RiskyPermission } from '../api/install-plan.ts';
import type { Objection } from './model.ts';

/** The manager's messages end in a kubectl command, where a front end has a shorter way. */
const KUBECTL_ADVICE = / (To try this one again|To see all that is missing): kubectl .*$/s;
/** A condition has room only for an excerpt, in JSON. */
const RIGHTS_EXCERPT = / The platform team can allow it by adding spec\..*?(\]| more rules)\.(?= |$)/gs;

export const UNKNOWN_CHANGES = 'The plans of its upgrades are no longer kept, so what changes is not known.';

/** For showing beside the missing rights, which it does not repeat. */
export function causeOf({ message, missingRights }: Omit<Objection, 'reason'>): string {
  const cause = message.replace(KUBECTL_ADVICE, '');
  return missingRights ? cause.replace(RIGHTS_EXCERPT, '') : cause;
}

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
