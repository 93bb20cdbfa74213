// An install as the owner of objects, and the other installs that it may conflict with.
import type { Csv } from '../../api/csv.ts';
import type { Origin } from '../../api/operator-revision.ts';
import { bundlesOf } from '../../api/plan-intent.ts';
import { describedApis, packageOfCsv, versionOfCsv } from '../../catalog/csv-properties.ts';
import { ownedKinds } from '../../check/overlap.ts';
import { keyOf } from '../../meta/object.ts';
import type { Cluster } from '../../state/cluster.ts';
import { absentCsvs, predecessorsOf, successorOf } from '../../state/lineage.ts';
import type { Owner } from '../../state/owner-metadata.ts';
import { openPlans, replacedBy } from '../../state/plans.ts';
import { revisionOf } from '../../state/revisions.ts';
import { compareText } from '../../text/prose.ts';

export function ownerOf(
  csv: Csv,
  origin: Origin | undefined,
  cluster: Cluster,
  alsoLeaving: string[] = [],
): Owner {
  const { name, namespace, uid, deletionTimestamp } = csv.metadata;
  return {
    name,
    namespace,
    uid,
    isDeleted: deletionTimestamp !== undefined,
    package: origin?.package ?? packageOfCsv(csv),
    teamCatalog:
      origin && cluster.policies.isTeamCatalog(origin.catalog.namespace, namespace) ? namespace : undefined,
    version: versionOfCsv(csv),
    apis: describedApis(csv, 'owned'),
    predecessors: predecessorsOf(csv, cluster).map(({ metadata }) => keyOf(metadata)),
    leaving: [...leavingWith(csv, cluster), ...alsoLeaving],
  };
}

/** The keys of the CSVs that this one's plan replaces, and of those that have a successor already. */
function leavingWith({ metadata: { name, namespace } }: Csv, cluster: Cluster): string[] {
  const plans = openPlans(namespace, cluster).filter(({ spec }) =>
    spec.clusterServiceVersionNames.includes(name),
  );
  const replaced = cluster.csvs.inNamespace(namespace).filter((csv) => successorOf(csv, cluster));
  return [
    ...plans.flatMap((plan) => replacedBy(bundlesOf(plan), namespace, cluster)),
    ...replaced.map(({ metadata }) => keyOf(metadata)),
  ];
}

/** The other operators that provide one of this one's kinds, have been admitted, and are not being replaced. */
export function otherProviders(csv: Csv, cluster: Cluster, alsoLeaving: string[] = []): Csv[] {
  const leaving = [...leavingWith(csv, cluster), ...alsoLeaving];
  const family = [csv, ...predecessorsOf(csv, cluster)].map(({ metadata }) => keyOf(metadata));
  const providers = new Set(ownedKinds(csv).flatMap((kind) => cluster.csvs.byIndex('kind', kind)));
  const absent = absentCsvs(cluster).filter((other) =>
    ownedKinds(other).some((kind) => ownedKinds(csv).includes(kind)),
  );
  return [...providers, ...absent]
    .filter(
      ({ metadata }) => ![...family, ...leaving].includes(keyOf(metadata)) && revisionOf(metadata, cluster),
    )
    .sort((a, b) => compareText(keyOf(a.metadata), keyOf(b.metadata)));
}
