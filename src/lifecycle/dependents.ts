// Which operators must be uninstalled before an operator, and which can be uninstalled with it.
import type { Csv } from '../api/csv.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { brokenBy, providersOf } from '../state/dependents.ts';
import { subscriptionsOf } from '../state/subscriptions.ts';
import { isGenerated, isUninstalling } from './deletion-policy.ts';

/** What the relations are worked out from. A command fills this in with what its user may see. */
export interface Installed {
  cluster: ClusterState;
  installed: Csv[];
  hasData: (crd: string) => Promise<boolean>;
}

/**
 * `dependents` are the requirements that removing the operator would break. `unneeded` are its dependencies that were
 * installed automatically, have no data, and serve no operator that stays.
 */
export async function relationsOf(csv: Csv, context: Installed) {
  const { installed } = context;
  const dependencies = await closureOf([csv], installed);
  const isLeaving = (other: Csv) =>
    other === csv || subscriptionsOf(other, context.cluster).some(isUninstalling);

  const spare: Csv[] = [];
  for (const other of dependencies) if (await isSpare(other, csv, context)) spare.push(other);
  const staying =
    spare.length > 0 ? installed.filter((other) => !spare.includes(other) && !isLeaving(other)) : [];
  const needed = await closureOf(staying, installed);
  const unneeded = spare.filter((other) => !needed.includes(other));

  // Operators that need each other cannot wait for each other.
  const goesAlong = (other: Csv) =>
    unneeded.includes(other) || (dependencies.includes(other) && isLeaving(other));
  const dependents = (await brokenBy(installed, [csv])).filter(({ dependent }) => !goesAlong(dependent));
  return { dependents, unneeded };
}

/** All the operators that these depend on, directly or not. */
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
  const own = subscriptionsOf(dependency, context.cluster);
  if (dependency.metadata.namespace !== of.metadata.namespace || own.length === 0 || !own.every(isGenerated))
    return false;
  for (const api of describedApis(dependency, 'owned')) {
    // Steward cannot see what an aggregated API stores, so it is taken to have data.
    if (!api.crd || (await context.hasData(api.crd))) return false;
  }
  return true;
}
