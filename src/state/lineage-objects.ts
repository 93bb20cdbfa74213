import type { Csv } from '../api/csv.ts';
import { keyOf } from '../meta/object.ts';
import type { Cluster } from './cluster.ts';
import { inventoryOf } from './inventory.ts';
import { predecessorsOf } from './lineage.ts';
import type { Observed } from './observed.ts';
import { revisionOf } from './revisions.ts';

/** The live objects of a CSV and of those that it takes over from. The inventory has those that a deletion has orphaned. */
export function objectsOfLineage(csv: Csv, cluster: Cluster): Observed[] {
  const lineage = [csv, ...predecessorsOf(csv, cluster)];
  const objectsOf = ({ metadata }: Csv) => [
    ...cluster.objects.ownedBy(keyOf(metadata)),
    ...[...inventoryOf(revisionOf(metadata, cluster)).entries.values()].flatMap(
      (entry) => (entry.fingerprint && cluster.objects.find(entry)) || [],
    ),
  ];
  return [...new Set(lineage.flatMap(objectsOf))];
}
