// What the API server does to an object as it decodes it: pruning, and then defaulting. Neither changes its input.
import { isRecord } from '../../meta/object.ts';
import { childOf, type Path, type Schema } from './schema.ts';

const TYPE_FIELDS = ['apiVersion', 'kind'];
const METADATA_FIELDS = new Set([
  'annotations',
  'creationTimestamp',
  'deletionGracePeriodSeconds',
  'deletionTimestamp',
  'finalizers',
  'generateName',
  'generation',
  'labels',
  'managedFields',
  'name',
  'namespace',
  'ownerReferences',
  'resourceVersion',
  'selfLink',
  'uid',
]);

/** `lost` has the topmost fields that were pruned. */
export function prune(object: unknown, root: Schema): { value: unknown; lost: Path[] } {
  const lost: Path[] = [];

  /** A list that keeps unknown fields passes that on to its items. */
  const visit = (value: unknown, schema: Schema | undefined, path: Path, inOpenList = false): unknown => {
    const isOpen = inOpenList || schema?.keepsUnknown;
    if (isOpen && !schema) return value;
    if (Array.isArray(value))
      return value.map((item, at) => visit(item, schema?.items, [...path, at], isOpen));
    if (!isRecord(value)) return value;

    return kept(value, path, (name, field) => {
      if (schema?.isResource && TYPE_FIELDS.includes(name)) return field;
      if (schema?.isResource && name === 'metadata' && isRecord(field)) {
        return kept(field, [...path, name], (key, entry) => (METADATA_FIELDS.has(key) ? entry : undefined));
      }
      const child = childOf(schema, name);
      if (!child) return isOpen ? field : undefined;
      if (field !== null || child.nullable) return visit(field, child, [...path, name]);
      // A default is about to take the null's place.
      if (child.default !== undefined) lost.push([...path, name]);
      return child.default === undefined ? undefined : null;
    });
  };

  const kept = (record: object, path: Path, keep: (name: string, field: unknown) => unknown) => {
    const entries = Object.entries(record).map(([name, field]) => [name, keep(name, field)] as const);
    for (const [name, field] of entries) if (field === undefined) lost.push([...path, name]);
    return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
  };

  return { value: root.isNeverPruned ? object : visit(object, root, []), lost };
}

export function withDefaults(given: unknown, schema: Schema | undefined): unknown {
  if (!schema) return given;
  const isUnset = given === undefined || (given === null && !schema.nullable);
  const value = isUnset ? (schema.default ?? given) : given;
  if (Array.isArray(value)) return value.map((item) => withDefaults(item, schema.items));
  if (!isRecord(value)) return value;

  const fields = new Map(Object.entries(value));
  for (const [name, field] of schema.fields) {
    if (field.default !== undefined && !fields.has(name)) fields.set(name, undefined);
  }
  return Object.fromEntries(
    [...fields].map(([name, field]) => [name, withDefaults(field, childOf(schema, name))]),
  );
}
