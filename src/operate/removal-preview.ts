// What removing an operator would delete, and what stands in the way.
import pLimit from 'p-limit';
import { isKept } from '../api/bundle-extension.ts';
import type { Csv } from '../api/csv.ts';
import { operatorRevisions } from '../api/operator-revision.ts';
import { isGlobal } from '../api/scope.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { acceptedTargets } from '../check/overlap.ts';
import { tiesOf } from '../controllers/removal/dependencies.ts';
import { isGenerated } from '../controllers/removal/policy.ts';
import { subscriptionsOf } from '../controllers/subscription/links.ts';
import { usedByWorkloads } from '../install/in-use.ts';
import { inventoryOf } from '../install/inventory.ts';
import { predecessorsOf } from '../install/lineage.ts';
import { revisionOf } from '../install/revisions.ts';
import { isDataObject, storedKeysOf } from '../install/stored-keys.ts';
import { findStranded, remainingOperators, strandedWarning } from '../install/stranded-finalizers.ts';
import {
  leftRolesWarning,
  readClusterRbac,
  sortUnrecordedRoles,
  type UnrecordedRoles,
} from '../install/unrecorded-roles.ts';
import { Discovery } from '../kube/discovery.ts';
import { crds } from '../meta/builtin.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import { identityOf, joinApiVersion, type Resource, typeOf } from '../meta/resource.ts';
import { listOf } from '../text/prose.ts';
import type { Access } from './access.ts';
import { usesAmong } from './crd-uses.ts';
import { countObjects } from './custom-resources.ts';
import { suspension } from './editing.ts';
import type { Objection, OperatorName, Removal, RemovalPreview } from './model.ts';
import { findOperator, nameOf, type Operator, operatorsIn } from './operators.ts';
import { ifAllowed, PARALLEL_READS, reachFrom } from './reach.ts';
import { readSight, type Sight } from './sight.ts';

export async function previewRemoval(
  access: Access,
  name: OperatorName,
  removal: Removal,
): Promise<RemovalPreview> {
  return (await surveyRemoval(access, name, removal)).preview;
}

export async function surveyRemoval(access: Access, name: OperatorName, removal: Removal) {
  // Any operator in the cluster may share a CRD or an object with it.
  const sight = await readSight(access, await reachFrom(access, name.namespace));
  const operator = findOperator(sight, name);
  const { csv } = operator;
  const ties = csv ? await tiesIn(access, csv, sight) : { dependencies: [], dependents: [] };
  const line = csv ? [csv, ...predecessorsOf(csv, sight)] : [];
  const roles = await unrecordedRolesOf(access, line, sight);
  // Without a Subscription or a package, only the CSV is deleted, and the manager looks for no roles.
  const [own, left] =
    operator.subscription || operator.package ? [roles.own, roles.left] : [[], [...roles.own, ...roles.left]];
  const warnings = csv
    ? [await strandedBy(access, csv, line, removal, sight), leftRolesWarning(csv, left)]
    : [];
  const { going, kept } = csv ? await objectsOf(access, csv, sight) : { going: [], kept: [] };
  const preview: RemovalPreview = {
    ...nameOf(operator),
    removal,
    csv: csv?.metadata.name,
    objects: [...going, ...own].map(referenceTo),
    keptObjects: kept.map(referenceTo),
    crds: csv ? await fateOfCrds(access, csv, removal, sight) : [],
    ...ties,
    objection: objectionTo(operator, removal, ties.dependents, sight),
    warnings: warnings.filter((warning) => warning !== undefined),
    unseen:
      sight.sees(operatorRevisions) || !csv
        ? []
        : ["You may not see all of its objects, nor other teams' operators that need it or its CRDs."],
  };
  return { operator, sight, preview };
}

async function tiesIn(
  access: Access,
  csv: Csv,
  sight: Sight,
): Promise<Pick<RemovalPreview, 'dependencies' | 'dependents'>> {
  const operators = operatorsIn(sight);
  const installed = [...new Set(operators.flatMap((operator) => operator.csv ?? []))];
  const holdsData = async (crd: string) => {
    const owner = installed.find((other) => describedApis(other, 'owned').some((api) => api.crd === crd));
    const count = owner && (await countObjects(access, owner, crd));
    return (count?.inScope ?? 0) + (count?.elsewhere ?? 0) > 0;
  };
  const { blockers, unneeded } = await tiesOf(csv, { cluster: sight, installed, holdsData });
  const named = (other: Csv) =>
    nameOf(operators.find((operator) => operator.csv === other) ?? other.metadata);
  return {
    dependencies: unneeded.map(named),
    dependents: blockers.map(({ dependent, requirement }) => ({ ...named(dependent), requirement })),
  };
}

/** Only a user who sees every operator can tell whose a role is. */
async function unrecordedRolesOf({ client }: Access, line: Csv[], sight: Sight): Promise<UnrecordedRoles> {
  const seesAll = !sight.reach && sight.sees(operatorRevisions) && line.length > 0;
  const rbac = seesAll ? await ifAllowed(readClusterRbac(client)) : undefined;
  return rbac ? sortUnrecordedRoles(line, rbac, sight) : { own: [], left: [] };
}

async function strandedBy(
  { client }: Access,
  csv: Csv,
  line: Csv[],
  removal: Removal,
  sight: Sight,
): Promise<string | undefined> {
  const targets = acceptedTargets(csv) ?? [];
  const discovery = new Discovery(client);
  const resources = new Map<string, Resource>();
  for (const { crd, group, version, kind } of describedApis(csv, 'owned')) {
    const resource = crd && (await discovery.resourceFor(joinApiVersion(group, version), kind));
    if (!resource) continue;
    const isPurged =
      removal === 'Purge' && isOwnCrd(crd, csv, sight) && (resource.namespaced || isGlobal(targets));
    // An operator that is out of the user's sight may serve a cluster-scoped object.
    if (!isPurged && (resource.namespaced || !sight.reach)) resources.set(crd, resource);
  }
  const operators = remainingOperators(sight, line);
  return strandedWarning(
    await findStranded(client, { resources: [...resources.values()], targets, operators }),
  );
}

/** Whether its bundle brought the CRD. A user who may not read the revision is told that it did. */
function isOwnCrd(name: string, csv: Csv, sight: Sight): boolean {
  const revision = revisionOf(csv.metadata, sight);
  return !revision || inventoryOf(revision).entries.has(identityOf({ ...typeOf(crds), metadata: { name } }));
}

/** The objects that were written for it alone. */
async function objectsOf(
  { client }: Access,
  csv: Csv,
  sight: Sight,
): Promise<{ going: KubeObject[]; kept: KubeObject[] }> {
  const own = revisionOf(csv.metadata, sight);
  const others = sight.revisions.list().filter((other) => other !== own && other.spec.state !== 'Superseded');
  const isShared = (identity: string) => others.some((other) => inventoryOf(other).entries.has(identity));
  const entries = [...inventoryOf(own).entries]
    .filter(([identity, entry]) => entry.fingerprint !== undefined && !isShared(identity))
    .map(([, entry]) => entry)
    .filter(({ purpose }) => purpose !== 'crd' && purpose !== 'userRole');
  const discovery = new Discovery(client);
  const isInUse = usedByWorkloads(client, (workload) => {
    const identity = identityOf(workload);
    return inventoryOf(own).entries.has(identity) || isShared(identity);
  });
  const stays = await pLimit(PARALLEL_READS).map(entries, async (entry) => {
    const resource = await discovery.resourceFor(entry.apiVersion, entry.kind);
    const live =
      resource &&
      (await ifAllowed(client.get(resource, entry.metadata, { metadataOnly: !isDataObject(entry) })));
    if (!live) return false;
    const holdsData = isDataObject(live) && storedKeysOf(live).length > 0;
    return isKept(live) || holdsData || ifAllowed(isInUse(live));
  });
  return { going: entries.filter((_, at) => !stays[at]), kept: entries.filter((_, at) => stays[at]) };
}

function referenceTo({ kind, metadata: { name, namespace } }: KubeObject): RemovalPreview['objects'][number] {
  return { kind, name, namespace };
}

async function fateOfCrds(
  access: Access,
  csv: Csv,
  removal: Removal,
  sight: Sight,
): Promise<RemovalPreview['crds']> {
  const uses = usesAmong(operatorsIn(sight).filter((other) => other.csv !== csv));
  const fates: RemovalPreview['crds'] = [];
  for (const name of new Set(describedApis(csv, 'owned').flatMap(({ crd }) => crd ?? []))) {
    const count = await countObjects(access, csv, name);
    const reasons = [
      ...(uses.get(name)?.users.map(keyOf) ?? []),
      ...(count?.elsewhere ? ["objects outside the operator's scope"] : []),
      ...(isOwnCrd(name, csv, sight) ? [] : ['whoever installed it']),
    ];
    const keptFor = (removal === 'Purge' && listOf(reasons)) || undefined;
    fates.push({ name, isDeleted: removal === 'Purge' && !keptFor, keptFor, objects: count?.inScope });
  }
  return fates;
}

function objectionTo(
  operator: Operator,
  removal: Removal,
  dependents: RemovalPreview['dependents'],
  sight: Sight,
): Objection | undefined {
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
  const others = (csv ? subscriptionsOf(csv, { cluster: sight }) : []).filter(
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
