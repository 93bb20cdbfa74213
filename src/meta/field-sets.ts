// The sets of fields in `managedFields`, as flat sets that can be joined and subtracted.
import { isRecord, type ManagedFields } from './object.ts';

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
      : `[${key.startsWith('k:') ? Object.values(JSON.parse(key.slice(2)) as object).join() : key.slice(2)}]`,
  );
  return parts.join('').slice(1);
}

function keysOf(field: string): string[] {
  return JSON.parse(field) as string[];
}
