// Enforces a TeamPolicy's maxOperators.
import { Blocker } from '../../api/blocker.ts';
import type { Csv } from '../../api/csv.ts';
import type { TeamPolicy } from '../../api/team-policy.ts';
import { keyOf, parseKey } from '../../meta/object.ts';
import type { Cluster } from '../../state/cluster.ts';
import { isCurrent } from '../../state/lineage.ts';
import { activeRevisions, csvKeyOf } from '../../state/revisions.ts';
import { countOf } from '../../text/prose.ts';

/** The operators that count towards a policy's `maxOperators`, including those whose install is about to begin. */
export function operatorsUnder(policy: TeamPolicy, cluster: Cluster): string[] {
  const { policies } = cluster;
  // A mistyped label must not make room for more operators in the team's other namespaces.
  const counts = (namespace: string) =>
    policies.selects(policy, namespace) || policies.lapsedIn(namespace).includes(policy.metadata.name);
  return cluster.namespaces
    .list()
    .flatMap(({ metadata: { name } }) => (counts(name) ? activeRevisions(cluster, name) : []))
    .filter((revision) => {
      const csv = cluster.csvs.get(parseKey(csvKeyOf(revision)));
      return !csv || isCurrent(csv, cluster);
    })
    .map(csvKeyOf);
}

/** An upgrade or a rollback adds no operator, so it goes ahead even where there are too many. */
export function checkOperatorCount(arriving: Csv[], leaving: string[], cluster: Cluster): void {
  for (const policy of cluster.policies.of(arriving[0]?.metadata.namespace ?? '')) {
    const { maxOperators = Infinity } = policy.spec;
    const present = operatorsUnder(policy, cluster);
    const after = new Set([
      ...present.filter((key) => !leaving.includes(key)),
      ...arriving.map(({ metadata }) => keyOf(metadata)),
    ]);
    if (after.size <= Math.max(maxOperators, present.length)) continue;
    throw new Blocker(
      'PolicyViolation',
      `TeamPolicy ${policy.metadata.name} allows ${countOf(maxOperators, 'operator')}, dependencies included, and this would ` +
        `make ${after.size}. Remove one, or ask the platform team to raise spec.maxOperators.`,
    );
  }
}
