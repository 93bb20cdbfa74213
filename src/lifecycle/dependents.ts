// Who must go before an operator, and who can go after it.
import type { Context } from '../actions/context.ts';
import type { Csv } from '../api/csv.ts';
import { REMOVAL_FINALIZER, UNNEEDED_ANNOTATION } from '../api/labels.ts';
import { type Subscription, subscriptions } from '../api/subscription.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { isGenerated, isUninstalling } from '../controllers/removal/policy.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { hasObjects } from '../state/custom-resources.ts';
import { type Breakage, brokenBy, installedOperators, providersOf } from '../state/dependents.ts';
import { subscriptionsOf } from '../state/subscriptions.ts';

export interface Relations {
  /** The requirements that removing it would break. */
  dependents: Breakage[];
  /** The dependencies that came by themselves, hold no data, and serve nobody who stays. */
  unneeded: Csv[];
}

/** What ties are worked out from. A command fills this in with what its user may see. */
export interface Installed {
  cluster: ClusterState;
  installed: Csv[];
  hasData: (crd: string) => Promise<boolean>;
}

export function installedIn({ cluster }: Context): Installed {
  const hasData = async (name: string) => {
    const crd = await cluster.apis.crd(name);
    return crd !== undefined && hasObjects(crd, cluster.client);
  };
  return { cluster, installed: installedOperators(cluster), hasData };
}

export async function relationsOf(csv: Csv, context: Installed): Promise<Relations> {
  const { installed } = context;
  const beneath = await closureOf([csv], installed);
  const isLeaving = (other: Csv) => other === csv || subscriptionsOf(other, context).some(isUninstalling);

  const spare: Csv[] = [];
  for (const other of beneath) if (await isSpare(other, csv, context)) spare.push(other);
  const staying =
    spare.length > 0 ? installed.filter((other) => !spare.includes(other) && !isLeaving(other)) : [];
  const needed = await closureOf(staying, installed);
  const unneeded = spare.filter((other) => !needed.includes(other));

  // Operators that need each other cannot wait for each other.
  const goesAlong = (other: Csv) => unneeded.includes(other) || (beneath.includes(other) && isLeaving(other));
  const dependents = (await brokenBy(installed, [csv])).filter(({ dependent }) => !goesAlong(dependent));
  return { dependents, unneeded };
}

/** Deletes the dependency's Subscription so that it is uninstalled, which then waits for its own dependents to go. */
export async function removeDependency(dependency: Csv, context: Context): Promise<void> {
  const { client, subscriptions: cache } = context.cluster;
  for (const { metadata } of subscriptionsOf(dependency, context).filter(isGenerated)) {
    const finalizers = [...new Set([...(metadata.finalizers ?? []), REMOVAL_FINALIZER])];
    const marks = {
      resourceVersion: metadata.resourceVersion,
      finalizers,
      annotations: { [UNNEEDED_ANNOTATION]: 'true' },
    };
    const marked: Subscription = await client.patch(subscriptions, metadata, { metadata: marks });
    cache.record(marked);
    await client.delete(subscriptions, metadata, { uid: metadata.uid });
  }
}

/** All that these need, directly or not. */
async function closureOf(dependents: Csv[], installed: Csv[]): Promise<Csv[]> {
  const found = new Set<Csv>();
  const pending = [...dependents];
  for (const dependent of pending) {
    for (const provider of await providersOf(dependent, installed)) {
      if (!found.has(provider)) pending.push(provider);
      found.add(provider);
    }
  }
  return [...found];
}

async function isSpare(dependency: Csv, of: Csv, context: Installed): Promise<boolean> {
  const own = subscriptionsOf(dependency, context);
  if (dependency.metadata.namespace !== of.metadata.namespace || own.length === 0 || !own.every(isGenerated))
    return false;
  for (const api of describedApis(dependency, 'owned')) {
    // What an aggregated API stores is out of sight.
    if (!api.crd || (await context.hasData(api.crd))) return false;
  }
  return true;
}
