// Which CSV a Subscription stands for. This is worked out afresh each time, so one that is recreated, or
// restored with no status, finds its operator again.
import type { Context } from '../actions/context.ts';
import type { Csv } from '../api/csv.ts';
import type { Overrides, Subscription } from '../api/subscription.ts';
import { packageOfCsv, versionOfCsv } from '../catalog/csv-properties.ts';
import { compareVersions } from '../catalog/version.ts';
import { hashOf } from '../meta/hash.ts';
import { compareText } from '../text/prose.ts';
import type { ClusterState } from './cluster-state.ts';
import { predecessorsOf, successorsOf } from './lineage.ts';
import { revisionOf } from './revisions.ts';

export interface Subscribed {
  subscription: Subscription;
  csv?: Csv;
  /** The CSV that it is still taking over from. Noted before resolving, so that Ready never shows between two hops. */
  predecessor?: string;
}

export function subscribedIn(namespace: string, context: Context): Subscribed[] {
  return context.cluster.subscriptions
    .inNamespace(namespace)
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map((subscription) => subscribedBy(subscription, context));
}

export function subscribedBy(subscription: Subscription, context: Context): Subscribed {
  const csv = csvOf(subscription, context);
  return { subscription, csv, predecessor: csv && predecessorsOf(csv, context.cluster)[0]?.metadata.name };
}

export function isReinstall({ subscription, csv }: Subscribed): boolean {
  return !csv && subscription.status?.installedCSV !== undefined;
}

/** The newest CSV of its line. */
export function csvOf(subscription: Subscription, context: Context): Csv | undefined {
  const { cluster } = context;
  const { metadata, spec, status } = subscription;
  const present = cluster.csvs
    .inNamespace(metadata.namespace)
    .filter((csv) => !csv.metadata.deletionTimestamp);
  const named = (name?: string) => present.find((csv) => csv.metadata.name === name);
  const ofPackage = () =>
    present
      .filter((csv) => (packageOfCsv(csv) ?? packageByName(csv, subscription, context)) === spec.name)
      .sort((a, b) => compareVersions(versionOfCsv(b), versionOfCsv(a)))[0];
  const restored = () =>
    named(
      revisionOf({ namespace: metadata.namespace, name: status?.installedCSV ?? '' }, cluster)?.spec.rollback
        ?.to,
    );
  const found = named(status?.installedCSV) ?? named(status?.currentCSV) ?? ofPackage() ?? restored();
  return found && (successorsOf(found, cluster).at(-1) ?? found);
}

/** A CSV that was applied by hand names no package, but the catalog may know it. */
function packageByName({ metadata }: Csv, { spec }: Subscription, { catalogs }: Context): string | undefined {
  const catalog = catalogs.reading({ name: spec.source, namespace: spec.sourceNamespace })?.snapshot?.catalog;
  const entries = catalog?.packages.get(spec.name)?.channels.flatMap((channel) => channel.entries) ?? [];
  return entries.some(({ name, replaces }) => name === metadata.name || replaces === metadata.name)
    ? spec.name
    : undefined;
}

/** Of several, the first by name is the one whose settings count. */
export function subscriptionOf(csv: Csv, context: Context): Subscription | undefined {
  return subscriptionsOf(csv, context)[0];
}

export function subscriptionsOf(csv: Csv, { cluster }: { cluster: ClusterState }): Subscription[] {
  return cluster.subscriptions
    .inNamespace(csv.metadata.namespace)
    .filter(subscribesTo(csv, cluster))
    .sort((a, b) => compareText(a.metadata.name, b.metadata.name));
}

/** Tells the Subscriptions of a CSV from the others in its namespace. */
export function subscribesTo(csv: Csv, cluster: ClusterState): (subscription: Subscription) => boolean {
  const line = [csv, ...predecessorsOf(csv, cluster), ...successorsOf(csv, cluster)].map(
    ({ metadata }) => metadata.name,
  );
  const packageName = packageOfCsv(csv);
  return ({ spec, status }) => spec.name === packageName || line.includes(status?.installedCSV ?? '');
}

export function overridesOf(subscription: Subscription | undefined): Overrides {
  return { config: subscription?.spec.config, patches: subscription?.spec.patches };
}

export function overridesHash({ config, patches }: Overrides): string | undefined {
  return config || patches ? hashOf({ config, patches }) : undefined;
}
