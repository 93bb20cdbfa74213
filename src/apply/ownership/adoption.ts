// Takes over the objects of an operator that Helm or kubectl installed, when its Subscription asks for that.
import { Blocker } from '../../api/blocker.ts';
import { isKept } from '../../api/bundle-extension.ts';
import { isManaged, MANAGED } from '../../api/labels.ts';
import { clusterRoleBindings, clusterRoles, crds, namespaces, serviceAccounts } from '../../meta/builtin.ts';
import { fieldsOf, toFieldsV1 } from '../../meta/field-sets.ts';
import { type KubeObject, type ManagedFields, type Manifest, stamped } from '../../meta/object.ts';
import { describe, groupKindOf, isKind, type Resource } from '../../meta/resource.ts';
import { recordsAt, textAt } from '../../meta/strings.ts';
import { isLongRunning } from '../../meta/workloads.ts';
import { callsOf } from '../../render/extension/callers.ts';
import type { Installation, Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { FIELD_MANAGER, observe, type Observed } from '../../state/observed.ts';
import { type Owner, ownersOf } from '../../state/owner-metadata.ts';
import { listOf } from '../../text/prose.ts';
import { isDataObject } from '../stored-keys.ts';
import type { Writer } from '../writer.ts';

const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
const INSTALLERS = /^(helm|kubectl|kubectl-client-side-apply|kubectl-create)$/;

function asksToAdopt(
  { package: name, namespace }: Pick<Owner, 'package' | 'namespace'>,
  cluster: Cluster,
): boolean {
  return cluster.subscriptions.inNamespace(namespace).some(({ spec }) => spec.name === name && spec.adopt);
}

/** Whether the Subscription asks to adopt, and one of the operator's workloads exists already. */
export async function isAdopting(
  installation: Installation,
  objects: Rendered[],
  cluster: Cluster,
): Promise<boolean> {
  if (!asksToAdopt({ package: installation.package, namespace: installation.scope.namespace }, cluster))
    return false;
  for (const { object } of objects.filter((item) => isLongRunning(item.object))) {
    const resource = await cluster.apis.resourceFor(object.apiVersion, object.kind);
    if (resource && (await cluster.client.get(resource, object.metadata, { metadataOnly: true })))
      return true;
  }
  return false;
}

/** An object that Steward or OLM has labelled, or that has an owner, is never adopted: `decideClaim` decides on it. */
export function isAdoptable({ purpose }: Rendered, live: Observed, owner: Owner, cluster: Cluster): boolean {
  const isUnowned = !isManaged(live) && ownersOf(live).length === 0;
  return (
    isUnowned &&
    // Only the platform team can hand a team something outside its namespace.
    (live.metadata.namespace === owner.namespace || !cluster.policies.isGoverned(owner.namespace)) &&
    purpose !== 'userRole' &&
    !isKind<KubeObject>(live, namespaces) &&
    asksToAdopt(owner, cluster)
  );
}

/** Labels the object as managed, and gives the result. Throws a Blocker if the object is not this operator's. */
export async function adopt(
  item: Rendered,
  resource: Resource<KubeObject>,
  { owner, writer }: { owner: Owner; writer: Writer },
  cluster: Cluster,
): Promise<Observed | undefined> {
  const live = (await cluster.client.get(resource, item.object.metadata)) as Manifest | undefined;
  if (!live || isManaged(live)) return live && observe(live);
  const reason =
    whyNotAdoptable(live, owner.namespace) ??
    (await whyNotAdoptableByBindings(live, owner.namespace, cluster));
  if (reason) {
    throw new Blocker(
      'OwnerConflict',
      `${describe(live)} is not adopted, because ${reason}. Subscribe where that operator runs, or remove it.`,
    );
  }
  // A StatefulSet that differs from the bundle's in an immutable field is replaced before Kubernetes can release its claims.
  if (textAt(live, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete') {
    throw new Blocker(
      'OwnerConflict',
      `${describe(live)} is not adopted, because its claims would be deleted with it. Set its persistentVolumeClaimRetentionPolicy.whenDeleted to Retain.`,
    );
  }
  // In an object that stores data, the earlier installer keeps its fields, so that no apply removes them.
  const storesData =
    isKept(item.object) || isDataObject(item.object) || isKind<KubeObject>(item.object, crds);
  const managedFields = storesData
    ? undefined
    : inherited(live.metadata.managedFields ?? [], live.apiVersion);
  const { resourceVersion } = live.metadata;
  const { metadata } = await writer.patch(resource, live, {
    metadata: { resourceVersion, labels: MANAGED, managedFields },
  });
  return observe(stamped({ ...live, metadata }, { labels: MANAGED }));
}

function whyNotAdoptable(live: Manifest, namespace: string): string | undefined {
  const { labels = {}, annotations = {}, ownerReferences: [owner] = [] } = live.metadata;
  if (owner) return `${owner.kind} ${owner.name} owns it`;
  if ('kubernetes.io/bootstrapping' in labels) return 'it is part of Kubernetes';
  const release = annotations[RELEASE_NAMESPACE] ?? namespace;
  if (release !== namespace) return `its Helm release is in namespace ${release}`;

  const accounts = recordsAt(live, 'subjects').filter(({ kind }) => kind === serviceAccounts.kind);
  const served = [...accounts, ...callsOf(live)].map(
    (party) => textAt(party, 'namespace') ?? live.metadata.namespace ?? '',
  );
  const isElsewhere =
    live.metadata.namespace !== namespace && served.length > 0 && !served.includes(namespace);
  return isElsewhere ? `it serves namespace ${listOf([...new Set(served)])}` : undefined;
}

/** A ClusterRole does not say whose it is, but its bindings do. */
async function whyNotAdoptableByBindings(
  live: Manifest,
  namespace: string,
  { client }: Cluster,
): Promise<string | undefined> {
  if (groupKindOf(live) !== groupKindOf(clusterRoles)) return undefined;
  const bindings = (await client.list(clusterRoleBindings)).filter(
    (binding) => textAt(binding, 'roleRef', 'name') === live.metadata.name,
  );
  const reasons = bindings.map((binding) => whyNotAdoptable(binding, namespace));
  return reasons.every(Boolean) ? reasons[0] : undefined;
}

/** Makes the earlier installer's fields Steward's, or else no upgrade could remove one. */
function inherited(entries: ManagedFields[], apiVersion: string): ManagedFields[] | undefined {
  const isInstallers = (entry: ManagedFields) =>
    INSTALLERS.test(entry.manager ?? '') && !entry.subresource && entry.apiVersion === apiVersion;
  const [first, ...rest] = entries.filter(isInstallers);
  if (!first) return undefined;
  const fieldsV1 = toFieldsV1([first, ...rest].flatMap((entry) => [...fieldsOf(entry)]));
  return [
    ...entries.filter((entry) => !isInstallers(entry)),
    { ...first, manager: FIELD_MANAGER, operation: 'Apply', fieldsV1 },
  ];
}
