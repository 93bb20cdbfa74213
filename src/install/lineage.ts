// How the CSVs of a namespace follow one another through `spec.replaces`.
import type { Csv } from '../api/csv.ts';
import type { InstallPlan } from '../api/install-plan.ts';
import { bundlesOf, type PlannedBundle } from '../api/plan-intent.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import { ownedKinds } from '../check/overlap.ts';
import { keyOf, type OwnerReference } from '../meta/object.ts';
import { compareText } from '../text/prose.ts';
import type { Cluster } from './cluster.ts';
import type { Claimant } from './marks.ts';

function walk(start: Csv, next: (csv: Csv) => Csv | undefined): Csv[] {
  const chain: Csv[] = [];
  for (let csv = next(start); csv && !chain.includes(csv); csv = next(csv)) {
    // CSVs that replace each other in a ring would wait for ever, so none of them counts as replaced.
    if (csv.metadata.name === start.metadata.name) return [];
    chain.push(csv);
  }
  return chain;
}

/** Nearest first. */
export function predecessorsOf(csv: Csv, { csvs }: Cluster): Csv[] {
  return walk(csv, ({ metadata, spec }) =>
    csvs.get({ namespace: metadata.namespace, name: spec.replaces ?? '' }),
  );
}

/** Nearest first. */
export function successorsOf(csv: Csv, { csvs }: Cluster): Csv[] {
  const neighbours = csvs
    .inNamespace(csv.metadata.namespace)
    .filter(({ metadata }) => !metadata.deletionTimestamp);
  return walk(csv, ({ metadata }) => neighbours.find(({ spec }) => spec.replaces === metadata.name));
}

export function claimantOf(csv: Csv, packageName: string | undefined, cluster: Cluster): Claimant {
  const { name, namespace, uid } = csv.metadata;
  const predecessors = predecessorsOf(csv, cluster).map(({ metadata }) => keyOf(metadata));
  return { name, namespace, uid, package: packageName, version: versionOfCsv(csv), predecessors };
}

/** Steward's unfinished plans. One whose Subscriptions are all gone is only waiting to be collected. */
export function openPlans(namespace: string, { plans, subscriptions }: Cluster): InstallPlan[] {
  const isLive = ({ name, uid }: OwnerReference) =>
    subscriptions.get({ namespace, name })?.metadata.uid === uid;
  return plans
    .inNamespace(namespace)
    .filter((plan) => plan.status?.phase !== 'Complete' && bundlesOf(plan).length > 0)
    .filter(({ metadata }) => !metadata.deletionTimestamp && metadata.ownerReferences?.some(isLive));
}

/** The bundles that approved plans are installing in a namespace. */
export function bundlesUnderWay(namespace: string, cluster: Cluster): PlannedBundle[] {
  return openPlans(namespace, cluster).flatMap((plan) => (plan.spec.approved ? bundlesOf(plan) : []));
}

/** The other operators that provide one of this one's kinds, have been let in, and are not on their way out. */
export function incumbentsFor(csv: Csv, cluster: Cluster): Csv[] {
  const family = [csv, ...predecessorsOf(csv, cluster)].map(({ metadata }) => keyOf(metadata));
  const providers = new Set(ownedKinds(csv).flatMap((kind) => cluster.csvs.byIndex('kind', kind)));
  const isLeaving = (other: Csv) =>
    other.metadata.namespace === csv.metadata.namespace &&
    (successorsOf(other, cluster).length > 0 ||
      bundlesUnderWay(csv.metadata.namespace, cluster).some(
        ({ replaces }) => replaces === other.metadata.name,
      ));
  return [...providers]
    .filter((other) => {
      const key = keyOf(other.metadata);
      return !family.includes(key) && cluster.revisions.byIndex('csv', key).length > 0 && !isLeaving(other);
    })
    .sort((a, b) => compareText(keyOf(a.metadata), keyOf(b.metadata)));
}
