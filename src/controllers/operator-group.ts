// Keeps the OperatorGroups of a namespace current: their targets, their APIs, and their roles for users.
import type { Context } from '../actions/context.ts';
import { Blocker, orBlocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import { groupNamespacesOf, PROVIDED_APIS_ANNOTATION } from '../api/labels.ts';
import { type OperatorGroup, operatorGroups, type OperatorGroupStatus } from '../api/operator-group.ts';
import { progressOf, type Reason } from '../api/reasons.ts';
import type { Scope } from '../api/scope.ts';
import { StandaloneObjects } from '../apply/standalone.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { formatApi } from '../catalog/properties.ts';
import { modesFor, targetsOf } from '../check/scope.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { pollDelay } from '../kube/timing.ts';
import { clusterRoles, serviceAccounts } from '../meta/builtin.ts';
import { conditionOf, dated, withUpdateTime } from '../meta/conditions.ts';
import { sameJson } from '../meta/hash.ts';
import type { KubeObject, Manifest } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';
import { recordsAt } from '../meta/strings.ts';
import { renderGroupRoles } from '../render/user-roles.ts';
import type { Cluster } from '../state/cluster.ts';
import { revisionOf } from '../state/revisions.ts';
import { createController, onEither, type Result, withGeneration, writeStatus } from './controller.ts';

/** Operators tend to arrive together, and each change to a group's roles makes Kubernetes aggregate them anew. */
const APIS_DELAY = 1000;

export function operatorGroupController(context: Context): WorkQueue {
  const { cluster } = context;
  const standalone = new StandaloneObjects(cluster);
  const reconcile = (namespace: string) => keepGroups(namespace, standalone, context);
  const queue = createController(context, { name: 'operator-group', isPerTeam: true, reconcile });
  onEither(cluster.groups, ({ metadata }) => queue.add(metadata.namespace));
  onEither(cluster.csvs, ({ metadata }) => queue.addLowPriority(metadata.namespace, APIS_DELAY));
  // An adoption may write the revision and leave the CSV as it is.
  cluster.revisions.onChange((current, previous) => {
    if (!current || !previous) queue.addLowPriority((current ?? previous)?.spec.namespace ?? '', APIS_DELAY);
  });
  cluster.objects.onChange((object) =>
    groupNamespacesOf(object).forEach((namespace) => queue.addLowPriority(namespace, APIS_DELAY)),
  );
  cluster.namespaces.onChange((current, previous) => {
    if (sameJson(current?.metadata.labels, previous?.metadata.labels)) return;
    for (const { metadata, spec } of cluster.groups.list()) if (spec?.selector) queue.add(metadata.namespace);
  });
  return queue;
}

async function keepGroups(
  namespace: string,
  standalone: StandaloneObjects,
  { cluster }: Context,
): Promise<Result | void> {
  let missingSince: string | undefined;
  for (const group of cluster.groups.inNamespace(namespace)) {
    const name = group.spec?.serviceAccountName;
    const account = name
      ? await cluster.client.get(serviceAccounts, { name, namespace }, { metadataOnly: true })
      : undefined;
    const status = statusOf(group, account, cluster);
    missingSince ??= conditionOf(status.conditions, 'OperatorGroupServiceAccount')?.lastTransitionTime;
    await writeStatus(cluster.client, operatorGroups, group, status);
  }

  const roles: Manifest[] = [];
  for (const group of cluster.groups.inNamespace(namespace))
    roles.push(...(await publishApis(group, cluster)));
  await standalone.applyOnly(clusterRoles, roles, cluster.objects.ofGroupsIn(namespace));
  if (missingSince) return { retryIn: pollDelay(missingSince) };
}

interface Fault {
  type: string;
  status: 'True';
  reason: Reason;
  message: string;
}

function statusOf(
  group: OperatorGroup,
  account: KubeObject | undefined,
  cluster: Cluster,
): OperatorGroupStatus {
  const targets = orBlocker(() => targetsOf(group, cluster.namespaces));
  const scope = orBlocker(() => cluster.scopeOf(group.metadata.namespace));
  const conditions: Fault[] = [];
  const add = (type: string, reason: Reason, message: string) =>
    conditions.push({ type, status: 'True', reason, message });
  if (scope instanceof Blocker && scope.reason === 'TooManyOperatorGroups')
    add('MultipleOperatorGroup', 'MultipleOperatorGroupsFound', scope.message);
  if (targets instanceof Blocker) add('InvalidTargets', targets.reason, targets.message);
  if (group.spec?.serviceAccountName && !account) {
    const message = `ServiceAccount ${group.spec.serviceAccountName} does not exist. Create it, or clear spec.serviceAccountName.`;
    add('OperatorGroupServiceAccount', 'ServiceAccountNotFound', message);
  }
  const { name, namespace, uid } = account?.metadata ?? {};
  const status = {
    serviceAccountRef: account && { ...typeOf(account), name, namespace, uid },
    namespaces: targets instanceof Blocker ? undefined : targets,
    observedGeneration: group.metadata.generation,
    conditions: dated(withReadiness(conditions, scope, group), group.status?.conditions),
  };
  return withUpdateTime('lastUpdated', status, group.status);
}

function withReadiness(faults: Fault[], scope: Scope | Blocker, group: OperatorGroup) {
  const modes = scope instanceof Blocker ? scope : orBlocker(() => modesFor(scope));
  const fault = faults[0] ?? (modes instanceof Blocker ? modes : undefined);
  const { reason, message } = fault ?? {
    reason: 'TargetsResolved',
    message: 'Operators can be installed here.',
  };
  const ready = { type: 'Ready', status: fault ? 'False' : 'True', reason, message } as const;
  return withGeneration([...faults, ready, ...progressOf(fault)], group);
}

/** Updates the group's annotation of provided APIs, and returns the `olm.og.*` roles that aggregate them. */
async function publishApis(group: OperatorGroup, cluster: Cluster): Promise<Manifest[]> {
  const { metadata, spec } = group;
  const listed = metadata.annotations?.[PROVIDED_APIS_ANNOTATION] ?? '';
  // A static group has the APIs that its owner has listed.
  if (spec?.staticProvidedAPIs)
    return renderGroupRoles(
      group,
      listed.split(',').flatMap((api) => api.trim() || []),
    );

  const present = cluster.csvs.inNamespace(metadata.namespace);
  const admitted = apisOf(present.filter((csv) => revisionOf(csv.metadata, cluster)));
  const unadopted = apisOf(present).filter((api) => !admitted.includes(api));
  const roles: Manifest[] = [];
  const provided = new Set(admitted);
  for (const [level, role] of renderGroupRoles(group, []).entries()) {
    const roleWith = (apis: string[]) => renderGroupRoles(group, apis.toSorted())[level] ?? role;
    // Anyone who can write a CSV can claim any API, so a CSV with no revision keeps only what the role has already.
    const live = unadopted.length > 0 ? await cluster.client.get(clusterRoles, role.metadata) : undefined;
    const kept = unadopted.filter((api) =>
      selectorsOf(live).some((selector) => sameJson([selector], selectorsOf(roleWith([api])))),
    );
    roles.push(roleWith([...admitted, ...kept]));
    for (const api of kept) provided.add(api);
  }

  const wanted = [...provided].sort().join(',');
  if (wanted !== listed) {
    const patch = { metadata: { annotations: { [PROVIDED_APIS_ANNOTATION]: wanted } } };
    await cluster.client.patch(operatorGroups, metadata, patch);
  }
  return roles;
}

function apisOf(csvs: Csv[]): string[] {
  return [...new Set(csvs.flatMap((csv) => describedApis(csv, 'owned').map(formatApi)))];
}

function selectorsOf(role: Manifest | undefined): unknown[] {
  return recordsAt(role, 'aggregationRule', 'clusterRoleSelectors');
}
