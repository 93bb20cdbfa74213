// What is done about an operator's data just before its CSV is deleted.
import type { Csv } from '../../api/csv.ts';
import { describedApis } from '../../catalog/csv-properties.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { keyOf } from '../../meta/object.ts';
import { identityOf } from '../../meta/resource.ts';
import type { Cluster } from '../../state/cluster.ts';
import { inventoryOf } from '../../state/inventory.ts';
import { isDeleted } from '../../state/lineage.ts';
import { csvKeyOf, revisionOf } from '../../state/revisions.ts';
import { unifyStorage } from '../migration/unify.ts';

/** The CSVs of one operator: the current one, and those that it is still taking over from. */
export type Lineage = [Csv, ...Csv[]];

/** Migrates the custom resources so that they need no conversion webhook. A failure is only a warning. */
export async function detachObjects(lineage: Lineage, cluster: Cluster): Promise<string[]> {
  const warnings: string[] = [];
  for (const crd of ownCrds(lineage, cluster).filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const failure = otherUsersOf(crd, lineage, cluster).length === 0 && (await unifyStorage(crd, cluster));
    if (failure) {
      warnings.push(
        `The objects of CRD ${crd.metadata.name} stay in several versions, so it will keep any field unchecked. ${failure.message}`,
      );
    }
  }
  return warnings;
}

/** The CRDs that the CSV owns and that its inventory lists. The CSV alone is not enough, since it can be edited. */
export function ownCrds(lineage: Lineage, cluster: Cluster): Crd[] {
  const found = lineage.flatMap((csv) => {
    const { entries } = inventoryOf(revisionOf(csv.metadata, cluster));
    return describedApis(csv, 'owned')
      .flatMap(({ crd: name = '' }) => cluster.objects.get(crds, { name }) ?? [])
      .filter((crd) => entries.has(identityOf(crd)));
  });
  return [...new Set(found)];
}

export function otherUsersOf(crd: Crd, lineage: Lineage, cluster: Cluster): string[] {
  const users = [
    ...cluster.csvs.byIndex('crd', crd.metadata.name).map(({ metadata }) => keyOf(metadata)),
    ...cluster.revisions.byIndex('object', identityOf(crd)).map(csvKeyOf),
  ].filter((key) => !isDeleted(key, cluster));
  return [...new Set(users)]
    .filter((user) => !lineage.some(({ metadata }) => keyOf(metadata) === user))
    .sort();
}
