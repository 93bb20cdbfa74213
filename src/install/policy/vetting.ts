// Holds an install to the TeamPolicies of its namespace, before it is begun and whenever it is repaired.
import type { Warning } from '../../api/csv-status.ts';
import { GOVERNED_ANNOTATION } from '../../api/labels.ts';
import { Refusal } from '../../api/refusal.ts';
import { teamPolicies, type TeamPolicy } from '../../api/team-policy.ts';
import { versionOfCsv } from '../../catalog/csv-properties.ts';
import { amendmentFor, type Breach, describeBreaches } from '../../check/policy/breach.ts';
import { limitOn, scopeBreaches } from '../../check/policy/choice.ts';
import { objectBreaches } from '../../check/policy/objects.ts';
import { isRole } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { describe, identityOf, typeOf } from '../../meta/resource.ts';
import type { Rendered } from '../../render/installation.ts';
import type { Cluster } from '../cluster.ts';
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
  const { namespace } = candidate.installation.scope;
  const policies = policiesFor(candidate, cluster);
  if (policies.length === 0) return { allowed: objects, withheld: [], warnings: [] };

  const { judging, itemOf, warnings } = await examine(candidate, cluster);
  const isApplied = (object: Manifest) =>
    [object.metadata.name, itemOf.get(object)?.fallbackName ?? ''].some((name) =>
      applied?.has(identityOf({ ...object, metadata: { ...object.metadata, name } })),
    );
  const canBeLeftOut = ({ objects: concerned, isIdle }: Breach) =>
    concerned.length > 0 &&
    concerned.every((object) => !isApplied(object) && (isIdle ?? itemOf.get(object)?.isOptional));

  const findings = policies.map((policy) => ({
    policy: policy.metadata.name,
    breaches: breachesOf(policy, candidate, judging, cluster),
  }));
  const standing = findings
    .map(({ policy, breaches }) => ({ policy, breaches: breaches.filter((breach) => !canBeLeftOut(breach)) }))
    .filter(({ breaches }) => breaches.length > 0);
  const message = standing
    .map(({ policy, breaches }) => (policy ? describeBreaches(policy, breaches) : lapsed(namespace)))
    .join(' ');
  const withheld = new Set(standing.flatMap(({ breaches }) => breaches.flatMap((breach) => breach.objects)));
  if (message && (!applied || ![...withheld].every(isApplied))) {
    const remedy = standing.map(({ policy, breaches }) => policy && amendmentFor(policy, breaches)).join('');
    throw new Refusal('PolicyViolation', message, { remedy });
  }

  const all = findings.flatMap(({ breaches }) => breaches);
  const barred = new Set(all.flatMap((breach) => breach.objects.map((object) => itemOf.get(object))));
  const idle = new Set(
    all.filter((breach) => breach.isIdle && canBeLeftOut(breach)).flatMap((breach) => breach.objects),
  );
  return {
    allowed: [...itemOf.values()].filter((item) => !barred.has(item)),
    withheld: [...withheld].flatMap((object) => itemOf.get(object) ?? []),
    warnings: [
      ...(message ? [{ reason: 'PolicyViolation', message } as const] : []),
      ...[...idle].map(leftOut),
      ...warnings,
    ],
  };
}

/** What a team wrote itself, and was refused, must not come true when its policy is taken away. */
function policiesFor(
  { installation: { scope, overrides }, origin }: Candidate,
  { policies }: Cluster,
): TeamPolicy[] {
  const { namespace } = scope;
  const isTeamsOwn = overrides.patches !== undefined || origin?.catalog.namespace === namespace;
  const allowsNothing = { ...typeOf(teamPolicies), metadata: { name: '' }, spec: { namespaceSelector: {} } };
  return !policies.govern(namespace) && policies.wasGoverned(namespace) && isTeamsOwn
    ? [allowsNothing]
    : policies.of(namespace);
}

function leftOut(object: Manifest): Warning {
  const cause = isRole(object)
    ? 'Nothing binds it, and it holds more than the TeamPolicy allows'
    : 'The role that it binds does not exist yet';
  return { reason: 'LeftOutByPolicy', message: `${describe(object)} is left out. ${cause}.` };
}

function lapsed(namespace: string): string {
  return (
    `No TeamPolicy selects namespace ${namespace} any more, so its patches and its own catalogs grant nothing new. ` +
    `An admin who has reviewed them can lift all limits with: kubectl annotate namespace ${namespace} ${GOVERNED_ANNOTATION}-`
  );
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
