// Tells a namespace that has gone to another team from one with a mistyped label, or with a further policy of its own.
import type { TeamPolicy } from '../../api/team-policy.ts';
import type { StringMap } from '../../meta/object.ts';
import { type Governor, labelsOf, UNNAMED } from './lapse.ts';

interface Membership {
  labels: StringMap;
  /** The policies that select the namespace. */
  selecting: TeamPolicy[];
  /** The selecting policies, and the ones that have lapsed there. */
  governors: Governor[];
}

/** Whether `other` belongs to a team that `home` does not, in place of one that `home` is or was last governed by. */
export function isAnotherTeams(other: Membership, home: Membership): boolean {
  const foreign = other.selecting.filter((policy) => !home.selecting.includes(policy));
  if (foreign.length === 0) return false;
  const differingKeys = foreign
    .flatMap((policy) => labelsOf(policy, 'In'))
    .filter((key) => home.labels[key] !== other.labels[key]);
  // A policy for all namespaces, or one with no members, is a baseline rather than a team.
  const haveOneTeam = other.selecting.some(
    (policy) => !foreign.includes(policy) && policy.spec.members?.length && labelsOf(policy, 'In').length > 0,
  );
  return home.governors.some(({ name, labels = [] }) => {
    if (name === UNNAMED || other.selecting.some(({ metadata }) => metadata.name === name)) return false;
    const isReleased = !other.governors.some((governor) => governor.name === name);
    const hasSuccessor = labels.some((key) => differingKeys.includes(key));
    return haveOneTeam ? isReleased && hasSuccessor : isReleased || hasSuccessor;
  });
}
