// OLM records no owner on the ClusterRoles and ClusterRoleBindings that a bundle ships. If Steward has adopted an operator
// without finding its bundle, no inventory lists them either, so their labels and subjects must tell whose they are.
import { isKept } from '../../api/bundle-extension.ts';
import type { Csv } from '../../api/csv.ts';
import { isManaged, operatorName, operatorsOf, OWNER_LABELS } from '../../api/labels.ts';
import { packageOfCsv } from '../../catalog/csv-properties.ts';
import { roleNamedBy, subjectOf, subjectsOf } from '../../check/rbac.ts';
import type { KubeClient } from '../../kube/client.ts';
import { clusterRoleBindings, clusterRoles, roleBindings } from '../../meta/builtin.ts';
import { keyOf, type KubeObject, type Manifest } from '../../meta/object.ts';
import { describe, identityOf } from '../../meta/resource.ts';
import { textAt } from '../../meta/strings.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { revisionOf } from '../../state/revisions.ts';
import { listOf } from '../../text/prose.ts';
import { kubectlObject } from '../../text/shell.ts';

interface ClusterRbac {
  roles: KubeObject[];
  /** ClusterRoleBindings and RoleBindings, whole. */
  bindings: Manifest[];
}

export interface UnrecordedRoles {
  /** The roles and bindings that are this operator's, and nobody else's. */
  own: KubeObject[];
  /** Those that are, or may be, this operator's, but that someone else may need. */
  left: KubeObject[];
}

export async function readClusterRbac(client: KubeClient): Promise<ClusterRbac> {
  const [roles, ...bindings] = await Promise.all([
    client.list(clusterRoles, { metadataOnly: true }),
    client.list(clusterRoleBindings),
    client.list(roleBindings),
  ]);
  return { roles, bindings: bindings.flat() };
}

export function hasUnknownBundle(csv: Csv, installs: ClusterState): boolean {
  return revisionOf(csv.metadata, installs)?.spec.origin === undefined;
}

/** The cluster-scoped objects among these that are labelled as an operator's, but that no install owns or lists. */
export function unrecordedAmong<T extends KubeObject>(objects: T[], cluster: ClusterState): T[] {
  const isUnowned = (object: KubeObject) => {
    const { namespace, labels = {}, ownerReferences = [], deletionTimestamp } = object.metadata;
    const hasOwner = ownerReferences.length + ownersOf(object).length > 0 || OWNER_LABELS.kind in labels;
    const isLabelled = isManaged(object) || OWNER_LABELS.name in labels || operatorsOf(object).length > 0;
    return isLabelled && !namespace && !deletionTimestamp && !hasOwner && !isKept(object);
  };
  const isRecorded = (object: KubeObject) =>
    cluster.revisions.byIndex('object', identityOf(object)).length > 0;
  return objects.filter((object) => isUnowned(object) && !isRecorded(object));
}

/** Whether the object's labels name the CSV or its package. OLM sets `olm.owner` alone when it overwrites an object. */
export function isLabelledFor(object: KubeObject, csv: Csv): boolean {
  const { name, namespace } = csv.metadata;
  return (
    object.metadata.labels?.[OWNER_LABELS.name] === name ||
    operatorsOf(object).includes(operatorName(packageOfCsv(csv) ?? '', namespace))
  );
}

/** Whether a binding grants something to a ServiceAccount that the CSV names. */
export function servesOperator(binding: Manifest, csv: Csv): boolean {
  return subjectsOf(binding).some((subject) => accountsOf(csv).includes(subject));
}

export function bindingsOf(role: KubeObject, { bindings }: Pick<ClusterRbac, 'bindings'>): Manifest[] {
  return bindings.filter((binding) => {
    const { kind, name } = roleNamedBy(binding);
    return kind === role.kind && name === role.metadata.name;
  });
}

/** `lineage` has the CSVs of the operator that is being uninstalled. */
export function sortUnrecordedRoles(
  lineage: Csv[],
  rbac: ClusterRbac,
  installs: ClusterState,
): UnrecordedRoles {
  const keys = lineage.map(({ metadata }) => keyOf(metadata));
  const others = installs.csvs.list().filter(({ metadata }) => !keys.includes(keyOf(metadata)));
  const packages = lineage.flatMap((csv) => packageOfCsv(csv) ?? []);
  const components = lineage.map((csv) => operatorName(packageOfCsv(csv) ?? '', csv.metadata.namespace));
  const ownAccounts = lineage
    .flatMap(accountsOf)
    .filter((key) => !key.endsWith(':default') && !others.flatMap(accountsOf).includes(key));
  // Another install of the package may ship the same names, and OLM does not label an object for every install.
  const mayBeShared = others.some(
    (other) =>
      hasUnknownBundle(other, installs) &&
      (packages.includes(packageOfCsv(other) ?? '') ||
        lineage.some(({ metadata }) => metadata.name === other.metadata.name)),
  );
  const isUnknown = lineage.some((csv) => hasUnknownBundle(csv, installs));

  const isLabelled = (object: KubeObject) => lineage.some((csv) => isLabelledFor(object, csv));
  const isOthers = (object: KubeObject) =>
    operatorsOf(object).some((name) => !components.includes(name)) ||
    others.some((csv) => isLabelledFor(object, csv));
  // Anyone may put a component label on an object of their own, so that label alone does not show that OLM made it.
  const isOlmsAlone = (object: KubeObject) =>
    (isManaged(object) || OWNER_LABELS.name in (object.metadata.labels ?? {})) && !isOthers(object);
  const servesOnlyIt = (binding: Manifest) =>
    subjectsOf(binding).length > 0 && subjectsOf(binding).every((subject) => ownAccounts.includes(subject));
  /** Whether the object's labels name no other operator, and none of these bindings ties it to one that stays. */
  const isNobodys = (object: KubeObject, bindings: Manifest[]) =>
    isUnknown &&
    !isOthers(object) &&
    !bindings.some((binding) =>
      others.some((csv) => isLabelledFor(binding, csv) || servesOperator(binding, csv)),
    );

  const sorted: UnrecordedRoles = { own: [], left: [] };
  for (const binding of unrecordedAmong(rbac.bindings, installs)) {
    const servesIt = isUnknown && lineage.some((csv) => servesOperator(binding, csv));
    const isShipped =
      isLabelled(binding) && !mayBeShared && !others.some((csv) => servesOperator(binding, csv));
    if (isOlmsAlone(binding) && (isShipped || (servesIt && servesOnlyIt(binding)))) sorted.own.push(binding);
    else if (isLabelled(binding) || servesIt || isNobodys(binding, [binding])) sorted.left.push(binding);
  }
  const goes = (binding: Manifest) =>
    sorted.own.includes(binding) ||
    (ownersOf(binding).length > 0 && ownersOf(binding).every((key) => keys.includes(key)));
  for (const role of unrecordedAmong(rbac.roles, installs)) {
    const bindings = bindingsOf(role, rbac);
    const staying = bindings.filter((binding) => !goes(binding) && !servesOnlyIt(binding));
    if (isLabelled(role) && isOlmsAlone(role) && !mayBeShared && staying.length === 0) sorted.own.push(role);
    else if (isLabelled(role) || staying.length < bindings.length || isNobodys(role, bindings))
      sorted.left.push(role);
  }
  return sorted;
}

export function leftRolesWarning({ metadata }: Csv, left: KubeObject[]): string | undefined {
  const [first] = left;
  return (
    first &&
    `These stay, since they may have come with ${metadata.name} but cannot be shown to be its alone: ${listOf(left.map(describe), { limit: 10 })}. ` +
      `Delete each that nothing else needs, as in: kubectl delete ${kubectlObject(first.kind, first.metadata.name)}`
  );
}

function accountsOf({ metadata: { namespace }, spec }: Csv): string[] {
  const { permissions = [], clusterPermissions = [], deployments = [] } = spec.install.spec ?? {};
  return [
    ...[...permissions, ...clusterPermissions].map(({ serviceAccountName }) => serviceAccountName),
    ...deployments.map((deployment) => textAt(deployment, 'spec', 'template', 'spec', 'serviceAccountName')),
  ].flatMap((name) => (name ? subjectOf({ namespace, name }) : []));
}
