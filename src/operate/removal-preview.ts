// What removing an operator would delete, and what stands in the way.
import type { Csv } from '../api/csv.ts';
import { operatorRevisions } from '../api/operator-revision.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { tiesOf } from '../controllers/removal/dependencies.ts';
import { isGenerated } from '../controllers/removal/policy.ts';
import { subscriptionsOf } from '../controllers/subscription/links.ts';
import { inventoryOf } from '../install/inventory.ts';
import { revisionOf } from '../install/revisions.ts';
import { crds } from '../meta/builtin.ts';
import { keyOf } from '../meta/object.ts';
import { identityOf, typeOf } from '../meta/resource.ts';
import { listOf } from '../text/prose.ts';
import type { Access } from './access.ts';
import { usesAmong } from './crd-uses.ts';
import { countObjects } from './custom-resources.ts';
import { suspension } from './editing.ts';
import type { Objection, OperatorName, Removal, RemovalPreview } from './model.ts';
import { findOperator, nameOf, type Operator, operatorsIn } from './operators.ts';
import { reachFrom } from './reach.ts';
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
  const preview: RemovalPreview = {
    ...nameOf(operator),
    removal,
    csv: csv?.metadata.name,
    objects: csv ? objectsOf(csv, sight) : [],
    crds: csv ? await fateOfCrds(access, csv, removal, sight) : [],
    ...ties,
    objection: objectionTo(operator, removal, ties.dependents, sight),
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

function objectsOf(csv: Csv, sight: Sight): RemovalPreview['objects'] {
  const own = revisionOf(csv.metadata, sight);
  const others = sight.revisions.list().filter((other) => other !== own && other.spec.state !== 'Superseded');
  const isShared = (identity: string) => others.some((other) => inventoryOf(other).entries.has(identity));
  return [...inventoryOf(own).entries]
    .filter(([identity, entry]) => entry.fingerprint !== undefined && !isShared(identity))
    .filter(([, { purpose }]) => purpose !== 'crd' && purpose !== 'userRole')
    .map(([, { kind, metadata }]) => ({ kind, name: metadata.name, namespace: metadata.namespace }));
}

async function fateOfCrds(
  access: Access,
  csv: Csv,
  removal: Removal,
  sight: Sight,
): Promise<RemovalPreview['crds']> {
  const uses = usesAmong(operatorsIn(sight).filter((other) => other.csv !== csv));
  const revision = revisionOf(csv.metadata, sight);
  const fates: RemovalPreview['crds'] = [];
  for (const name of new Set(describedApis(csv, 'owned').flatMap(({ crd }) => crd ?? []))) {
    const count = await countObjects(access, csv, name);
    const identity = identityOf({ ...typeOf(crds), metadata: { name } });
    const reasons = [
      ...(uses.get(name)?.users.map(keyOf) ?? []),
      ...(count?.elsewhere ? ["objects outside the operator's scope"] : []),
      ...(revision && !inventoryOf(revision).entries.has(identity) ? ['whoever installed it'] : []),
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
