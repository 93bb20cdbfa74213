// Asks the resolver about one namespace.
import type { Context } from '../actions/context.ts';
import { catalogsOf } from '../adopt/provenance.ts';
import type { Csv } from '../api/csv.ts';
import { ALL_NAMESPACES, type Scope } from '../api/scope.ts';
import type { Subscription } from '../api/subscription.ts';
import { parseLenientVersion } from '../catalog/version.ts';
import { acceptedTargets } from '../check/overlap.ts';
import { limitOn } from '../check/policy/choice.ts';
import { covers, modesFor } from '../check/scope.ts';
import { isLeaving } from '../controllers/removal/policy.ts';
import { type Setback, setbacksOf } from '../controllers/subscription/setbacks.ts';
import { isHeldBack, isPaused } from '../lifecycle/gate.ts';
import { edgeTo } from '../resolve/edges.ts';
import { channelsOf, listingsOf } from '../resolve/listing.ts';
import type { InstalledOperator, Problem, SubscriptionRequest } from '../resolve/problem.ts';
import { withoutRequirements } from '../resolve/requirement.ts';
import type { Resolution } from '../resolve/resolution.ts';
import { resolve } from '../resolve/resolve.ts';
import { asInstalled, countsAsInstalled } from '../state/dependents.ts';
import { absentCsvs, isRunningVersion } from '../state/lineage.ts';
import { isReinstall, type Subscribed, subscriptionsOf } from '../state/subscriptions.ts';

interface Wish {
  member: Subscribed;
  request: SubscriptionRequest;
  setbacks: Setback[];
}

export async function resolveNamespace(
  members: Subscribed[],
  scope: Scope,
  context: Context,
): Promise<Resolution> {
  const wishes: Wish[] = [];
  for (const member of members) {
    const setbacks = await setbacksOf(member.subscription, context);
    wishes.push({ member, setbacks, request: requestOf(member, setbacks, context) });
  }
  const problem = problemOf(scope, context);
  const attempt = (requests: SubscriptionRequest[]) => resolve({ ...problem, subscriptions: requests });

  const first = await attempt(wishes.map(({ request }) => request));
  const revised = wishes.map((wish) => revise(wish, first, context));
  return revised.every((request, index) => request === wishes[index]?.request) ? first : attempt(revised);
}

/** Where each would go once Steward had adopted every operator, and found it healthy. */
export function foreseeResolution(
  members: Subscribed[],
  scope: Scope,
  context: Context,
): Promise<Resolution> {
  const requests = members.map((member) => ({
    ...requestOf(member, [], context),
    paused: isHeldBack(member),
  }));
  return resolve({ ...problemOf(scope, context, () => true), subscriptions: requests });
}

/** The first attempt is hopeful in two ways, which its answer may rule out. */
function revise(
  { member, request, setbacks }: Wish,
  { resolved, failed }: Resolution,
  context: Context,
): SubscriptionRequest {
  if (isReinstall(member) && failed.some(({ subscriptions }) => subscriptions.includes(request.name))) {
    return {
      ...request,
      startingCSV: successorOfDeleted(member.subscription, context) ?? request.startingCSV,
    };
  }
  const moves = (pkg: string) =>
    resolved.some(({ install }) => install.flat().some(({ bundle }) => bundle.package === pkg));
  const binding = setbacks.filter(({ waitsFor }) => !waitsFor || !moves(waitsFor));
  return binding.length === request.failedBundles?.length ? request : { ...request, failedBundles: binding };
}

/** The newest entry to which an edge leads from the CSV that the Subscription had. */
function successorOfDeleted(subscription: Subscription, context: Context): string | undefined {
  const { spec, status } = subscription;
  const name = status?.installedCSV ?? '';
  // Nothing but its name is left of it, which by convention ends in its version.
  const from = { name, version: parseLenientVersion(name.slice(name.indexOf('.') + 1)) ?? '' };
  const listings = catalogsOf(subscription, context).flatMap((source) => {
    const catalog = context.catalogs.reading(source)?.snapshot?.catalog;
    const pkg = catalog?.packages.get(spec.name);
    const channels = pkg
      ? channelsOf(pkg).filter((channel) => !spec.channel || channel.name === spec.channel)
      : [];
    return channels.flatMap((channel) => (catalog && pkg ? listingsOf(catalog, pkg, channel).ordered : []));
  });
  return listings.find((listing) => edgeTo(listing, from))?.bundle.name;
}

function requestOf(member: Subscribed, setbacks: Setback[], context: Context): SubscriptionRequest {
  const { metadata, spec, status } = member.subscription;
  const isHeld = isHeldBack(member);
  return {
    name: metadata.name,
    package: spec.name,
    catalog:
      spec.source || spec.sourceNamespace
        ? { name: spec.source, namespace: spec.sourceNamespace }
        : undefined,
    channel: spec.channel || undefined,
    // A deleted CSV comes back at the version that it had, so that deleting it skips no upgrade.
    startingCSV: (isReinstall(member) ? status?.installedCSV : spec.startingCSV) || undefined,
    // Applied to a new cluster, the same manifest gives the same version.
    version: isHeld ? undefined : spec.rollbackTo || spec.version || undefined,
    installedCSV: member.csv?.metadata.name,
    paused: isHeld || isPaused(member, context),
    failedBundles: setbacks.filter(({ waitsFor }) => !waitsFor),
  };
}

function problemOf(
  scope: Scope,
  context: Context,
  isLetIn = (csv: Csv) => countsAsInstalled(csv, context.cluster),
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
    installed: operatorsServing(scope, isLetIn, context),
    catalogs: catalogs.visibleFrom(scope.namespace).map(({ metadata: { name, namespace }, spec }) => {
      const { snapshot, trouble } = catalogs.reading({ name, namespace }) ?? {};
      return { name, namespace, priority: spec.priority ?? 0, content: snapshot?.catalog, trouble };
    }),
  };
}

function operatorsServing(
  { namespace, targets }: Scope,
  isLetIn: (csv: Csv) => boolean,
  context: Context,
): InstalledOperator[] {
  const { cluster } = context;
  const isRemoving = cluster.subscriptions.inNamespace(namespace).some(isLeaving);
  // What an operator on its way out lacks must not be installed again.
  const demanding = (csv: Csv) => !isRemoving || !subscriptionsOf(csv, context).some(isLeaving);
  const nearby = new Set(
    [ALL_NAMESPACES, ...targets.slice(0, 1)].flatMap((target) => cluster.csvs.byIndex('target', target)),
  );
  const covering = [...nearby, ...absentCsvs(cluster)].filter(
    (csv) =>
      csv.metadata.namespace !== namespace && isLetIn(csv) && covers(acceptedTargets(csv) ?? [], targets),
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
