// What is done about an operator's data just before its CSV is deleted.
import type { Csv } from '../api/csv.ts';
import { asRefusal } from '../api/refusal.ts';
import { isGlobal } from '../api/scope.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { convertsByWebhook, storageVersion, storedVersions } from '../check/crd/versions.ts';
import { acceptedTargets } from '../check/overlap.ts';
import { type Crd, crds } from '../meta/builtin.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import { identityOf, type Resource } from '../meta/resource.ts';
import { listOf } from '../text/prose.ts';
import type { Cluster } from './cluster.ts';
import { deleteObjects, disownObjects, hasObjects, objectsOf } from './custom-resources.ts';
import { inventoryOf } from './inventory.ts';
import { isDeleted } from './lineage.ts';
import { migrateStorage } from './migration/migrate.ts';
import { isLasting } from './migration/stored-objects.ts';
import { csvKeyOf, revisionOf } from './revisions.ts';

/** The CSVs of one operator: the current one, and those that it is still taking over from. */
type Line = [Csv, ...Csv[]];

export interface Lingering {
  count: number;
  names: string[];
  resources: Resource<KubeObject>[];
}

/** Deletes the custom resources in the operator's scope, while it still runs. Gives those that finalizers hold. */
export async function purgeObjects(line: Line, cluster: Cluster): Promise<Lingering> {
  const [csv] = line;
  const { client } = cluster;
  const { namespace } = csv.metadata;
  const accepted = acceptedTargets(csv) ?? [];
  // Deleting a file of manifests takes the OperatorGroup first.
  const scope = cluster.groups.inNamespace(namespace).length > 0 ? cluster.scopeOf(namespace) : undefined;
  const { serviceAccount } = scope ?? {};
  const targets = cluster.policies.ownTargets(scope ?? { namespace, targets: accepted });
  // The group may have been widened to namespaces that the operator was never accepted for.
  const inScope = ({ metadata }: KubeObject) =>
    [targets, accepted].every(
      (names) => isGlobal(names) || (metadata.namespace !== undefined && names.includes(metadata.namespace)),
    );
  const writer = serviceAccount
    ? client.as({ user: `system:serviceaccount:${namespace}:${serviceAccount}` })
    : client;

  const lingering: Lingering = { count: 0, names: [], resources: [] };
  for (const crd of ownCrds(line, cluster)) {
    const { count, names } = await deleteObjects(crd, inScope, { reader: client, writer });
    lingering.count += count;
    lingering.names.push(...names);
    if (count > 0) lingering.resources.push(objectsOf(crd));
  }
  return lingering;
}

/** Deletes the CRDs that are empty and that nobody else uses. Says why each of the others is kept. */
export async function purgeCrds(line: Line, cluster: Cluster): Promise<string[]> {
  const kept: string[] = [];
  for (const crd of ownCrds(line, cluster)) {
    const { name, uid } = crd.metadata;
    const users = otherUsersOf(crd, line, cluster);
    if (users.length > 0) kept.push(`CRD ${name} is kept for ${listOf(users)}.`);
    else if (await hasObjects(crd, cluster.client))
      kept.push(`CRD ${name} is kept, since it has objects outside the operator's scope.`);
    else await cluster.client.delete(crds, { name }, { uid });
  }
  return kept;
}

/** Makes the custom resources independent of the operator. Says what could not be done, which stops nothing. */
export async function detachObjects(line: Line, cluster: Cluster): Promise<string[]> {
  for (const csv of line)
    await disownObjects(csv.metadata, [csv, ...cluster.objects.ownedBy(keyOf(csv.metadata))], cluster);
  const warnings: string[] = [];
  for (const crd of ownCrds(line, cluster).filter(({ metadata }) => !metadata.deletionTimestamp)) {
    try {
      if (otherUsersOf(crd, line, cluster).length === 0) await unifyStorage(crd, cluster);
    } catch (error) {
      const { message } = isLasting(error) ? error : asRefusal(error);
      warnings.push(
        `The objects of CRD ${crd.metadata.name} stay in several versions, so it will keep any field unchecked. ${message}`,
      );
    }
  }
  return warnings;
}

/** Once the conversion webhook is gone, an object that is stored in another version would be read wrongly. */
async function unifyStorage(outline: Crd, { client, signal }: Cluster): Promise<void> {
  const to = storageVersion(outline);
  const dropped = storedVersions(outline).filter((version) => version !== to);
  const live = convertsByWebhook(outline) && dropped.length > 0 && (await client.get(crds, outline.metadata));
  if (live) await migrateStorage({ client, signal, live, migration: { to, dropped } });
}

/** Those that its bundle brought and that it answers for. A CSV's own word is not enough, since it can be edited. */
function ownCrds(line: Line, cluster: Cluster): Crd[] {
  const found = line.flatMap((csv) => {
    const { entries } = inventoryOf(revisionOf(csv.metadata, cluster));
    return describedApis(csv, 'owned')
      .flatMap(({ crd: name = '' }) => cluster.objects.get(crds, { name }) ?? [])
      .filter((crd) => entries.has(identityOf(crd)));
  });
  return [...new Set(found)];
}

function otherUsersOf(crd: Crd, line: Line, cluster: Cluster): string[] {
  const users = [
    ...cluster.csvs.byIndex('crd', crd.metadata.name).map(({ metadata }) => keyOf(metadata)),
    ...cluster.revisions
      .byIndex('object', identityOf(crd))
      .map(csvKeyOf)
      .filter((key) => !isDeleted(key, cluster)),
  ];
  return [...new Set(users)].filter((user) => !line.some(({ metadata }) => keyOf(metadata) === user)).sort();
}
