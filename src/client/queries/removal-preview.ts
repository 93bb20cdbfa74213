// What removing an operator would delete, and what blocks the removal.
import pLimit from 'p-limit';
import type { BlockerStatus } from '../../api/blocker.ts';
import type { Csv } from '../../api/csv.ts';
import { operatorRevisions } from '../../api/operator-revision.ts';
import { isGlobal } from '../../api/scope.ts';
import { isWritten } from '../../apply/remove/removal.ts';
import { retentionTest } from '../../apply/remove/retention.ts';
import { findStranded, remainingOperators, strandedWarning } from '../../apply/remove/stranded-finalizers.ts';
import {
  leftRolesWarning,
  readClusterRbac,
  sortUnrecordedRoles,
  type UnrecordedRoles,
} from '../../apply/remove/unrecorded-roles.ts';
import { describedApis } from '../../catalog/csv-properties.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import { Discovery } from '../../kube/discovery.ts';
import { isGenerated } from '../../lifecycle/deletion-policy.ts';
import { relationsOf } from '../../lifecycle/dependents.ts';
import { crds } from '../../meta/builtin.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import { identityOf, joinApiVersion, type Resource, typeOf } from '../../meta/resource.ts';
import { inventoryOf } from '../../state/inventory.ts';
import { predecessorsOf } from '../../state/lineage.ts';
import { activeRevisions, revisionOf } from '../../state/revisions.ts';
import { subscriptionsOf } from '../../state/subscriptions.ts';
import { listOf } from '../../text/prose.ts';
import type { Access } from '../access.ts';
import { suspension } from '../commands/editing.ts';
import type { OperatorName, Removal, RemovalPreview } from '../model.ts';
import { findOperator, nameOf, type Operator, operatorsIn } from '../operators.ts';
import { type ClusterSnapshot, readSnapshot } from '../snapshot.ts';
import { ifAllowed, PARALLEL_READS, visibleFrom } from '../visible-namespaces.ts';
import { usesAmong } from './crd-uses.ts';
import { countObjects } from './custom-resources.ts';

export async function previewRemoval(
  access: Access,
  name: OperatorName,
  removal: Removal,
): Promise<RemovalPreview> {
  return (await surveyRemoval(access, name, removal)).preview;
}

export async function surveyRemoval(access: Access, name: OperatorName, removal: Removal) {
  // Any operator in the cluster may share a CRD or an object with it.
  const snapshot = await readSnapshot(access, await visibleFrom(access, name.namespace));
  const operator = findOperator(snapshot, name);
  const { csv } = operator;
  const relations = csv ? await relationsIn(access, csv, snapshot) : { dependencies: [], dependents: [] };
  const lineage = csv ? [csv, ...predecessorsOf(csv, snapshot)] : [];
  const roles = await unrecordedRolesOf(access, lineage, snapshot);
  // Without a Subscription or a package, only the CSV is deleted, and the manager looks for no roles.
  const [own, left] =
    operator.subscription || operator.package ? [roles.own, roles.left] : [[], [...roles.own, ...roles.left]];
  const warnings = csv
    ? [await strandedBy(access, csv, lineage, removal, snapshot), leftRolesWarning(csv, left)]
    : [];
  const { going, kept } = csv ? await objectsOf(access, csv, snapshot) : { going: [], kept: [] };
  const preview: RemovalPreview = {
    ...nameOf(operator),
    removal,
    csv: csv?.metadata.name,
    objects: [...going, ...own].map(referenceTo),
    keptObjects: kept.map(referenceTo),
    crds: csv ? await crdOutcomes(access, csv, removal, snapshot) : [],
    ...relations,
    objection: blockerOf(operator, removal, relations.dependents, snapshot),
    warnings: warnings.filter((warning) => warning !== undefined),
    unseen:
      snapshot.sees(operatorRevisions) || !csv
        ? []
        : ["You may not see all of its objects, nor other teams' operators that need it or its CRDs."],
  };
  return { operator, snapshot, preview };
}

async function relationsIn(
  access: Access,
  csv: Csv,
  snapshot: ClusterSnapshot,
): Promise<Pick<RemovalPreview, 'dependencies' | 'dependents'>> {
  const operators = operatorsIn(snapshot);
  const installed = [...new Set(operators.flatMap((operator) => operator.csv ?? []))];
  const hasData = async (crd: string) => {
    const owner = installed.find((other) => describedApis(other, 'owned').some((api) => api.crd === crd));
    const count = owner && (await countObjects(access, owner, crd));
    return (count?.inScope ?? 0) + (count?.elsewhere ?? 0) > 0;
  };
  const { dependents, unneeded } = await relationsOf(csv, { cluster: snapshot, installed, hasData });
  const named = (other: Csv) =>
    nameOf(operators.find((operator) => operator.csv === other) ?? other.metadata);
  return {
    dependencies: unneeded.map(named),
    dependents: dependents.map(({ dependent, requirement }) => ({ ...named(dependent), requirement })),
  };
}

/** Only a user who sees every operator can tell whose a role is. */
async function unrecordedRolesOf(
  { client }: Access,
  lineage: Csv[],
  snapshot: ClusterSnapshot,
): Promise<UnrecordedRoles> {
  const seesAll = !snapshot.visible && snapshot.sees(operatorRevisions) && lineage.length > 0;
  const rbac = seesAll ? await ifAllowed(readClusterRbac(client)) : undefined;
  return rbac ? sortUnrecordedRoles(lineage, rbac, snapshot) : { own: [], left: [] };
}

async function strandedBy(
  { client }: Access,
  csv: Csv,
  lineage: Csv[],
  removal: Removal,
  snapshot: ClusterSnapshot,
): Promise<string | undefined> {
  const targets = acceptedTargets(csv) ?? [];
  const discovery = new Discovery(client);
  const resources = new Map<string, Resource>();
  for (const { crd, group, version, kind } of describedApis(csv, 'owned')) {
    const resource = crd && (await discovery.resourceFor(joinApiVersion(group, version), kind));
    if (!resource) continue;
    const isPurged =
      removal === 'Purge' && isOwnCrd(crd, csv, snapshot) && (resource.namespaced || isGlobal(targets));
    // An operator that the user cannot see may serve a cluster-scoped object.
    if (!isPurged && (resource.namespaced || !snapshot.visible)) resources.set(crd, resource);
  }
  const operators = remainingOperators(snapshot, lineage);
  return strandedWarning(
    await findStranded(client, { resources: [...resources.values()], targets, operators }),
  );
}

/** Whether the CSV's bundle brought the CRD. A user who may not read the revision is told that it did. */
function isOwnCrd(name: string, csv: Csv, snapshot: ClusterSnapshot): boolean {
  const revision = revisionOf(csv.metadata, snapshot);
  return !revision || inventoryOf(revision).entries.has(identityOf({ ...typeOf(crds), metadata: { name } }));
}

/** The objects that were written for this CSV alone. */
async function objectsOf(
  { client }: Access,
  csv: Csv,
  snapshot: ClusterSnapshot,
): Promise<{ going: KubeObject[]; kept: KubeObject[] }> {
  const own = revisionOf(csv.metadata, snapshot);
  const others = activeRevisions(snapshot).filter((other) => other !== own);
  const isShared = (identity: string) => others.some((other) => inventoryOf(other).entries.has(identity));
  const entries = [...inventoryOf(own).entries]
    .filter(([identity, entry]) => isWritten(entry) && entry.purpose !== 'crd' && !isShared(identity))
    .map(([, entry]) => entry);
  const discovery = new Discovery(client);
  const isRetained = retentionTest(client, (workload) => {
    const identity = identityOf(workload);
    return inventoryOf(own).entries.has(identity) || isShared(identity);
  });
  const stays = await pLimit(PARALLEL_READS).map(entries, async (entry) => {
    const resource = await discovery.resourceFor(entry.apiVersion, entry.kind);
    const live = resource && (await ifAllowed(client.get(resource, entry.metadata, { metadataOnly: true })));
    return live && ifAllowed(isRetained(live, resource));
  });
  return { going: entries.filter((_, at) => !stays[at]), kept: entries.filter((_, at) => stays[at]) };
}

function referenceTo({ kind, metadata: { name, namespace } }: KubeObject): RemovalPreview['objects'][number] {
  return { kind, name, namespace };
}

async function crdOutcomes(
  access: Access,
  csv: Csv,
  removal: Removal,
  snapshot: ClusterSnapshot,
): Promise<RemovalPreview['crds']> {
  const uses = usesAmong(operatorsIn(snapshot).filter((other) => other.csv !== csv));
  const outcomes: RemovalPreview['crds'] = [];
  for (const name of new Set(describedApis(csv, 'owned').flatMap(({ crd }) => crd ?? []))) {
    const count = await countObjects(access, csv, name);
    const reasons = [
      ...(uses.get(name)?.users.map(keyOf) ?? []),
      ...(count?.elsewhere ? ["objects outside the operator's scope"] : []),
      ...(isOwnCrd(name, csv, snapshot) ? [] : ['whoever installed it']),
    ];
    const keptFor = (removal === 'Purge' && listOf(reasons)) || undefined;
    outcomes.push({ name, isDeleted: removal === 'Purge' && !keptFor, keptFor, objects: count?.inScope });
  }
  return outcomes;
}

function blockerOf(
  operator: Operator,
  removal: Removal,
  dependents: RemovalPreview['dependents'],
  snapshot: ClusterSnapshot,
): BlockerStatus | undefined {
  const { name, subscription, csv } = operator;
  if (subscription?.spec.suspend) return { reason: 'Suspended', message: suspension(operator) };
  if (dependents.length > 0) {
    const needs = listOf(
      dependents.map((dependent) => `${keyOf(dependent)} requires ${dependent.requirement}`),
    );
    return {
      reason: 'RequiredByDependents',
      message: `${name} is still needed: ${needs}. Uninstall what needs it first.`,
    };
  }
  const others = (csv ? subscriptionsOf(csv, snapshot) : []).filter(
    (other) => other !== subscription && !other.metadata.deletionTimestamp && !isGenerated(other),
  );
  if (others.length > 0) {
    const names = others.map(({ metadata }) => metadata.name);
    const message = `${csv?.metadata.name} is also wanted by Subscription ${listOf(names)}. Delete that first: kubectl -n ${operator.namespace} delete subscription ${names.join(' ')}`;
    return { reason: 'SubscribedTwice', message };
  }
  if (removal === 'Purge' && !subscription && !operator.package) {
    const message = `${name} was applied by hand, so its CRDs are not Steward's to purge. Uninstall it without purging, and delete them with kubectl.`;
    return { reason: 'AppliedByHand', message };
  }
  return undefined;
}
