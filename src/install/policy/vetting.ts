// Holds an install to the TeamPolicies of its namespace, before it is begun and whenever it is repaired.
import type { Warning } from '../../api/csv-status.ts';
import { Refusal } from '../../api/refusal.ts';
import type { TeamPolicy } from '../../api/team-policy.ts';
import { versionOfCsv } from '../../catalog/csv-properties.ts';
import { amendmentFor, type Breach, describeBreaches } from '../../check/policy/breach.ts';
import { limitOn, scopeBreaches } from '../../check/policy/choice.ts';
import { describeLapse, isLapsed } from '../../check/policy/lapse.ts';
import { objectBreaches } from '../../check/policy/objects.ts';
import { isRole } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { describe } from '../../meta/resource.ts';
import type { Rendered } from '../../render/installation.ts';
import type { Cluster } from '../cluster.ts';
import { entryOf, inventoryOf, unchangedEntry } from '../inventory.ts';
import { revisionOf } from '../revisions.ts';
import { Steps } from '../steps.ts';
import { outgoingCopies } from './bound-aggregates.ts';
import { type Candidate, examine, type Examined } from './examination.ts';

export interface Vetted {
  /** The objects that may be written. */
  allowed: Rendered[];
  /** Those that are beyond a policy but were applied before. They are neither repaired nor removed. */
  withheld: Rendered[];
  warnings: Warning[];
}

/** Throws a Refusal if the install would gain something that a policy does not allow. */
export async function vet(candidate: Candidate, cluster: Cluster): Promise<Vetted> {
  const { objects, applied } = candidate;
  const { csv, scope } = candidate.installation;
  const policies = cluster.policies.of(scope.namespace);
  if (policies.length === 0)
    return { allowed: objects, withheld: outgoingCopies(candidate, cluster), warnings: [] };

  const { judging, itemOf, warnings } = await examine(candidate, cluster);
  const placedItem = (object: Manifest) => ({ ...(itemOf.get(object) as Rendered), object });
  const isApplied = (object: Manifest) => applied && entryOf(placedItem(object), applied);
  const wasAllowed = (object: Manifest) => {
    const entry = applied && unchangedEntry(placedItem(object), applied, csv.metadata.uid);
    return entry && !entry.isWithheld;
  };
  // Under a lapsed policy, putting back what the policy had allowed gains nothing.
  const isRepair = (policy: TeamPolicy, { objects: concerned }: Breach) =>
    isLapsed(policy) && concerned.length > 0 && concerned.every(wasAllowed);
  // The hooks of another occasion, and those that have run, are not going to be written.
  const steps = applied && inventoryOf(revisionOf(csv.metadata, cluster)).steps;
  const due = new Set(steps ? new Steps([...itemOf.values()], steps).objects : itemOf.values());
  const isJudged = (object: Manifest) =>
    due.has(itemOf.get(object) as Rendered) && !itemOf.get(object)?.grantsNothingNew;
  const canBeLeftOut = ({ objects: concerned, isIdle }: Breach) =>
    concerned.length > 0 &&
    concerned.every((object) => !isApplied(object) && (isIdle ?? itemOf.get(object)?.isOptional));

  const findings = policies.map((policy) => ({
    policy,
    breaches: breachesOf(policy, candidate, judging, cluster)
      .filter((breach) => breach.objects.length === 0 || breach.objects.some(isJudged))
      .map((breach) => ({ ...breach, objects: breach.objects.filter(isJudged) }))
      .filter((breach) => !isRepair(policy, breach)),
  }));
  const standing = findings
    .map(({ policy, breaches }) => ({ policy, breaches: breaches.filter((breach) => !canBeLeftOut(breach)) }))
    .filter(({ breaches }) => breaches.length > 0);
  const message = standing
    .map(({ policy, breaches }) =>
      isLapsed(policy)
        ? describeLapse(policy, policies.length === 1)
        : describeBreaches(policy.metadata.name, breaches),
    )
    .join(' ');
  const withheld = new Set(standing.flatMap(({ breaches }) => breaches.flatMap((breach) => breach.objects)));
  if (message && (!applied || ![...withheld].every(isApplied))) {
    const remedy = standing
      .map(({ policy, breaches }) => (isLapsed(policy) ? '' : amendmentFor(policy.metadata.name, breaches)))
      .join('');
    throw new Refusal('PolicyViolation', message, { remedy });
  }

  const all = findings.flatMap(({ breaches }) => breaches);
  const barred = new Set(all.flatMap((breach) => breach.objects.map((object) => itemOf.get(object))));
  const idle = new Set(
    all.filter((breach) => breach.isIdle && canBeLeftOut(breach)).flatMap((breach) => breach.objects),
  );
  return {
    allowed: [...itemOf.values()].filter((item) => due.has(item) && !barred.has(item)),
    withheld: [...withheld].flatMap((object) => itemOf.get(object) ?? []),
    warnings: [
      ...(message ? [{ reason: 'PolicyViolation', message } as const] : []),
      ...[...idle].map(leftOut),
      ...warnings,
    ],
  };
}

function leftOut(object: Manifest): Warning {
  const cause = isRole(object)
    ? 'Nothing binds it, and it holds more than the TeamPolicy allows'
    : 'The role that it binds does not exist yet';
  return { reason: 'LeftOutByPolicy', message: `${describe(object)} is left out. ${cause}.` };
}

function breachesOf(
  policy: TeamPolicy,
  { installation, origin }: Candidate,
  judging: Examined,
  cluster: Cluster,
): Breach[] {
  const { csv, scope } = installation;
  const isTeams = (namespace: string) => cluster.policies.selects(policy, namespace);
  const limit = limitOn({ ...origin, version: versionOfCsv(csv) }, policy);
  return [
    ...(limit ? [{ objects: [], needs: `The policy ${limit}.` }] : []),
    ...scopeBreaches(scope.targets, policy, isTeams),
    ...judging.patchedShared.map((object) => ({
      objects: [object],
      needs: `spec.patches may drop ${describe(object)} but not change it, since other installs may share it.`,
    })),
    ...objectBreaches({ ...judging, policy, isTeams }),
  ];
}
