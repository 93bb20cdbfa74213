// Asks the resolver about one namespace.
import type { Csv } from '../../api/csv.ts';
import type { CsvReason } from '../../api/csv-status.ts';
import { ALL_NAMESPACES, type Scope } from '../../api/scope.ts';
import type { Subscription } from '../../api/subscription.ts';
import { propertiesOfCsv, versionOfCsv } from '../../catalog/csv-properties.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import { covers, modesFor } from '../../check/scope.ts';
import type { Cluster } from '../../install/cluster.ts';
import { predecessorsOf, successorsOf } from '../../install/lineage.ts';
import { revisionOf } from '../../install/revisions.ts';
import type { InstalledOperator, Problem, SubscriptionRequest } from '../../resolve/problem.ts';
import type { Resolution } from '../../resolve/resolution.ts';
import { resolve } from '../../resolve/resolve.ts';
import type { Context } from '../context.ts';

/** Failures that a later version of the operator may mend. */
const MENDABLE: string[] = [
  'InstallCheckFailed',
  'InstallComponentFailed',
  'ComponentUnhealthy',
  'UnsupportedOperatorGroup',
] satisfies CsvReason[];

export interface Member {
  subscription: Subscription;
  csv?: Csv;
}

export async function resolveNamespace(
  members: Member[],
  scope: Scope,
  context: Context,
): Promise<Resolution> {
  const { cluster, catalogs } = context;
  const problem: Omit<Problem, 'subscriptions'> = {
    namespace: scope.namespace,
    installModes: modesFor(scope),
    kubeVersion: cluster.kubeVersion,
    installed: operatorsServing(scope, cluster),
    catalogs: catalogs.visibleFrom(scope.namespace).map(({ metadata: { name, namespace }, spec }) => {
      const { snapshot, trouble } = catalogs.reading({ name, namespace }) ?? {};
      return { name, namespace, priority: spec.priority ?? 0, content: snapshot?.catalog, trouble };
    }),
  };
  const attempt = (restoring: Member[]) =>
    resolve({
      ...problem,
      subscriptions: members.map((member) => requestOf(member, restoring.includes(member), cluster)),
    });

  // A deleted CSV comes back at the version that it had, if it can, so that deleting it skips no upgrade.
  const restoring = members.filter(isReinstall);
  const resolution = await attempt(restoring);
  const failed = resolution.failed.flatMap(({ subscriptions }) => subscriptions);
  const restorable = restoring.filter(({ subscription }) => !failed.includes(subscription.metadata.name));
  return restorable.length === restoring.length ? resolution : attempt(restorable);
}

export function isReinstall({ subscription, csv }: Member): boolean {
  return !csv && subscription.status?.installedCSV !== undefined;
}

/** The next hop waits until the last one has ended well. */
export function isPaused({ subscription, csv }: Member, cluster: Cluster): boolean {
  if (!csv) return false;
  const { phase, reason = '' } = csv.status ?? {};
  const isAlone = predecessorsOf(csv, cluster).length === 0;
  const [group] = cluster.groups.inNamespace(csv.metadata.namespace);
  const failsForward = group?.spec?.upgradeStrategy === 'TechPreviewUnsafeFailForward';
  const canMove =
    phase === 'Failed'
      ? MENDABLE.includes(reason) && (isAlone || failsForward)
      : phase === 'Succeeded' && isAlone;
  return subscription.spec.suspend === true || !canMove;
}

function requestOf(member: Member, isRestoring: boolean, cluster: Cluster): SubscriptionRequest {
  const { metadata, spec, status } = member.subscription;
  return {
    name: metadata.name,
    package: spec.name,
    catalog:
      spec.source || spec.sourceNamespace
        ? { name: spec.source, namespace: spec.sourceNamespace }
        : undefined,
    channel: spec.channel || undefined,
    startingCSV: (isRestoring ? status?.installedCSV : spec.startingCSV) || undefined,
    version: spec.version || undefined,
    installedCSV: member.csv?.metadata.name,
    paused: isPaused(member, cluster),
  };
}

function operatorsServing({ namespace, targets }: Scope, cluster: Cluster): InstalledOperator[] {
  const nearby = new Set(
    [ALL_NAMESPACES, ...targets.slice(0, 1)].flatMap((target) => cluster.csvs.byIndex('target', target)),
  );
  const covering = [...nearby].filter(
    (csv) =>
      csv.metadata.namespace !== namespace &&
      revisionOf(csv.metadata, cluster) &&
      covers(acceptedTargets(csv) ?? [], targets),
  );
  return [...cluster.csvs.inNamespace(namespace), ...covering]
    .filter((csv) => !csv.metadata.deletionTimestamp && successorsOf(csv, cluster).length === 0)
    .map((csv) => ({
      name: csv.metadata.name,
      namespace: csv.metadata.namespace,
      version: versionOfCsv(csv),
      properties: propertiesOfCsv(csv),
    }));
}
