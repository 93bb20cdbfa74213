import { createHash } from 'node:crypto';
import { isNumeric, toJson } from './json.ts';
import { isRecord } from './object.ts';

/** JSON that is the same whatever the order of keys. */
export function canonicalJson(value: unknown): string {
  return toJson(inKeyOrder(value ?? null));
}

/** A replacer would do the same, but takes JSON.stringify off its fast path. */
function inKeyOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inKeyOrder);
  if (!isRecord(value) || typeof value.toJSON === 'function') return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, inKeyOrder(value[key])]));
}

/** Whether two plain values would be the same as JSON, in which a field that is undefined does not exist. */
export function sameJson(a: unknown, b: unknown): boolean {
  if ((a ?? null) === (b ?? null)) return true;
  if (isNumeric(a) && isNumeric(b)) return String(a) === String(b);
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, at) => sameJson(item, b[at]));
  if (!isRecord(a) || !isRecord(b)) return false;
  const has = (record: Record<string, unknown>, key: string) =>
    Object.hasOwn(record, key) && record[key] !== undefined;
  const keys = Object.keys(a).filter((key) => has(a, key));
  return (
    keys.length === Object.keys(b).filter((key) => has(b, key)).length &&
    keys.every((key) => has(b, key) && sameJson(a[key], b[key]))
  );
}

/** A short hex hash, for noticing change and for naming. */
export function hashOf(value: unknown, length = 16): string {
  return createHash('sha256').update(canonicalJson(value)).digest('hex').slice(0, length);
}

/** The name itself if it fits, or else its start and a hash that keeps it distinct. */
export function shortened(name: string, limit = 63): string {
  if (name.length <= limit) return name;
  return `${name.slice(0, limit - 9).replace(/[._-]+$/, '')}-${hashOf(name, 8)}`;
}
