// Walks over the text in a JSON value.
import { fromJson, toJson } from './json.ts';
import { isRecord } from './object.ts';

export type Path = (string | number)[];

/** A copy with each string replaced. Keys are left as they are. */
export function mapStrings<T>(value: T, change: (text: string, path: Path) => string, path: Path = []): T {
  if (typeof value === 'string') return change(value, path) as T;
  if (Array.isArray(value)) return value.map((item, at) => mapStrings(item, change, [...path, at])) as T;
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, mapStrings(item, change, [...path, key])]);
  return Object.fromEntries(entries) as T;
}

/** A copy with one word put for another, in keys too. Neither may contain a character that JSON escapes. */
export function replaceWord<T>(value: T, word: string, replacement: string): T {
  return fromJson(toJson(value).replaceAll(word, () => replacement)) as T;
}

export function valueAt(value: unknown, ...path: Path): unknown {
  return path.reduce<unknown>(
    (parent, key) =>
      typeof parent === 'object' && parent && Object.hasOwn(parent, key)
        ? Reflect.get(parent, key)
        : undefined,
    value,
  );
}

/** A copy with another value at a path that exists. `undefined` removes a map's key. */
export function withValueAt<T>(parent: T, [step, ...rest]: Path, value: unknown): T {
  if (step === undefined) return value as T;
  const inner = withValueAt(valueAt(parent, step), rest, value);
  if (Array.isArray(parent)) return parent.with(Number(step), inner) as T;
  const entries = Object.entries({ ...parent, [step]: inner });
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined)) as T;
}

/** Go reads the names of fields in any case, so catalogs and bundles get away with that. */
export function fieldOf(value: unknown, name: string): unknown {
  if (!isRecord(value)) return undefined;
  return value[name] ?? Object.entries(value).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/** Text as it is, nothing as empty text, and the rest as JSON. `String()` throws on a map with a field `toString`. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : value == null ? '' : toJson(value);
}

export function textAt(value: unknown, ...path: Path): string | undefined {
  const found = valueAt(value, ...path);
  return typeof found === 'string' ? found : undefined;
}

export function recordAt(value: unknown, ...path: Path): Record<string, unknown> {
  const found = valueAt(value, ...path);
  return isRecord(found) ? found : {};
}

/** The maps in a list. Whatever else a manifest has there is for the API server to refuse. */
export function recordsAt(value: unknown, ...path: Path): Record<string, unknown>[] {
  const found = valueAt(value, ...path);
  return Array.isArray(found) ? found.filter(isRecord) : [];
}

/** A copy without the nulls that templates leave where they have nothing to put. */
export function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.filter((item) => item != null).map(withoutNulls) as T;
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item != null);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)])) as T;
}
