// Takes over objects that are not Steward's: those that the operator itself has created, and, when its Subscription asks
// for that, those of an operator that Helm or kubectl installed.
import { Blocker } from '../../api/blocker.ts';
import { isKept } from '../../api/bundle-extension.ts';
import { isManaged, MANAGED, TAKEN_OVER_ANNOTATION } from '../../api/labels.ts';
import {
  clusterRoleBindings,
  clusterRoles,
  crds,
  isDataObject,
  namespaces,
  serviceAccounts,
} from '../../meta/builtin.ts';
import { fieldsOf, toFieldsV1 } from '../../meta/field-sets.ts';
import { type KubeObject, type ManagedFields, type Manifest, stamped } from '../../meta/object.ts';
import { describe, groupKindOf, isKind, type Resource } from '../../meta/resource.ts';
import { recordsAt, textAt } from '../../meta/strings.ts';
import { isLongRunning } from '../../meta/workloads.ts';
import { callsOf } from '../../render/extension/callers.ts';
import type { Installation, Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { observe, type Observed } from '../../state/observed.ts';
import { FIELD_MANAGER } from '../../state/other-writers.ts';
import { type Owner, ownersOf } from '../../state/owner-metadata.ts';
import { listOf } from '../../text/prose.ts';
import type { Writer } from '../writer.ts';
import { operatorsEntries } from './operator-created.ts';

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

/**
 * Labels the object as managed and gives the result, or nothing if `decideClaim` is to decide on the object as it is. That
 * goes for any that Steward or OLM has labelled. Throws a Blocker if the Subscription asks to adopt another operator's object.
 */
export async function adopt(
  item: Rendered,
  found: Observed,
  resource: Resource<KubeObject>,
  { owner, writer }: { owner: Owner; writer: Writer },
  cluster: Cluster,
): Promise<Observed | undefined> {
  if (isManaged(found) || ownersOf(found).length > 0) return undefined;
  if (item.purpose === 'userRole' || found.kind === namespaces.kind) return undefined;
  // Only the platform team can hand a team something outside its namespace.
  const isAsked =
    asksToAdopt(owner, cluster) &&
    (found.metadata.namespace === owner.namespace || !cluster.policies.isGoverned(owner.namespace));
  if (!isAsked && owner.predecessors.length === 0) return undefined;
  const live = (await cluster.client.get(resource, item.object.metadata)) as Manifest | undefined;
  if (!live || isManaged(live)) return live && observe(live);

  const isOperators = await operatorsEntries(live, owner, cluster);
  if (!isOperators && !isAsked) return undefined;
  if (!isOperators) await checkAdoptable(live, owner, cluster);
  // In an object that stores data, the earlier writer keeps its fields, so that no apply removes them.
  const storesData =
    isKept(item.object) || isDataObject(item.object) || isKind<KubeObject>(item.object, crds);
  const isEarlier = isOperators ?? (({ manager = '' }: ManagedFields) => INSTALLERS.test(manager));
  const managedFields = storesData ? undefined : inherited(live, isEarlier);
  // The object would otherwise be collected with the old version's pod or Deployment.
  const takeover = isOperators && {
    ownerReferences: null,
    annotations: { [TAKEN_OVER_ANNOTATION]: owner.name },
  };
  const { resourceVersion } = live.metadata;
  const { metadata } = await writer.patch(resource, live, {
    metadata: { resourceVersion, labels: MANAGED, managedFields, ...takeover },
  });
  return observe(stamped({ ...live, metadata }, { labels: MANAGED }));
}

async function checkAdoptable(live: Manifest, owner: Owner, cluster: Cluster): Promise<void> {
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

/** Makes the earlier writer's fields Steward's, or else no upgrade could remove one. */
function inherited(
  { apiVersion, metadata: { managedFields: entries = [] } }: KubeObject,
  isEarlier: (entry: ManagedFields) => boolean,
): ManagedFields[] | undefined {
  const passesOn = (entry: ManagedFields) =>
    isEarlier(entry) && !entry.subresource && entry.apiVersion === apiVersion;
  const [first, ...rest] = entries.filter(passesOn);
  if (!first) return undefined;
  const fieldsV1 = toFieldsV1([first, ...rest].flatMap((entry) => [...fieldsOf(entry)]));
  return [
    ...entries.filter((entry) => !passesOn(entry)),
    { ...first, manager: FIELD_MANAGER, operation: 'Apply', fieldsV1 },
  ];
}
