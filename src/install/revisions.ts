// The OperatorRevision of each installed CSV, and the history of those before it.
import { type OperatorRevision, operatorRevisions, type Origin } from '../api/operator-revision.ts';
import { hashOf, sameJson } from '../meta/hash.ts';
import { keyOf, type ObjectName } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';
import type { Cluster } from './cluster.ts';
import { encodeInventory, type Inventory, inventoryOf, REVISION_FORMAT, sameInventory } from './inventory.ts';
import type { Claimant } from './marks.ts';

/** How many superseded revisions of a package are kept in a namespace. */
export const HISTORY_LIMIT = 3;

type Spec = OperatorRevision['spec'];

export function csvKeyOf({ spec }: OperatorRevision): string {
  return keyOf({ namespace: spec.namespace, name: spec.csv });
}

export function revisionOf(csv: ObjectName, cluster: Cluster): OperatorRevision | undefined {
  return cluster.revisions.byIndex('csv', keyOf(csv))[0];
}

/** Starts the record of an install, in place of an earlier one for the same CSV. */
export async function beginRevision(
  cluster: Cluster,
  claimant: Claimant,
  start: { origin?: Origin; state: Spec['state']; inventory: Inventory },
): Promise<OperatorRevision> {
  const { name, namespace, version, uid } = claimant;
  const sequences = siblings(cluster, namespace, start.origin?.package).map(({ spec }) => spec.sequence);
  const earlier = revisionOf(claimant, cluster);
  const revision: OperatorRevision = {
    ...typeOf(operatorRevisions),
    metadata: {
      name: `${`${namespace}.${name}`.slice(0, 200).replace(/[.-]+$/, '')}-${hashOf(keyOf(claimant), 8)}`,
      resourceVersion: earlier?.metadata.resourceVersion,
    },
    spec: {
      ...start,
      format: REVISION_FORMAT,
      namespace,
      csv: name,
      csvUid: uid,
      version,
      sequence: Math.max(0, ...sequences) + 1,
      inventory: encodeInventory(start.inventory),
    },
  };
  return remember(cluster, await cluster.client[earlier ? 'replace' : 'create'](operatorRevisions, revision));
}

/** Writes only if something has changed. */
export async function updateRevision(
  cluster: Cluster,
  revision: OperatorRevision,
  {
    inventory = inventoryOf(revision),
    ...changes
  }: Partial<Pick<Spec, 'state' | 'csvUid'>> & { inventory?: Inventory },
): Promise<void> {
  const spec = { ...revision.spec, ...changes };
  if (!sameInventory(inventory, inventoryOf(revision))) spec.inventory = encodeInventory(inventory);
  if (sameJson(spec, revision.spec)) return;
  remember(cluster, await cluster.client.replace(operatorRevisions, { ...revision, spec }));
}

/** Keeps a replaced revision as history, and drops what is past the limit. */
export async function supersede(cluster: Cluster, revision: OperatorRevision): Promise<void> {
  if (!revision.spec.origin) return discard(cluster, revision);
  await updateRevision(cluster, revision, { state: 'Superseded' });
  for (const old of historyOf(cluster, revision).slice(HISTORY_LIMIT)) await discard(cluster, old);
}

/** Drops a revision, and with the last one that is installed, the package's history. */
export async function dropRevision(cluster: Cluster, revision: OperatorRevision): Promise<void> {
  const { namespace, origin } = revision.spec;
  const isLast = siblings(cluster, namespace, origin?.package).every(
    ({ metadata, spec }) => metadata.name === revision.metadata.name || spec.state === 'Superseded',
  );
  for (const old of isLast ? historyOf(cluster, revision) : []) await discard(cluster, old);
  await discard(cluster, revision);
}

/** Newest first. */
function historyOf(cluster: Cluster, { spec: { namespace, origin } }: OperatorRevision): OperatorRevision[] {
  return siblings(cluster, namespace, origin?.package)
    .filter(({ spec }) => spec.state === 'Superseded')
    .sort((a, b) => b.spec.sequence - a.spec.sequence);
}

function siblings(cluster: Cluster, namespace: string, packageName: string | undefined): OperatorRevision[] {
  return cluster.revisions
    .byIndex('namespace', namespace)
    .filter(({ spec }) => spec.origin?.package === packageName);
}

async function discard(cluster: Cluster, revision: OperatorRevision): Promise<void> {
  const { uid, resourceVersion } = revision.metadata;
  await cluster.client.delete(operatorRevisions, revision.metadata, { uid, resourceVersion });
  cluster.revisions.forget(revision);
}

function remember(cluster: Cluster, revision: OperatorRevision): OperatorRevision {
  cluster.revisions.record(revision);
  return revision;
}
