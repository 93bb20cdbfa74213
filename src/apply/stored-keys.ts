// The keys that an operator or a person has stored in a shipped Secret or ConfigMap. No write of Steward's changes one.
import type { Warning } from '../api/csv-status.ts';
import { configMaps, secrets } from '../meta/builtin.ts';
import { fieldsOf, toFieldsV1 } from '../meta/field-sets.ts';
import type { KubeObject, ManagedFields, Manifest } from '../meta/object.ts';
import { describe, isKind, type Resource } from '../meta/resource.ts';
import { asText, recordAt } from '../meta/strings.ts';
import type { Cluster } from '../state/cluster.ts';
import { isOwnApply, keysSetBy, observe, type Observed } from '../state/observed.ts';
import { csvReferences, dereferencePatch } from '../state/owner-metadata.ts';
import { listOf } from '../text/prose.ts';
import { OLM_MANAGERS } from './ownership/handover.ts';

const DATA_FIELDS = ['data', 'binaryData'] as const;
/** The field manager that is given the keys which no writer has on record. */
const UNKNOWN_WRITER = 'unknown';

export function isDataObject(object: KubeObject): boolean {
  return [secrets, configMaps].some((resource) => isKind<KubeObject>(object, resource));
}

/** Needs the whole object. An apply of `stringData` is recorded under that field, and takes `data` from nobody. */
export function storedKeysOf(live: Manifest): string[] {
  const { managedFields = [] } = live.metadata;
  // A value that OLM wrote came from an earlier release, so it counts as Steward's own.
  const own = managedFields.filter(
    (entry) => isOwnApply(entry) || OLM_MANAGERS.includes(entry.manager ?? ''),
  );
  const others = managedFields.filter((entry) => !own.includes(entry));
  const sets = (entries: ManagedFields[], key: string, fields?: readonly string[]) =>
    entries.some((entry) => keysSetBy(entry, fields).includes(key));
  return [...valuesOf(live).keys()].filter(
    (key) =>
      sets(others, key, ['stringData']) ||
      (!sets(own, key, DATA_FIELDS) && (sets(others, key) || !sets(own, key))),
  );
}

/** The API server tracks the keys of `data` exactly, and those of `stringData` not at all. */
export function withoutStringData(object: Manifest): Manifest {
  if (!isKind(object, secrets) || !('stringData' in object)) return object;
  return { ...object, stringData: undefined, data: Object.fromEntries(valuesOf(object)) };
}

/** Whether a CSV owns the object by reference, or a key that was left to its writer has been removed since. */
export function needsProtecting(live: Observed, leftKeys: string[] = []): boolean {
  return csvReferences(live).length > 0 || leftKeys.some((key) => !live.foreignKeys?.includes(key));
}

/** Prepares a live object so that an apply keeps its stored keys. Gives the resulting object, and the keys to leave out. */
export async function protectStoredKeys(
  wanted: Manifest,
  live: Observed,
  resource: Resource<KubeObject>,
  { client }: Cluster,
  { dryRun }: { dryRun?: boolean },
): Promise<{ live: Observed; leftKeys: string[] }> {
  const whole = (await client.get(resource, live.metadata)) as Manifest | undefined;
  // The apply names the version that the cache has, so it fails if the object has changed since.
  if (!whole) return { live, leftKeys: [] };
  const leftKeys = keysToLeave(wanted, whole);
  const [managedFields, ownerPatch] = [managedFieldsKeeping(whole), dereferencePatch(whole)];
  if (dryRun || (!managedFields && !ownerPatch)) return { live, leftKeys };
  const metadata = { ...ownerPatch, managedFields, resourceVersion: whole.metadata.resourceVersion };
  const patched = await client.patch(resource, live.metadata, { metadata }, { metadataOnly: true });
  return { live: observe(patched), leftKeys };
}

/** The stored keys for which the release has another value. */
function keysToLeave(wanted: Manifest, live: Manifest): string[] {
  const [ours, theirs] = [valuesOf(wanted), valuesOf(live)];
  return storedKeysOf(live).filter((key) => ours.has(key) && ours.get(key) !== theirs.get(key));
}

export function withoutKeys(wanted: Manifest, keys: string[]): Manifest {
  const fields = DATA_FIELDS.filter((field) => wanted[field]).map((field) => [
    field,
    Object.fromEntries(Object.entries(recordAt(wanted, field)).filter(([key]) => !keys.includes(key))),
  ]);
  return { ...wanted, ...(Object.fromEntries(fields) as object) };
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
  if (misfiled.length === 0 || !entries.some(isOwnApply)) return undefined;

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

/** A key that the release ships empty is there to be filled in, so that is worth no warning. */
export function overriddenWarning(wanted: Manifest, left: string[]): Warning | undefined {
  const values = valuesOf(wanted);
  const keys = left.filter((key) => values.get(key));
  if (keys.length === 0) return undefined;
  return {
    reason: 'FieldContested',
    message:
      `${describe(wanted)} keeps what someone else stored in ${listOf(keys)}, in place of the release's value. ` +
      "Remove the key to get the release's.",
  };
}

/** The values as the API server stores them, which for a Secret is in base64. */
function valuesOf(object: Manifest): Map<string, string> {
  const entriesAt = (field: string) =>
    Object.entries(recordAt(object, field)).map(([key, value]) => [key, asText(value)] as const);
  const encoded = entriesAt('stringData').map(
    ([key, text]) => [key, Buffer.from(text).toString('base64')] as const,
  );
  return new Map([...DATA_FIELDS.flatMap(entriesAt), ...encoded]);
}
