// The sets of fields in `managedFields`, as flat sets that can be joined and subtracted.
import { sameJson } from './hash.ts';
import { isRecord, type ManagedFields } from './object.ts';
import { type Path, valueAt } from './strings.ts';

/** Each member is a path, as a JSON list of keys such as `f:spec` and `k:{"name":"manager"}`. */
export type FieldSet = ReadonlySet<string>;

export function fieldsOf({ fieldsV1 = {} }: Pick<ManagedFields, 'fieldsV1'> = {}): FieldSet {
  const walk = (node: unknown, path: string[]): string[] => {
    const children = Object.entries(isRecord(node) ? node : {});
    if (children.length === 0) return path.length > 0 ? [JSON.stringify(path)] : [];
    return children.flatMap(([key, child]) => walk(child, key === '.' ? path : [...path, key]));
  };
  return new Set(walk(fieldsV1, []));
}

export function toFieldsV1(fields: Iterable<string>): Record<string, unknown> {
  const root: Record<string, unknown> = {};
  for (const field of fields) {
    const node = keysOf(field).reduce((parent, key) => (parent[key] ??= {}) as typeof root, root);
    node['.'] = {};
  }
  return root;
}

/** As in `spec.containers[manager].image`. */
export function describeField(field: string): string {
  const parts = keysOf(field).map((key) =>
    key.startsWith('f:')
      ? `.${key.slice(2)}`
      : `[${key.startsWith('k:') ? Object.values(itemKeyOf(key)).join() : key.slice(2)}]`,
  );
  return parts.join('').slice(1);
}

/** The fields that have no member of any of the sets inside them. */
export function leavesOf(fields: FieldSet, ...others: FieldSet[]): string[] {
  const parents = new Set([fields, ...others].flatMap((set) => [...set].flatMap(parentsOf)));
  return [...fields].filter((field) => !parents.has(field));
}

export function parentsOf(field: string): string[] {
  const keys = keysOf(field);
  return keys.slice(1).map((_, at) => JSON.stringify(keys.slice(0, at + 1)));
}

/** Where a field is in this object, if the object has a value there. */
export function locate(object: unknown, field: string): Path | undefined {
  const path: Path = [];
  for (const key of keysOf(field)) path.push(stepTo(key, valueAt(object, ...path)));
  return valueAt(object, ...path) == null ? undefined : path;
}

/** The part of an object that one writer owns. Applying it under that writer's name changes nothing. */
export function ownedPart(value: unknown, fields: unknown): unknown {
  const children = Object.entries(isRecord(fields) ? fields : {}).filter(([key]) => key !== '.');
  if (children.length === 0) return value;
  const parts = children
    .map(([key, inner]) => ({ key, inner, step: stepTo(key, value) }))
    .filter(({ step }) => valueAt(value, step) !== undefined)
    .map(({ key, inner, step }) => ({ key, step, part: ownedPart(valueAt(value, step), inner) }));
  if (!Array.isArray(value)) return Object.fromEntries(parts.map(({ step, part }) => [step, part]));
  return parts
    .sort((a, b) => Number(a.step) - Number(b.step))
    .map(({ key, part }) => (isRecord(part) && key.startsWith('k:') ? { ...itemKeyOf(key), ...part } : part));
}

/** The name of a map's key, or the position of a list's item, which is -1 if the list lacks it. */
function stepTo(key: string, parent: unknown): string | number {
  if (key.startsWith('f:')) return key.slice(2);
  const wanted: unknown = JSON.parse(key.slice(2));
  // A manifest may leave out a port's protocol, which is one of its keys.
  const hasKey = (item: unknown) =>
    Object.entries(itemKeyOf(key)).every(
      ([name, value]) => (valueAt(item, name) ?? (name === 'protocol' ? 'TCP' : undefined)) === value,
    );
  const items: unknown[] = Array.isArray(parent) ? parent : [];
  return items.findIndex((item) => (key.startsWith('k:') ? hasKey(item) : sameJson(item, wanted)));
}

function itemKeyOf(key: string): object {
  return JSON.parse(key.slice(2)) as object;
}

export function keysOf(field: string): string[] {
  return JSON.parse(field) as string[];
}
