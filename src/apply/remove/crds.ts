// What is done about an operator's data just before its CSV is deleted.
import type { Csv } from '../../api/csv.ts';
import type { Subscription } from '../../api/subscription.ts';
import { crdNamesOf } from '../../catalog/csv-properties.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { keyOf } from '../../meta/object.ts';
import { identityOf, typeOf } from '../../meta/resource.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import type { Cluster } from '../../state/cluster.ts';
import { inventoryOf } from '../../state/inventory.ts';
import { isDeleted } from '../../state/lineage.ts';
import { csvKeyOf, revisionOf } from '../../state/revisions.ts';
import type { ApplyContext } from '../context.ts';
import { unifyStorage } from '../migration/unify.ts';

/** The CSVs of one operator: the current one, and those that it is still taking over from. */
export type Lineage = [Csv, ...Csv[]];

export interface Uninstall extends ApplyContext {
  lineage: Lineage;
  subscription: Subscription;
}

/** Migrates the custom resources so that they need no conversion webhook. A failure is only a warning. */
export async function detachObjects(lineage: Lineage, cluster: Cluster): Promise<string[]> {
  const warnings: string[] = [];
  for (const crd of ownCrds(lineage, cluster).filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const failure =
      otherUsersOf(crd.metadata.name, lineage, cluster).length === 0 && (await unifyStorage(crd, cluster));
    if (failure) {
      warnings.push(
        `The objects of CRD ${crd.metadata.name} stay in several versions, so it will keep any field unchecked. ${failure.message}`,
      );
    }
  }
  return warnings;
}

export function ownCrds(lineage: Lineage, cluster: Cluster): Crd[] {
  return ownCrdNames(lineage, cluster).flatMap((name) => cluster.objects.get(crds, { name }) ?? []);
}

/** The CRDs that the CSVs own and that their inventories list. A CSV alone is not enough, since it can be edited. */
export function ownCrdNames(lineage: Csv[], cluster: ClusterState): string[] {
  const found = lineage.flatMap((csv) => {
    const { entries } = inventoryOf(revisionOf(csv.metadata, cluster));
    return crdNamesOf(csv, 'owned').filter((name) => entries.has(identityOfCrd(name)));
  });
  return [...new Set(found)];
}

/** The keys of the other CSVs that own, require or have shipped the CRD. */
export function otherUsersOf(crd: string, lineage: Csv[], cluster: ClusterState): string[] {
  const users = new Set([
    ...cluster.csvs.byIndex('crd', crd).map(({ metadata }) => keyOf(metadata)),
    ...cluster.revisions.byIndex('object', identityOfCrd(crd)).map(csvKeyOf),
  ]);
  for (const { metadata } of lineage) users.delete(keyOf(metadata));
  return [...users].filter((key) => !isDeleted(key, cluster)).sort();
}

const identityOfCrd = (name: string) => identityOf({ ...typeOf(crds), metadata: { name } });
