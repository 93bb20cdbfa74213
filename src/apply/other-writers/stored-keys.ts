// Finds the keys that an operator or a person has stored in a shipped Secret or ConfigMap, where managedFields alone mislead.
import { secrets } from '../../meta/builtin.ts';
import { fieldsOf, toFieldsV1 } from '../../meta/field-sets.ts';
import type { KubeObject, ManagedFields, Manifest } from '../../meta/object.ts';
import { isKind, type Resource } from '../../meta/resource.ts';
import { asText, recordAt } from '../../meta/strings.ts';
import type { Cluster } from '../../state/cluster.ts';
import { observe, type Observed } from '../../state/observed.ts';
import { isOwnApply, OLM_MANAGERS } from '../../state/other-writers.ts';
import { dereferencePatch } from '../../state/owner-metadata.ts';

const DATA_FIELDS = ['data', 'binaryData'] as const;
/** The field manager that is given the keys which no writer has on record. */
const UNKNOWN_WRITER = 'unknown';

/** Needs the whole object. An apply of `stringData` is recorded under that field, and takes `data` from nobody. */
export function storedKeysOf(live: Manifest): string[] {
  const { managedFields = [] } = live.metadata;
  const own = managedFields.filter(
    (entry) => isOwnApply(entry) || OLM_MANAGERS.includes(entry.manager ?? ''),
  );
  const others = managedFields.filter((entry) => !own.includes(entry));
  const sets = (entries: ManagedFields[], key: string, fields?: readonly string[]) =>
    entries.some((entry) => keysSetBy(entry, fields).includes(key));
  return DATA_FIELDS.flatMap((field) => Object.keys(recordAt(live, field))).filter(
    (key) =>
      sets(others, key, ['stringData']) ||
      (!sets(own, key, DATA_FIELDS) && (sets(others, key) || !sets(own, key))),
  );
}

/** The API server tracks the keys of `data` exactly, and those of `stringData` not at all. */
export function withoutStringData(object: Manifest): Manifest {
  if (!isKind(object, secrets) || !('stringData' in object)) return object;
  const textsAt = (field: string) =>
    Object.entries(recordAt(object, field)).map(([key, value]) => [key, asText(value)] as const);
  const encoded = textsAt('stringData').map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
  return { ...object, stringData: undefined, data: Object.fromEntries([...textsAt('data'), ...encoded]) };
}

/**
 * Prepares a live object so that an apply can keep its stored keys. Gives the resulting object, as the cache has it and
 * whole. The apply names the version that the cache has, so it fails if the object has changed since.
 */
export async function protectStoredKeys(
  live: Observed,
  resource: Resource<KubeObject>,
  { client }: Cluster,
  { dryRun }: { dryRun?: boolean },
): Promise<{ live: Observed; whole?: Manifest }> {
  const found = (await client.get(resource, live.metadata)) as Manifest | undefined;
  if (!found) return { live };
  const [refiled, ownerPatch] = [managedFieldsKeeping(found), dereferencePatch(found)];
  const whole = refiled ? { ...found, metadata: { ...found.metadata, managedFields: refiled } } : found;
  const managedFields = refiled?.some(isOwnApply) ? refiled : undefined;
  if (dryRun || (!managedFields && !ownerPatch)) return { live, whole };
  const metadata = { ...ownerPatch, managedFields, resourceVersion: found.metadata.resourceVersion };
  const patched = await client.patch(resource, live.metadata, { metadata }, { metadataOnly: true });
  return { live: observe(patched), whole };
}

/**
 * The object's managedFields with each stored key under its writer and not under Steward, or nothing if they are so
 * already. Otherwise an apply that leaves out such a key, or all of `data`, would remove it.
 */
function managedFieldsKeeping(live: Manifest): ManagedFields[] | undefined {
  const { managedFields: entries = [] } = live.metadata;
  const misfiled = storedKeysOf(live).filter(
    (key) => !entries.some((entry) => !isOwnApply(entry) && keysSetBy(entry, DATA_FIELDS).includes(key)),
  );
  if (misfiled.length === 0) return undefined;

  const pathOf = (key: string) =>
    JSON.stringify([key in recordAt(live, 'data') ? 'f:data' : 'f:binaryData', `f:${key}`]);
  const unknown = entries.find(({ manager }) => manager === UNKNOWN_WRITER) ?? {
    manager: UNKNOWN_WRITER,
    operation: 'Update',
    apiVersion: live.apiVersion,
    fieldsType: 'FieldsV1',
  };
  const writerOf = (key: string) =>
    entries.find((entry) => !isOwnApply(entry) && keysSetBy(entry).includes(key)) ?? unknown;
  return [...new Set([...entries, ...misfiled.map(writerOf)])].map((entry) => {
    const kept = [...fieldsOf(entry)].filter((field) => !misfiled.map(pathOf).includes(field));
    const gained = misfiled.filter((key) => writerOf(key) === entry).map(pathOf);
    return { ...entry, fieldsV1: toFieldsV1([...kept, ...gained]) };
  });
}

function keysSetBy(
  { fieldsV1 }: ManagedFields,
  fields: readonly string[] = [...DATA_FIELDS, 'stringData'],
): string[] {
  return fields
    .flatMap((field) => Object.keys(recordAt(fieldsV1, `f:${field}`)))
    .flatMap((key) => (key.startsWith('f:') ? key.slice(2) : []));
}
