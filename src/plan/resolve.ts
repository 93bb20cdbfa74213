// Asks the resolver about one namespace.
import type { Csv } from '../api/csv.ts';
import { ALL_NAMESPACES, type Scope } from '../api/scope.ts';
import type { Subscription } from '../api/subscription.ts';
import { parseLenientVersion } from '../catalog/version.ts';
import { acceptedTargets } from '../check/overlap.ts';
import { limitOn } from '../check/policy/choice.ts';
import { covers, modesFor } from '../check/scope.ts';
import { isLeaving } from '../lifecycle/deletion-policy.ts';
import { isPaused, isPinnedByRollback } from '../lifecycle/gate.ts';
import { edgeTo } from '../resolve/edges.ts';
import { channelsOf, listingsOf } from '../resolve/listing.ts';
import type { InstalledOperator, Problem, SubscriptionRequest } from '../resolve/problem.ts';
import { withoutRequirements } from '../resolve/requirement.ts';
import type { Resolution } from '../resolve/resolution.ts';
import { resolve } from '../resolve/resolve.ts';
import { asInstalled, countsAsInstalled } from '../state/dependents.ts';
import { absentCsvs, isRunningVersion } from '../state/lineage.ts';
import { isReinstall, type Subscribed, subscriptionsOf } from '../state/subscriptions.ts';
import type { PlanContext } from './context.ts';
import { type RolledBackBundle, rolledBackBundles } from './rolled-back.ts';

interface Attempt {
  operator: Subscribed;
  request: SubscriptionRequest;
  rolledBack: RolledBackBundle[];
}

export interface ResolveOptions {
  /** Suppose that Steward has adopted every operator, and found it healthy. */
  assumesAdopted?: boolean;
}

export async function resolveNamespace(
  operators: Subscribed[],
  scope: Scope,
  context: PlanContext,
  { assumesAdopted = false }: ResolveOptions = {},
): Promise<Resolution> {
  const { cluster } = context;
  const attempts: Attempt[] = [];
  for (const operator of operators) {
    const rolledBack = await rolledBackBundles(operator.subscription, context);
    attempts.push({
      operator,
      rolledBack,
      request: requestOf(operator, rolledBack, !assumesAdopted && isPaused(operator, cluster)),
    });
  }
  const problem = problemOf(scope, context, (csv) => assumesAdopted || countsAsInstalled(csv, cluster));
  const ask = (requests: SubscriptionRequest[]) => resolve({ ...problem, subscriptions: requests });

  const first = await ask(attempts.map(({ request }) => request));
  const revised = attempts.map((entry) => revise(entry, first, context));
  return revised.every((request, index) => request === attempts[index]?.request) ? first : ask(revised);
}

/** The first attempt is hopeful in two ways, which its answer may rule out. */
function revise(
  { operator, request, rolledBack }: Attempt,
  { resolved, failed }: Resolution,
  context: PlanContext,
): SubscriptionRequest {
  if (isReinstall(operator) && failed.some(({ subscriptions }) => subscriptions.includes(request.name))) {
    return {
      ...request,
      startingCSV: successorOfDeleted(operator.subscription, context) ?? request.startingCSV,
    };
  }
  const moves = (pkg: string) =>
    resolved.some(({ install }) => install.flat().some(({ bundle }) => bundle.package === pkg));
  const binding = rolledBack.filter(({ waitsFor }) => !waitsFor || !moves(waitsFor));
  return binding.length === request.failedBundles?.length ? request : { ...request, failedBundles: binding };
}

/** The newest entry to which an edge leads from the CSV that the Subscription had. */
function successorOfDeleted(subscription: Subscription, context: PlanContext): string | undefined {
  const { spec, status } = subscription;
  const name = status?.installedCSV ?? '';
  // Nothing but its name is left of it, which by convention ends in its version.
  const from = { name, version: parseLenientVersion(name.slice(name.indexOf('.') + 1)) ?? '' };
  const listings = context.catalogs.sourcesOf(subscription).flatMap((source) => {
    const catalog = context.catalogs.reading(source)?.snapshot?.catalog;
    const pkg = catalog?.packages.get(spec.name);
    const channels = pkg
      ? channelsOf(pkg).filter((channel) => !spec.channel || channel.name === spec.channel)
      : [];
    return channels.flatMap((channel) => (catalog && pkg ? listingsOf(catalog, pkg, channel).ordered : []));
  });
  return listings.find((listing) => edgeTo(listing, from))?.bundle.name;
}

function requestOf(
  operator: Subscribed,
  rolledBack: RolledBackBundle[],
  mustWait: boolean,
): SubscriptionRequest {
  const { metadata, spec, status } = operator.subscription;
  const isPinned = isPinnedByRollback(operator);
  return {
    name: metadata.name,
    package: spec.name,
    catalog:
      spec.source || spec.sourceNamespace
        ? { name: spec.source, namespace: spec.sourceNamespace }
        : undefined,
    channel: spec.channel || undefined,
    // A deleted CSV comes back at the version that it had, so that deleting it skips no upgrade.
    startingCSV: (isReinstall(operator) ? status?.installedCSV : spec.startingCSV) || undefined,
    // Applied to a new cluster, the same manifest gives the same version.
    version: isPinned ? undefined : spec.rollbackTo || spec.version || undefined,
    installedCSV: operator.csv?.metadata.name,
    paused: isPinned || mustWait,
    failedBundles: rolledBack.filter(({ waitsFor }) => !waitsFor),
  };
}

function problemOf(
  scope: Scope,
  context: PlanContext,
  isAdmitted: (csv: Csv) => boolean,
): Omit<Problem, 'subscriptions'> {
  const { cluster, catalogs } = context;
  const policies = cluster.policies.of(scope.namespace);
  return {
    namespace: scope.namespace,
    forbids: ({ package: name, version }, catalog) =>
      policies.flatMap((policy) => {
        const limit = limitOn({ package: name, version, catalog }, policy);
        return limit ? { policy: policy.metadata.name, limit } : [];
      })[0],
    installModes: modesFor(scope),
    kubeVersion: cluster.kubeVersion,
    installed: operatorsServing(scope, isAdmitted, context),
    catalogs: catalogs.visibleFrom(scope.namespace).map(({ metadata: { name, namespace }, spec }) => {
      const { snapshot, trouble } = catalogs.reading({ name, namespace }) ?? {};
      return { name, namespace, priority: spec.priority ?? 0, content: snapshot?.catalog, trouble };
    }),
  };
}

function operatorsServing(
  { namespace, targets }: Scope,
  isAdmitted: (csv: Csv) => boolean,
  context: PlanContext,
): InstalledOperator[] {
  const { cluster } = context;
  const isRemoving = cluster.subscriptions.inNamespace(namespace).some(isLeaving);
  // What an operator on its way out lacks must not be installed again.
  const demanding = (csv: Csv) => !isRemoving || !subscriptionsOf(csv, context.cluster).some(isLeaving);
  const nearby = new Set(
    [ALL_NAMESPACES, ...targets.slice(0, 1)].flatMap((target) => cluster.csvs.byIndex('target', target)),
  );
  const covering = [...nearby, ...absentCsvs(cluster)].filter(
    (csv) =>
      csv.metadata.namespace !== namespace && isAdmitted(csv) && covers(acceptedTargets(csv) ?? [], targets),
  );
  return [...cluster.csvs.inNamespace(namespace), ...covering]
    .filter((csv) => isRunningVersion(csv, cluster))
    .map(asInstalled)
    .map((operator) =>
      demanding(operator.csv)
        ? operator
        : { ...operator, properties: withoutRequirements(operator.properties) },
    );
}
