// Holds an install to the TeamPolicies of its namespace, before it is begun and whenever it is repaired.
import type { Warning } from '../api/csv-status.ts';
import type { Csv } from '../api/csv.ts';
import { GOVERNED_ANNOTATION } from '../api/labels.ts';
import type { Origin } from '../api/operator-revision.ts';
import { Refusal } from '../api/refusal.ts';
import { teamPolicies, type TeamPolicy } from '../api/team-policy.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import { amendmentFor, type Breach, describeBreaches } from '../check/policy/breach.ts';
import { limitOn, scopeBreaches } from '../check/policy/choice.ts';
import type { Judging } from '../check/policy/judging.ts';
import { objectBreaches } from '../check/policy/objects.ts';
import { interceptionsOf } from '../check/policy/webhooks.ts';
import { findRole, isRole, listAt, type RoleName, writtenRulesOf } from '../check/rbac.ts';
import { type Crd, isWebhookConfiguration } from '../meta/builtin.ts';
import { sameJson } from '../meta/hash.ts';
import { keyOf, type KubeObject, type Manifest, parseKey } from '../meta/object.ts';
import { describe, groupKindOf, identityOf, type Resource, typeOf } from '../meta/resource.ts';
import type { Installation, Rendered } from '../render/installation.ts';
import { render } from '../render/render.ts';
import { countOf } from '../text/prose.ts';
import { placed } from './applier.ts';
import type { Cluster } from './cluster.ts';
import type { Entry } from './inventory.ts';
import { isCurrent } from './lineage.ts';
import { ownersOf } from './marks.ts';
import { csvKeyOf } from './revisions.ts';

export interface Vetted {
  /** The objects that may be written. */
  allowed: Rendered[];
  /** Those that are beyond a policy but were applied before. They are neither repaired nor removed. */
  withheld: Rendered[];
  warnings: Warning[];
}

export interface Candidate {
  installation: Installation;
  objects: Rendered[];
  origin?: Origin;
  /** The CRDs that are about to be installed with it. */
  expected?: Crd[];
  /** What it has been given so far. Absent for an operator that has not been let in, which must be within every limit. */
  applied?: ReadonlyMap<string, Entry>;
}

/** Throws a Refusal if the install would gain something that a policy does not allow. */
export async function vet(candidate: Candidate, cluster: Cluster): Promise<Vetted> {
  const { objects, applied } = candidate;
  const { namespace } = candidate.installation.scope;
  const policies = policiesFor(candidate, cluster);
  if (policies.length === 0) return { allowed: objects, withheld: [], warnings: [] };

  const { judging, itemOf } = await examine(candidate, cluster);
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
  const binding = findings
    .map(({ policy, breaches }) => ({ policy, breaches: breaches.filter((breach) => !canBeLeftOut(breach)) }))
    .filter(({ breaches }) => breaches.length > 0);
  const message = binding
    .map(({ policy, breaches }) => (policy ? describeBreaches(policy, breaches) : lapsed(namespace)))
    .join(' ');
  const withheld = new Set(binding.flatMap(({ breaches }) => breaches.flatMap((breach) => breach.objects)));
  if (message && (!applied || ![...withheld].every(isApplied))) {
    const remedy = binding.map(({ policy, breaches }) => policy && amendmentFor(policy, breaches)).join('');
    throw new Refusal('PolicyViolation', message, { remedy });
  }

  const all = findings.flatMap(({ breaches }) => breaches);
  const barred = new Set(all.flatMap((breach) => breach.objects.map((object) => itemOf.get(object))));
  const idle = new Set(
    all.filter((breach) => breach.isIdle && canBeLeftOut(breach)).flatMap((breach) => breach.objects),
  );
  return {
    allowed: objects.filter((item) => !barred.has(item)),
    withheld: [...withheld].flatMap((object) => itemOf.get(object) ?? []),
    warnings: [
      ...(message ? [{ reason: 'PolicyViolation', message } as const] : []),
      ...[...idle].map((role): Warning => ({
        reason: 'LeftOutByPolicy',
        message: `${describe(role)} is left out. ${
          isRole(role)
            ? 'Nothing binds it, and it holds more than the TeamPolicy allows.'
            : 'The role that it binds does not exist yet.'
        }`,
      })),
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

function lapsed(namespace: string): string {
  return (
    `No TeamPolicy selects namespace ${namespace} any more, so its patches and its own catalogs grant nothing new. ` +
    `An admin who has reviewed them can lift all limits with: kubectl annotate namespace ${namespace} ${GOVERNED_ANNOTATION}-`
  );
}

/** The operators that count towards a policy's `maxOperators`, those that are about to begin included. */
export function operatorsUnder(policy: TeamPolicy, cluster: Cluster): string[] {
  return cluster.policies
    .namespacesOf(policy)
    .flatMap((namespace) => cluster.revisions.byIndex('namespace', namespace))
    .filter((revision) => {
      const csv = cluster.csvs.get(parseKey(csvKeyOf(revision)));
      return revision.spec.state !== 'Superseded' && (!csv || isCurrent(csv, cluster));
    })
    .map(csvKeyOf);
}

/** An upgrade or a rollback adds no operator, so it goes ahead even where there are too many. */
export function checkCount(arriving: Csv[], leaving: string[], cluster: Cluster): void {
  for (const policy of cluster.policies.of(arriving[0]?.metadata.namespace ?? '')) {
    const { maxOperators = Infinity } = policy.spec;
    const present = operatorsUnder(policy, cluster);
    const after = new Set([
      ...present.filter((key) => !leaving.includes(key)),
      ...arriving.map(({ metadata }) => keyOf(metadata)),
    ]);
    if (after.size <= Math.max(maxOperators, present.length)) continue;
    throw new Refusal(
      'PolicyViolation',
      `TeamPolicy ${policy.metadata.name} allows ${countOf(maxOperators, 'operator')}, dependencies included, and this would ` +
        `make ${after.size}. Remove one, or ask the platform team to raise spec.maxOperators.`,
    );
  }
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

type Examined = Omit<Judging, 'policy' | 'isTeams'> & { patchedShared: Manifest[] };

/** Fetches all that the pure checks will ask. */
async function examine({ installation, objects: items, origin, expected = [] }: Candidate, cluster: Cluster) {
  const { apis, existingRoles } = cluster;
  const { scope, bundle, overrides } = installation;
  await existingRoles.ready();

  const resources = new Map<string, Resource<KubeObject> | undefined>();
  const itemOf = new Map<Manifest, Rendered>();
  for (const item of items) {
    const resource = await apis.resourceFor(item.object.apiVersion, item.object.kind);
    resources.set(groupKindOf(item.object), resource);
    itemOf.set(resource ? placed(item, resource, scope.namespace).object : item.object, item);
  }
  const objects = [...itemOf.keys()];
  const namespaced = new Set(
    expected.flatMap(({ metadata, spec }) =>
      spec.scope === 'Namespaced' && !apis.listed(metadata.name) ? metadata.name : [],
    ),
  );
  for (const { group, plural, versions } of objects
    .filter(isWebhookConfiguration)
    .flatMap((object) => listAt(object, 'webhooks'))
    .flatMap(interceptionsOf)) {
    if (await apis.isNamespaced(group, plural, versions)) namespaced.add(`${plural}.${group}`);
  }

  const unpatched = overrides.patches
    ? render({ ...installation, overrides: { config: overrides.config } }).objects
    : items;
  const isShipped = (object: Manifest) => itemOf.get(object)?.purpose === 'shipped';
  const isUnpatched = (object: Manifest) =>
    unpatched.some(
      (item) => item === itemOf.get(object) || sameJson(item.object, itemOf.get(object)?.object),
    );
  const isCurated =
    origin !== undefined && !cluster.policies.areTeams(origin.catalog.namespace, scope.namespace);
  const judging: Examined = {
    scope,
    objects,
    crds: bundle?.crds ?? [],
    isCurated,
    isAsShipped: (role) => isCurated && isShipped(role),
    isForUsers: (role) => itemOf.get(role)?.purpose === 'userRole' || (isShipped(role) && isUnpatched(role)),
    patchedShared: objects.filter(
      (object) => isShipped(object) && !object.metadata.namespace && !isUnpatched(object),
    ),
    allowances: unpatched.flatMap(({ object, isAllowance }) =>
      isAllowance && isRole(object) ? writtenRulesOf(object) : [],
    ),
    resourceOf: (object) => resources.get(groupKindOf(object)),
    isNamespaced: (group, plural) => namespaced.has(`${plural}.${group}`),
    existingRole: (name) => foreignRole(name, findRole(name, objects), scope.namespace, cluster),
    aggregating: existingRoles.aggregating(),
  };
  return { judging, itemOf };
}

/** The live content of a role counts unless this install alone decides it. */
function foreignRole(
  name: RoleName,
  own: Manifest | undefined,
  home: string,
  { objects, existingRoles }: Cluster,
) {
  const live = own && objects.find(own);
  const isShared = live && ownersOf(live).some((owner) => parseKey(owner).namespace !== home);
  return own && !isShared ? undefined : existingRoles.get(name);
}
