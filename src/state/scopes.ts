// The scope that an installed operator works in, where that is less than its OperatorGroup's.
import type { Warning } from '../api/csv-status.ts';
import type { Csv } from '../api/csv.ts';
import { GROUP_ANNOTATION, GROUP_LABEL_PREFIX } from '../api/labels.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import { ALL_NAMESPACES, type Scope } from '../api/scope.ts';
import { acceptedTargets } from '../check/overlap.ts';
import { describeViolations } from '../check/policy/violation.ts';
import { commonTargets, groupsFor, selectorByName, stillTargeted } from '../check/retained-scope.ts';
import type { KubeObject } from '../meta/object.ts';
import type { LabelSelector } from '../meta/selector.ts';
import { listOf } from '../text/prose.ts';
import type { Cluster } from './cluster.ts';
import { type Inventory, inventoryOf, type ScopeRecord } from './inventory.ts';
import { revisionOf } from './revisions.ts';

/** `Policies.hasLeftTeam`, with the team's former namespaces taken from the inventories of the operators in `home`. */
export function hasLeftTeam(home: string, name: string, { policies, revisions }: Cluster): boolean {
  return policies.hasLeftTeam(home, name, () =>
    revisions.byIndex('namespace', home).some((one) => inventoryOf(one).scope?.team?.includes(name)),
  );
}

/** The namespaces that the operator has worked in, and that have left its team. Deleting the policy reopens none. */
function closedTo(csv: Csv, cluster: Cluster): string[] {
  const { namespace: home } = csv.metadata;
  const { team = [], closed = [] } = inventoryOf(revisionOf(csv.metadata, cluster)).scope ?? {};
  const staysClosed = (name: string) => closed.includes(name) && !cluster.policies.allowsTarget(home, name);
  const known = new Set([...team, ...(acceptedTargets(csv) ?? [])]);
  return [...known].filter((name) => staysClosed(name) || hasLeftTeam(home, name, cluster)).sort();
}

/** The OperatorGroup's scope, without the namespaces that have left the team. Throws a Blocker unless one group is valid. */
export function requestedScope(csv: Csv, cluster: Cluster): Scope {
  const scope = cluster.scopeOf(csv.metadata.namespace);
  const closed = closedTo(csv, cluster);
  const isOpen = (name: string) => !closed.includes(name);
  return {
    ...scope,
    targets: scope.targets.filter(isOpen),
    liveTargets: scope.liveTargets.filter(isOpen),
    closed,
  };
}

/** The namespaces that have left neither the CSV's OperatorGroup nor its team, whether or not the group is valid. */
export function remainingTargets(
  csv: Csv,
  cluster: Cluster,
): Pick<Scope, 'namespace' | 'targets' | 'closed'> {
  const closed = closedTo(csv, cluster);
  const targets = stillTargeted(groupsOf(csv, cluster), cluster.namespaces);
  return {
    namespace: csv.metadata.namespace,
    targets: targets.filter((name) => !closed.includes(name)),
    closed,
  };
}

/** What is left of the scope that the CSV was last accepted for. Absent if it is unknown which ServiceAccount writes for it. */
export function retainedScope(
  csv: Csv,
  { scope: record, entries }: Inventory,
  cluster: Cluster,
): Scope | undefined {
  const { namespace, annotations } = csv.metadata;
  const [group, watched] = [annotations?.[GROUP_ANNOTATION], acceptedTargets(csv)];
  const groups = groupsOf(csv, cluster);
  const own = groups.find(({ metadata }) => metadata.name === group);
  if (!group || !watched || (!record && !own)) return undefined;

  const { targets: remaining, closed } = remainingTargets(csv, cluster);
  const served = new Set([...entries.values()].map(({ metadata }) => metadata.namespace ?? ALL_NAMESPACES));
  // Whoever can edit the CSV can edit its annotations, so they only ever narrow what is on record.
  const targets = commonTargets(record?.targets ?? watched, watched, remaining).filter(
    (name) => served.has(name) || cluster.policies.allowsTarget(namespace, name),
  );
  const accounts = [own?.spec?.serviceAccountName, record?.serviceAccount];
  return {
    namespace,
    group,
    targets,
    watched,
    closed,
    liveTargets: targets.filter((name) => cluster.namespaces.get({ name }) && !cluster.isTerminating(name)),
    selector: cluster.policies.isGoverned(namespace)
      ? teamSelector(groups[0], targets, cluster)
      : selectorByName(targets),
    serviceAccount: [...accounts, ...groups.map(({ spec }) => spec?.serviceAccountName)].find(Boolean),
  };
}

/** A team's webhooks still need the group's label, which comes off a namespace that leaves even if they are suspended. */
function teamSelector(
  group: OperatorGroup | undefined,
  targets: string[],
  cluster: Cluster,
): LabelSelector | undefined {
  const byName = selectorByName(targets);
  if (!byName || !group) return byName && selectorByName([]);
  const { namespace, uid } = group.metadata;
  const labelsMore = stillTargeted([group], cluster.namespaces).some(
    (name) => !targets.includes(name) && cluster.policies.allowsTarget(namespace, name),
  );
  return { matchLabels: { [GROUP_LABEL_PREFIX + uid]: '' }, ...(labelsMore && byName) };
}

function groupsOf({ metadata }: Csv, { groups }: Cluster): OperatorGroup[] {
  return groupsFor(metadata.annotations?.[GROUP_ANNOTATION], groups.inNamespace(metadata.namespace));
}

/** `applied` is what the install has written, which may be in namespaces that are not its targets. */
export function scopeRecordOf(
  { namespace: home, targets, serviceAccount, closed = [] }: Omit<Scope, 'group' | 'liveTargets'>,
  applied: Iterable<KubeObject>,
  { policies }: Cluster,
  previous?: ScopeRecord,
): ScopeRecord {
  const places = new Set([...targets, ...[...applied].flatMap(({ metadata }) => metadata.namespace ?? [])]);
  const isTeams = (name: string) =>
    name !== home && (policies.allowsTarget(home, name) || previous?.team?.includes(name));
  const team = policies.isGoverned(home)
    ? [...new Set([...[...places].filter(isTeams), ...closed])].sort()
    : [];
  return { targets, serviceAccount, ...(team.length > 0 && { team }), ...(closed.length > 0 && { closed }) };
}

/** Names the closed namespaces that the OperatorGroup still targets, or for which the bundle has roles. */
export function closedNamespaceWarnings(csv: Csv, withdrawn: KubeObject[], cluster: Cluster): Warning[] {
  const closed = closedTo(csv, cluster);
  if (closed.length === 0) return [];
  const targets = stillTargeted(groupsOf(csv, cluster), cluster.namespaces);
  const named = closed.filter(
    (name) => targets.includes(name) || withdrawn.some(({ metadata }) => metadata.namespace === name),
  );
  const { namespace: home } = csv.metadata;
  return cluster.policies.of(home).flatMap((policy) => {
    const outside = named.filter(
      (name) => !cluster.policies.selects(policy, name) && cluster.policies.isClosedTo(home, name),
    );
    const needs =
      `The policy no longer selects ${listOf(outside)}, so the operator's permissions there are withdrawn. ` +
      "Target only the team's namespaces in the OperatorGroup.";
    const { name } = policy.metadata;
    const message = describeViolations({ policy: name, violations: [{ objects: [], needs }] });
    return outside.length > 0 ? [{ reason: 'PolicyViolation' as const, message, policies: [name] }] : [];
  });
}
