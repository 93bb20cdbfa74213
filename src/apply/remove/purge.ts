// Deletes an operator's custom resources and CRDs. Each is saved in a backup first, with the data that it owns.
import type { Csv } from '../../api/csv.ts';
import { isGlobal } from '../../api/scope.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import { covers } from '../../check/scope.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { finalizersWith, ORPHAN_FINALIZER } from '../../kube/finalizers.ts';
import { clusterRoles, type Crd, crds, servedVersions } from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import { describe, type Resource } from '../../meta/resource.ts';
import { inParallel } from '../../parallel.ts';
import type { Cluster } from '../../state/cluster.ts';
import { hasObjects, objectsOf, storedPages } from '../../state/stored-objects.ts';
import { listOf } from '../../text/prose.ts';
import { dataKindsOf, dependentData, locate, type Located } from '../backup/dependents.ts';
import { otherUsersOf, ownCrds, type Uninstall } from './crds.ts';

const OBJECTS_NAMED = 5;
/** An object that changes between its backup and its deletion is saved again, but an operator may never stop writing. */
const MOST_ROUNDS = 3;

export interface Lingering {
  count: number;
  names: string[];
  resources: Resource<KubeObject>[];
  /** Some objects are not being deleted yet, since they were created after the last round. */
  hasUndeleted: boolean;
}

interface Scope {
  resources: Resource<KubeObject>[];
  /** `undefined` stands for the whole cluster. */
  namespaces: (string | undefined)[];
}

type SavedVersion = Located & { resourceVersion?: string };

/** Deletes the custom resources in the operator's scope, while it still runs. Gives those that are still there. */
export async function purgeObjects(removal: Uninstall): Promise<Lingering> {
  const { lineage, cluster } = removal;
  const { namespaces, writer } = scopeOf(lineage[0], cluster);
  const served = ownCrds(lineage, cluster).filter((crd) => servedVersions(crd).length > 0);
  const scope = { resources: served.map(objectsOf), namespaces };
  for (let round = 1; ; round++) {
    const lingering = await findLingering(scope, cluster.client);
    if (!lingering.hasUndeleted || round > MOST_ROUNDS) return lingering;
    const saved = await save(scope.resources, objectsIn(scope, cluster.client), removal);
    await inParallel(saved, (object) => deleteSaved(object, round < MOST_ROUNDS, writer));
  }
}

/** Deletes the CRDs that are empty and that nobody else uses. Says why each of the others is kept. */
export async function purgeCrds(removal: Uninstall): Promise<string[]> {
  const { lineage, cluster } = removal;
  const { client } = cluster;
  const kept: string[] = [];
  const unused: Crd[] = [];
  for (const crd of ownCrds(lineage, cluster)) {
    const { name } = crd.metadata;
    const users = otherUsersOf(name, lineage, cluster);
    if (users.length > 0) kept.push(`CRD ${name} is kept for ${listOf(users)}.`);
    else if (await hasObjects(crd, client))
      kept.push(`CRD ${name} is kept, since it has objects outside the operator's scope.`);
    else unused.push(crd);
  }
  // The cache has the CRDs without their schemas, so they are read again for the backup.
  async function* whole(): AsyncGenerator<[Resource<KubeObject>, KubeObject]> {
    for (const { metadata } of unused) {
      const crd = await client.get(crds, metadata);
      if (crd) yield [crds, crd];
    }
  }
  if (unused.length > 0) await save([crds], whole(), removal);
  for (const crd of unused) {
    const { name } = crd.metadata;
    // Saving takes a while, and deleting the CRD would delete an object that was created meanwhile.
    if (await hasObjects(crd, client)) kept.push(`CRD ${name} is kept, since it has a new object.`);
    else await deleteCrd(crd, cluster);
  }
  return kept;
}

/** The API server ignores the propagation policy for a CRD, so the finalizer that orphans its dependents is set by hand. */
async function deleteCrd(crd: Crd, { client, objects }: Cluster): Promise<void> {
  const { name, uid, resourceVersion, deletionTimestamp } = crd.metadata;
  if (deletionTimestamp) return;
  const userRoles = objects
    .list(clusterRoles)
    .filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
  const metadata = { resourceVersion, finalizers: finalizersWith(crd, ORPHAN_FINALIZER) };
  await client.patch(crds, { name }, { metadata }, { metadataOnly: true });
  for (const role of userRoles) await client.delete(clusterRoles, role.metadata, { uid: role.metadata.uid });
  await client.delete(crds, { name }, { uid });
}

function scopeOf(csv: Csv, cluster: Cluster): Pick<Scope, 'namespaces'> & { writer: KubeClient } {
  const { client } = cluster;
  const { namespace } = csv.metadata;
  const accepted = acceptedTargets(csv) ?? [];
  // The OperatorGroup may be gone: `kubectl delete -f` on a file of manifests deletes it before the Subscription.
  const scope = cluster.groups.inNamespace(namespace).length > 0 ? cluster.scopeOf(namespace) : undefined;
  const { serviceAccount } = scope ?? {};
  const targets = cluster.policies.ownTargets(scope ?? { namespace, targets: accepted });
  // The group may have been widened to namespaces that the operator was never accepted for.
  const both = isGlobal(targets) ? accepted : targets.filter((name) => covers(accepted, [name]));
  return {
    namespaces: isGlobal(both) ? [undefined] : both,
    writer: serviceAccount
      ? client.as({ user: `system:serviceaccount:${namespace}:${serviceAccount}` })
      : client,
  };
}

async function* objectsIn(
  { resources, namespaces }: Scope,
  client: KubeClient,
  metadataOnly = false,
): AsyncGenerator<[Resource<KubeObject>, KubeObject]> {
  for (const resource of resources) {
    for (const namespace of namespaces.filter((name) => resource.namespaced || name === undefined)) {
      for await (const page of storedPages(client, resource, { namespace, metadataOnly }))
        for (const object of page) yield [resource, object];
    }
  }
}

async function findLingering(scope: Scope, client: KubeClient): Promise<Lingering> {
  const lingering: Lingering = { count: 0, names: [], resources: [], hasUndeleted: false };
  for await (const [resource, object] of objectsIn(scope, client, true)) {
    if (++lingering.count <= OBJECTS_NAMED) lingering.names.push(describe(object));
    if (!lingering.resources.includes(resource)) lingering.resources.push(resource);
    lingering.hasUndeleted ||= !object.metadata.deletionTimestamp;
  }
  return lingering;
}

/** Saves the objects that are not being deleted already, and then what they own. Gives the former, which may then be deleted. */
async function save(
  own: Resource<KubeObject>[],
  objects: AsyncIterable<[Resource<KubeObject>, KubeObject]>,
  { subscription, backups, cluster }: Uninstall,
): Promise<SavedVersion[]> {
  const dataKinds = await dataKindsOf(cluster);
  const saved: SavedVersion[] = [];
  async function* withDependents() {
    for await (const [resource, object] of objects) {
      const { deletionTimestamp, resourceVersion } = object.metadata;
      if (deletionTimestamp) continue;
      saved.push({ ...locate(resource, object), resourceVersion });
      yield object;
    }
    yield* dependentData(saved, dataKinds, cluster);
  }
  const { namespace, uid = '' } = subscription.metadata;
  const operator = { namespace, name: subscription.spec.name };
  await backups.save(
    { cause: 'Purge', operator, key: uid, resources: [...own, ...dataKinds], consented: true },
    withDependents(),
  );
  return saved;
}

async function deleteSaved(
  object: SavedVersion,
  mustBeUnchanged: boolean,
  writer: KubeClient,
): Promise<void> {
  const { resource, uid, resourceVersion } = object;
  await writer
    .delete(resource, object, mustBeUnchanged ? { uid, resourceVersion } : { uid })
    .catch(ignoring(409));
}
