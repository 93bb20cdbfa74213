// Makes Steward the owner of the fields that OLM, or a restore, wrote. Apply removes only what nobody else owns,
// so without this a field that the next version drops would stay for ever.
import { MANAGED_LABEL } from '../../api/labels.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { describeField, type FieldSet, fieldsOf, toFieldsV1 } from '../../meta/field-sets.ts';
import type { KubeObject, ManagedFields, Manifest } from '../../meta/object.ts';
import { type Resource, typeOf } from '../../meta/resource.ts';
import { valueAt } from '../../meta/strings.ts';
import { isServer } from '../../meta/workloads.ts';
import { FIELD_MANAGER } from '../../state/observed.ts';

export const OLM_MANAGERS = ['olm', 'catalog', 'olm.install'];
const MANAGED_FIELD = JSON.stringify(['f:metadata', 'f:labels', `f:${MANAGED_LABEL}`]);
const REPLICAS = JSON.stringify(['f:spec', 'f:replicas']);

export interface Inheritance {
  managedFields: ManagedFields[];
  /** What the next apply then removes or resets, because Steward does not set it so. */
  surplus: string[];
}

export interface Succession {
  resource: Resource<KubeObject>;
  live: KubeObject;
  wanted: Manifest;
  /** Whoever made a workload counts as OLM, under any name. Only safe where changes are reviewed first. */
  trustsMaker: boolean;
}

/**
 * Steward gets each field that is as a fresh install would have it, defaults included, and all that OLM set in a
 * workload. What people added stays theirs. Nothing is written.
 */
export async function inheritanceOf(succession: Succession, client: KubeClient): Promise<Inheritance> {
  const { live, wanted, trustsMaker } = succession;
  const entries = await entriesOf(succession, client);
  const afterReplacing = await entriesAfterReplacing(succession, client);
  const isOlms = (entry: ManagedFields) =>
    OLM_MANAGERS.includes(entry.manager ?? '') || (trustsMaker && fieldsOf(entry).has(MANAGED_FIELD));
  const isWanted = (field: string) => field !== REPLICAS || valueAt(wanted, 'spec', 'replicas') !== undefined;

  const shares = entries.map((entry) => {
    const own = [...fieldsOf(entry)];
    const passesOn =
      !entry.subresource &&
      entry.apiVersion === live.apiVersion &&
      (entry.operation === 'Update' || isOlms(entry));
    const matching = afterReplacing(entry);
    const isTaken = (field: string) =>
      passesOn && isWanted(field) && (matching.has(field) || (isServer(live) && isOlms(entry)));
    const taken = own.filter(isTaken);
    const left = own.filter((field) => !isTaken(field));
    return { entry, taken, left, surplus: taken.filter((field) => !matching.has(field)) };
  });
  const stewards: ManagedFields = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    apiVersion: live.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: toFieldsV1(shares.flatMap(({ taken }) => taken)),
  };
  const others = shares.flatMap(({ entry, left }) =>
    left.length > 0 ? { ...entry, fieldsV1: toFieldsV1(left) } : [],
  );
  const surplus = shares.flatMap((share) => share.surplus).map(describeField);
  return {
    managedFields: [...others, stewards],
    surplus: surplus.filter((path) => path.startsWith('spec.')),
  };
}

/** An object from before fields were tracked gets an owner for them all at its first apply. */
async function entriesOf({ resource, live }: Succession, client: KubeClient): Promise<ManagedFields[]> {
  const { name, namespace, managedFields } = live.metadata;
  if (managedFields) return managedFields;
  const nothing = { ...typeOf(live), metadata: { name, namespace } };
  return (
    (await client.apply(resource, nothing, { dryRun: true, metadataOnly: true })).metadata.managedFields ?? []
  );
}

/** Replacing an object takes from each owner the fields that change, so a dry run shows which of them match. */
async function entriesAfterReplacing(
  { resource, live, wanted }: Succession,
  client: KubeClient,
): Promise<(entry: ManagedFields) => FieldSet> {
  const metadata = { ...wanted.metadata, resourceVersion: live.metadata.resourceVersion };
  const options = { dryRun: true, metadataOnly: true, fieldManager: 'steward-rehearsal' };
  const reply = await client.replace(resource, { ...wanted, metadata }, options).catch((error: unknown) => {
    if (!hasStatus(error, 400, 403, 422)) throw error;
  });
  return ({ manager, operation }) =>
    fieldsOf(
      reply?.metadata.managedFields?.find(
        (entry) => entry.manager === manager && entry.operation === operation && !entry.subresource,
      ),
    );
}
