// Gathers from the cluster all that the pure checks of a policy will ask about an install.
import type { Origin } from '../../api/operator-revision.ts';
import type { Judging } from '../../check/policy/judging.ts';
import { interceptionsOf } from '../../check/policy/webhooks.ts';
import { findRole, isRole, listAt, type RoleName, writtenRulesOf } from '../../check/rbac.ts';
import { type Crd, isWebhookConfiguration } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import { type KubeObject, type Manifest, parseKey } from '../../meta/object.ts';
import { groupKindOf, type Resource } from '../../meta/resource.ts';
import type { Installation, Rendered } from '../../render/installation.ts';
import { render } from '../../render/render.ts';
import { placed } from '../applier.ts';
import type { Cluster } from '../cluster.ts';
import type { Entry } from '../inventory.ts';
import { ownersOf } from '../marks.ts';

export interface Candidate {
  installation: Installation;
  objects: Rendered[];
  origin?: Origin;
  /** The CRDs that are about to be installed with it. */
  expected?: Crd[];
  /** What it has been given so far. Absent for an operator that has not been let in, which must be within every limit. */
  applied?: ReadonlyMap<string, Entry>;
}

export type Examined = Omit<Judging, 'policy' | 'isTeams'> & { patchedShared: Manifest[] };

export async function examine(
  { installation, objects: items, origin, expected = [] }: Candidate,
  cluster: Cluster,
) {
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
  const namespaced = await namespacedAmong(objects, expected, cluster);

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

/** Of the resources that these objects' webhooks intercept, as `plural.group`. */
async function namespacedAmong(
  objects: Manifest[],
  expected: Crd[],
  { apis }: Cluster,
): Promise<Set<string>> {
  const coming = expected.filter(
    ({ metadata, spec }) => spec.scope === 'Namespaced' && !apis.listed(metadata.name),
  );
  const namespaced = new Set(coming.map(({ metadata }) => metadata.name));
  const webhooks = objects.filter(isWebhookConfiguration).flatMap((object) => listAt(object, 'webhooks'));
  for (const { group, plural, versions } of webhooks.flatMap(interceptionsOf)) {
    if (await apis.isNamespaced(group, plural, versions)) namespaced.add(`${plural}.${group}`);
  }
  return namespaced;
}
