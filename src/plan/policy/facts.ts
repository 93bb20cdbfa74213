// Gathers from the cluster all that the pure checks of a policy will ask about an install.
import type { Csv } from '../../api/csv.ts';
import { isManaged } from '../../api/labels.ts';
import type { Origin } from '../../api/operator-revision.ts';
import { placed } from '../../apply/applier.ts';
import { withLiveNames } from '../../apply/ownership/live-names.ts';
import { isThereFor } from '../../apply/steps.ts';
import type { PolicyFacts } from '../../check/policy/facts.ts';
import { ENFORCE_LABEL, hostUsesOf } from '../../check/policy/hosts.ts';
import { EVERYTHING, findRole, type RoleName, writtenRulesOf } from '../../check/rbac.ts';
import { publishedObjects } from '../../install/policy/published.ts';
import { apiServices, clusterRoles, type Crd, isRole, roles } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import { keyOf, type KubeObject, type Manifest, parseKey } from '../../meta/object.ts';
import type { Resource } from '../../meta/resource.ts';
import { textAt } from '../../meta/strings.ts';
import type { Installation, Rendered } from '../../render/installation.ts';
import { render } from '../../render/render.ts';
import { isCopy } from '../../render/role-copies.ts';
import type { Cluster } from '../../state/cluster.ts';
import type { Entry } from '../../state/inventory.ts';
import { predecessorsOf } from '../../state/lineage.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { accountUsesOf } from './account-uses.ts';
import { withAggregatesCopied } from './bound-aggregates.ts';
import { interceptedBy } from './intercepted.ts';

export interface Candidate {
  installation: Installation;
  objects: Rendered[];
  origin?: Origin;
  /** The CRDs that are about to be installed with it. */
  expected?: Crd[];
  /** What it has been given so far. Absent for an operator that has not been let in, which must be within every limit. */
  applied?: ReadonlyMap<string, Entry>;
}

export type Facts = Omit<PolicyFacts, 'policy' | 'isTeams'> & { patchedShared: Manifest[] };

export async function gatherFacts(candidate: Candidate, cluster: Cluster) {
  const { installation, origin, expected = [] } = candidate;
  const { apis, existingRoles } = cluster;
  const { scope, bundle, overrides } = installation;
  await existingRoles.ready();
  const items = await withAggregatesCopied(candidate.objects, candidate, cluster);

  const isCurated =
    origin !== undefined && !cluster.policies.areTeams(origin.catalog.namespace, scope.namespace);
  const crds = bundle?.crds ?? [];
  const intercepted = await interceptedBy(items, [...crds, ...expected], scope, apis);

  const resources = new Map<KubeObject, Resource<KubeObject> | undefined>();
  const itemOf = new Map<Manifest, Rendered>();
  for (const wanted of items) {
    const resource = await apis.resourceFor(wanted.object.apiVersion, wanted.object.kind);
    const item = resource ? intercepted.confined(wanted) : { ...wanted, isUnserved: !isCurated };
    const { object } = resource ? placed(item, resource, scope.namespace) : item;
    resources.set(object, resource);
    itemOf.set(object, item);
  }
  const objects = [...itemOf.keys()];

  const rendered = overrides.patches
    ? render({ ...installation, overrides: { config: overrides.config } }).objects
    : undefined;
  const unpatched = rendered
    ? [
        ...rendered,
        ...(await withAggregatesCopied(withLiveNames(rendered, installation, cluster), candidate, cluster)),
      ]
    : items;
  const isShipped = (object: Manifest) => itemOf.get(object)?.purpose === 'shipped';
  const isWritten = (object: Manifest) => itemOf.get(object)?.sharing !== 'join';
  const isUnpatched = (object: Manifest) =>
    !overrides.patches ||
    unpatched.some((item) => sameJson(intercepted.confined(item).object, itemOf.get(object)?.object));
  const isShaped = !isCurated || Boolean(overrides.config ?? overrides.patches);
  const published = isCurated && isShaped ? publishedObjects(installation, itemOf) : [];
  const facts: Facts = {
    scope,
    objects,
    crds,
    isCurated,
    isAsShipped: (role) => isCurated && isShipped(role),
    isForUsers: (role) => itemOf.get(role)?.purpose === 'userRole' || (isShipped(role) && isUnpatched(role)),
    isAsPublished: (object) => isCurated && isUnpatched(object),
    isThereFor: (role, binding) =>
      isCurated || isThereFor(itemOf.get(role) as Rendered, itemOf.get(binding) as Rendered),
    isWritten,
    copyOf(role) {
      const { copyName } = itemOf.get(role) ?? {};
      return copyName ? findRole({ ...role.metadata, kind: role.kind, name: copyName }, objects) : undefined;
    },
    patchedShared: objects.filter(
      (object) =>
        isShipped(object) && isWritten(object) && !object.metadata.namespace && !isUnpatched(object),
    ),
    allowances: unpatched.flatMap(({ object, isAllowance }) =>
      isAllowance && isRole(object) ? writtenRulesOf(object) : [],
    ),
    resourceOf: (object) => resources.get(object),
    isNamespaced: intercepted.isNamespaced,
    aggregatedGroups: isCurated ? [] : await aggregatedGroups(crds, cluster),
    existingRole: (name) =>
      foreignRole(name, findRole(name, objects.filter(isWritten)), installation.csv, cluster),
    accountUses: isShaped ? await accountUsesOf(candidate, { itemOf, published }, cluster) : [],
    hostUses: isShaped ? hostUsesOf(objects, published) : [],
    podSecurityOf: (name) => cluster.namespaces.get({ name })?.metadata.labels?.[ENFORCE_LABEL],
    aggregating: existingRoles.aggregating(),
  };
  return { facts, itemOf, warnings: intercepted.warnings };
}

/** The live content of a role counts unless this install alone decides it, which includes dropping it. */
function foreignRole(name: RoleName, own: Manifest | undefined, csv: Csv, cluster: Cluster) {
  const live = cluster.objects.get(name.kind === clusterRoles.kind ? clusterRoles : roles, name);
  const line = [csv, ...predecessorsOf(csv, cluster)].map(({ metadata }) => keyOf(metadata));
  const isThisOne = (owner: string) =>
    own ? parseKey(owner).namespace === csv.metadata.namespace : line.includes(owner);
  const owners = live ? ownersOf(live) : [];
  if (owners.length > 0 && owners.every(isThisOne)) return undefined;

  const existing = cluster.existingRoles.get(name);
  // Steward's own deletions show at once only in the cache of managed objects.
  if (!existing || (isManaged(existing) && !live)) return undefined;
  // Another install's copy of a role follows that install's upgrades, so it may come to hold anything.
  return isCopy(existing) ? { ...existing, rules: EVERYTHING } : existing;
}

async function aggregatedGroups(crds: Crd[], { apis, client }: Cluster): Promise<string[]> {
  if (crds.every(({ metadata }) => apis.listed(metadata.name))) return [];
  return (await client.list(apiServices)).flatMap((api) =>
    textAt(api, 'spec', 'service', 'name') ? (textAt(api, 'spec', 'group') ?? []) : [],
  );
}
