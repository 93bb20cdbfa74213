// Rights and webhooks that have outlived their operator, as OLM or a forced deletion leaves them.
import { isKept } from '../../api/bundle-extension.ts';
import { csvs } from '../../api/csv.ts';
import { MANAGED_LABEL, OWNER_LABELS } from '../../api/labels.ts';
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
import { keyOf, type KubeObject, parseKey } from '../../meta/object.ts';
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

const MARKED_KINDS: Resource<KubeObject>[] = [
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
    ...MARKED_KINDS.flatMap((kind) => [MANAGED_LABEL, OWNER_LABELS.name].map((label) => list(kind, label))),
    ...WEBHOOK_KINDS.map((kind) => list(kind)),
  ]);
  const objects = [...new Map(lists.flat().map((object) => [identityOf(object), object])).values()].filter(
    (object) => !object.metadata.deletionTimestamp && !isKept(object),
  );

  const byOwner = await ownerless(objects, context);
  const findings = [...byOwner].map(([owner, left]) => leftBy(owner, left));
  const reported = [...byOwner.values()].flat();
  for (const object of objects.filter((one) => isWebhookConfiguration(one) && !reported.includes(one)))
    findings.push(...(await unanswered(object, context)));
  return findings;
}

/** By the CSV that they were made for. */
async function ownerless(
  objects: KubeObject[],
  { access, snapshot }: CheckContext,
): Promise<Map<string, KubeObject[]>> {
  const known = [
    ...snapshot.csvs.list().map(({ metadata }) => keyOf(metadata)),
    // The manager is still installing these, or clearing up after them.
    ...activeRevisions(snapshot).map(csvKeyOf),
  ];
  // A label holds a long name in short.
  const present = new Set(
    known.flatMap((key) => [key, keyOf({ ...parseKey(key), name: shortened(parseKey(key).name) })]),
  );
  const byOwner = new Map<string, KubeObject[]>();
  for (const object of objects) {
    const owners = ownersOf(object);
    if (owners[0] && !owners.some((owner) => present.has(owner)))
      byOwner.set(owners[0], [...(byOwner.get(owners[0]) ?? []), object]);
  }
  // OLM's copies of a CSV are out of sight, and own the rights in their namespaces.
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

/** An operator may register a webhook by itself, with no mark on it. */
async function unanswered(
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
