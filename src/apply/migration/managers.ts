// Once a version is gone from a CRD, server-side apply fails on every object whose `managedFields` still name it.
import { isRecord, type ManagedFields } from '../../meta/object.ts';
import { splitApiVersion } from '../../meta/resource.ts';

type FieldSet = Record<string, unknown>;

/** The same managers with the same fields, under a version that stays. Nothing if no entry needs that. */
export function relabelled(
  entries: ManagedFields[] | undefined,
  dropped: string[],
  apiVersion: string,
): ManagedFields[] | undefined {
  const isStale = (entry: ManagedFields) => dropped.includes(splitApiVersion(entry.apiVersion ?? '').version);
  if (!entries?.some(isStale)) return undefined;

  // The API server would keep only one of two entries that now differ in nothing but their fields.
  const merged = new Map<string, ManagedFields>();
  for (const given of entries) {
    const entry = isStale(given) ? { ...given, apiVersion } : given;
    const identity = JSON.stringify([entry.manager, entry.operation, entry.apiVersion, entry.subresource]);
    const duplicate = merged.get(identity)?.fieldsV1;
    merged.set(
      identity,
      duplicate ? { ...entry, fieldsV1: union(duplicate, entry.fieldsV1 ?? duplicate) } : entry,
    );
  }
  return [...merged.values()];
}

/** In FieldsV1, a field with no children is in the set by being present. One with children needs a "." entry. */
function union(a: FieldSet, b: FieldSet): FieldSet {
  const [aIsLeaf, bIsLeaf] = [a, b].map((set) => Object.keys(set).length === 0);
  const all = { ...(aIsLeaf !== bIsLeaf && { '.': {} }), ...a, ...b };
  return Object.fromEntries(
    Object.entries(all).map(([key, child]) => {
      const [left, right] = [a[key], b[key]];
      return [key, isRecord(left) && isRecord(right) ? union(left, right) : child];
    }),
  );
}
