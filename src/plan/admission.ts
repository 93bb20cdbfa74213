// The checks of a CSV that need no API request. They must pass before anything is written for the CSV.
import { Blocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import { operatorConditions } from '../api/operator-condition.ts';
import type { Scope } from '../api/scope.ts';
import { otherProviders } from '../apply/ownership/owner.ts';
import { checkOverlap, checkStaticGroups } from '../check/overlap.ts';
import { checkInstallModes } from '../check/scope.ts';
import { checkStrategy } from '../check/strategy.ts';
import { checkUpgradeable } from '../check/upgradeable.ts';
import { narrowedWebhooks } from '../render/irregularities.ts';
import type { Cluster } from '../state/cluster.ts';
import { predecessorsOf } from '../state/lineage.ts';
import { type NewRelease, type Release, renderedObjects } from './release.ts';

export function checkFit(csv: Csv, scope: Scope): void {
  checkInstallModes(csv, scope);
  checkStrategy(csv, scope);
}

/** For an operator that is new to this scope. An operator that already has the scope is not checked again. */
export function checkApiConflicts(csv: Csv, scope: Scope, cluster: Cluster, leaving?: string[]): void {
  checkOverlap(csv, scope, otherProviders(csv, cluster, leaving));
  // A team's static OperatorGroup reserves no API outside the team.
  const groups = cluster.groups
    .list()
    .filter(
      ({ metadata, spec }) =>
        spec?.staticProvidedAPIs && cluster.policies.allowsTarget(metadata.namespace, scope.namespace),
    );
  checkStaticGroups(csv, scope, groups);
}

export function checkPredecessor(csv: Csv, cluster: Cluster): void {
  const [predecessor] = predecessorsOf(csv, cluster);
  if (predecessor) checkUpgradeable(cluster.objects.get(operatorConditions, predecessor.metadata));
}

export function checkAdmissible(release: NewRelease, cluster: Cluster): void {
  const { csv, scope, leaving } = release;
  checkFit(csv, scope);
  checkWebhookScope(release);
  checkApiConflicts(csv, scope, cluster, leaving);
  checkPredecessor(csv, cluster);
}

/**
 * The install modes of a bundle that was imported earlier may allow a scope that leaves most namespaces unvalidated.
 * Only a first install is refused. An operator that already runs in such a scope has a warning.
 */
export function checkWebhookScope(release: Release): void {
  if (!release.bundle?.extended || release.csv.spec.replaces) return;
  const message = narrowedWebhooks(renderedObjects(release), release);
  if (message) throw new Blocker('UnsupportedOperatorGroup', message);
}
