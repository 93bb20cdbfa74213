// RBAC and webhooks that have outlived their operator, as OLM or a forced deletion leaves them.
import { isKept } from '../../api/bundle-extension.ts';
import { csvs } from '../../api/csv.ts';
import { MANAGED_LABEL, operatorsOf, OWNER_LABELS } from '../../api/labels.ts';
import {
  bindingsOf,
  hasUnknownBundle,
  isLabelledFor,
  readClusterRbac,
  servesOperator,
  unrecordedAmong,
} from '../../apply/remove/unrecorded-roles.ts';
import { uniqueBy } from '../../collections.ts';
import {
  apiServices,
  clusterRoleBindings,
  clusterRoles,
  isWebhookConfiguration,
  mutatingWebhooks,
  roleBindings,
  roles,
  type ServiceReference,
  services,
  validatingWebhooks,
} from '../../meta/builtin.ts';
import { shortened } from '../../meta/hash.ts';
import { keyOf, type KubeObject, type Manifest, parseKey } from '../../meta/object.ts';
import { describe, identityOf, type Resource } from '../../meta/resource.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { activeRevisions, csvKeyOf } from '../../state/revisions.ts';
import { listOf } from '../../text/prose.ts';
import { kubectlObject } from '../../text/shell.ts';
import type { Diagnosis } from '../model.ts';
import { ifAllowed, listIfAllowed } from '../visible-namespaces.ts';
import type { CheckContext } from './context.ts';

interface WebhookConfiguration extends KubeObject {
  webhooks?: { clientConfig: { service?: ServiceReference }; failurePolicy?: string }[];
}

const LABELLED_KINDS: Resource<KubeObject>[] = [
  clusterRoleBindings,
  roleBindings,
  clusterRoles,
  roles,
  apiServices,
];
const WEBHOOK_KINDS: Resource<KubeObject>[] = [validatingWebhooks, mutatingWebhooks];

export async function leftovers(context: CheckContext): Promise<Diagnosis[]> {
  const { access, unseen } = context;
  const list = async (resource: Resource<KubeObject>, labelSelector?: string) => {
    const found = await listIfAllowed(access.client, resource, {
      labelSelector,
      metadataOnly: labelSelector !== undefined,
    });
    if (!found) unseen.add(`${resource.kind}s were not checked, since you may not list them.`);
    return found ?? [];
  };
  const lists = await Promise.all([
    // An older OLM set only the owner's labels.
    ...LABELLED_KINDS.flatMap((kind) => [MANAGED_LABEL, OWNER_LABELS.name].map((label) => list(kind, label))),
    ...WEBHOOK_KINDS.map((kind) => list(kind)),
  ]);
  const objects = uniqueBy(lists.flat(), identityOf).filter(
    (object) => !object.metadata.deletionTimestamp && !isKept(object),
  );

  const byOwner = await ownerless(objects, context);
  const findings = [...byOwner].map(([owner, left]) => leftBy(owner, left));
  const reported = [...byOwner.values()].flat();
  for (const object of objects.filter((one) => isWebhookConfiguration(one) && !reported.includes(one)))
    findings.push(...(await missingServices(object, context)));
  return findings;
}

/** The objects whose owners are all gone, by the key of the CSV that they were made for. */
async function ownerless(
  objects: KubeObject[],
  { access, snapshot }: CheckContext,
): Promise<Map<string, KubeObject[]>> {
  const known = [
    ...snapshot.csvs.list().map(({ metadata }) => keyOf(metadata)),
    // The manager is still installing these, or clearing up after them.
    ...activeRevisions(snapshot).map(csvKeyOf),
  ];
  // A label contains the shortened form of a long name.
  const present = new Set(
    known.flatMap((key) => [key, keyOf({ ...parseKey(key), name: shortened(parseKey(key).name) })]),
  );
  const byOwner = new Map<string, KubeObject[]>();
  for (const object of objects) {
    const owners = ownersOf(object);
    if (owners[0] && !owners.some((owner) => present.has(owner)))
      byOwner.set(owners[0], [...(byOwner.get(owners[0]) ?? []), object]);
  }
  // OLM's copies of a CSV are not in the snapshot, and own the RBAC in their namespaces.
  for (const owner of byOwner.keys()) {
    const { namespace, name } = parseKey(owner);
    const isNamed = namespace && name && /^[\w.-]+\/[\w.-]+$/.test(owner);
    if (isNamed && (await access.client.get(csvs, { namespace, name }, { metadataOnly: true })))
      byOwner.delete(owner);
  }
  return byOwner;
}

function leftBy(owner: string, objects: KubeObject[]): Diagnosis {
  return {
    check: 'Leftover',
    severity: 'Problem',
    subject: `Leftovers of ${owner}`,
    message: `Its ClusterServiceVersion is gone, but these are still in force: ${listOf(objects.map(describe))}.`,
    fix: ['Unless you keep its workloads running without it, delete them:', ...objects.map(deletionOf)].join(
      '\n',
    ),
  };
}

/** An operator may register a webhook by itself, with no owner metadata. */
async function missingServices(
  configuration: WebhookConfiguration,
  { access }: CheckContext,
): Promise<Diagnosis[]> {
  for (const { clientConfig, failurePolicy } of configuration.webhooks ?? []) {
    const { service } = clientConfig;
    const isMissing =
      service &&
      (await ifAllowed(access.client.get(services, service, { metadataOnly: true }).then((found) => !found)));
    if (!isMissing) continue;
    const effect = failurePolicy === 'Ignore' ? 'go unchecked' : 'are refused';
    const message = `It calls Service ${keyOf(service)}, which does not exist, so the requests that it matches ${effect}.`;
    const fix = `Install again what served it, or delete it: ${deletionOf(configuration)}`;
    return [{ check: 'Leftover', severity: 'Problem', subject: describe(configuration), message, fix }];
  }
  return [];
}

function deletionOf({ kind, metadata: { name, namespace } }: KubeObject): string {
  return `kubectl ${namespace ? `-n ${namespace} ` : ''}delete ${kubectlObject(kind, name)}`;
}

/** ClusterRoles and their bindings that a bundle shipped under OLM, and that no installed operator accounts for. */
export async function unrecordedRoles({ access, snapshot, unseen }: CheckContext): Promise<Diagnosis[]> {
  const rbac = await ifAllowed(readClusterRbac(access.client));
  if (!rbac) {
    unseen.add(
      'The ClusterRoles that OLM left were not checked, since you may not list all roles and bindings.',
    );
    return [];
  }
  const csvs = snapshot.csvs.list();
  const isInUse = (object: KubeObject, bindings: Manifest[]) =>
    csvs.some(
      (csv) => isLabelledFor(object, csv) || bindings.some((binding) => servesOperator(binding, csv)),
    );
  const left = [
    ...unrecordedAmong(rbac.bindings, snapshot).filter((binding) => !isInUse(binding, [binding])),
    ...unrecordedAmong(rbac.roles, snapshot).filter((role) => !isInUse(role, bindingsOf(role, rbac))),
  ];
  const mayBeShipped = csvs.some((csv) => hasUnknownBundle(csv, snapshot));
  const ownerOf = (object: KubeObject) =>
    operatorsOf(object)[0] ?? object.metadata.labels?.[OWNER_LABELS.name];
  return [...new Set(left.map(ownerOf))].map((owner): Diagnosis => {
    const objects = left.filter((object) => ownerOf(object) === owner);
    const names = listOf(objects.map(describe));
    return {
      check: 'Leftover',
      severity: owner || !mayBeShipped ? 'Problem' : 'Note',
      subject: `Cluster-wide roles of ${owner ?? 'an unknown operator'}`,
      message: owner
        ? `That operator is not installed, but these are still in force: ${names}.`
        : `These came with a bundle, but no installed operator is known to have shipped them: ${names}.`,
      fix: ['Delete each that nothing else needs:', ...objects.map(deletionOf)].join('\n'),
    };
  });
}
