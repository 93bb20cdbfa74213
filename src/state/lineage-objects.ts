import type { Csv } from '../api/csv.ts';
import { keyOf } from '../meta/object.ts';
import type { Cluster } from './cluster.ts';
import { predecessorsOf } from './lineage.ts';
import type { Observed } from './observed.ts';

/** The live objects of a CSV and of those that it takes over from. */
export function objectsOfLineage(csv: Csv, cluster: Cluster): Observed[] {
  const lineage = [csv, ...predecessorsOf(csv, cluster)];
  return [...new Set(lineage.flatMap(({ metadata }) => cluster.objects.ownedBy(keyOf(metadata))))];
}
