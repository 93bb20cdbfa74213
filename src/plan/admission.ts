// The checks that need no request. They pass before anything is written for a CSV.
import type { Csv } from '../api/csv.ts';
import { operatorConditions } from '../api/operator-condition.ts';
import type { Scope } from '../api/scope.ts';
import { checkOverlap, checkStaticGroups } from '../check/overlap.ts';
import { checkInstallModes } from '../check/scope.ts';
import { checkStrategy } from '../check/strategy.ts';
import { checkUpgradeable } from '../check/upgradeable.ts';
import type { Cluster } from '../state/cluster.ts';
import { otherProviders, predecessorsOf } from '../state/lineage.ts';

export function checkFit(csv: Csv, scope: Scope): void {
  checkInstallModes(csv, scope);
  checkStrategy(csv, scope);
}

/** For an operator that is new to this scope. One that already has it is never asked again. */
export function checkNeighbours(csv: Csv, scope: Scope, cluster: Cluster, leaving?: string[]): void {
  checkOverlap(csv, scope, otherProviders(csv, cluster, leaving));
  // A team's group reserves nothing outside the team.
  const groups = cluster.groups
    .list()
    .filter(
      ({ metadata, spec }) =>
        spec?.staticProvidedAPIs && cluster.policies.letReach(metadata.namespace, scope.namespace),
    );
  checkStaticGroups(csv, scope, groups);
}

export function checkPredecessor(csv: Csv, cluster: Cluster): void {
  const [predecessor] = predecessorsOf(csv, cluster);
  if (predecessor) checkUpgradeable(cluster.objects.get(operatorConditions, predecessor.metadata));
}
