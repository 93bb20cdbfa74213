// JSON that keeps 64-bit integers. One that a `number` cannot hold exactly is a `bigint` in memory.
import { randomUUID } from 'node:crypto';

/** As long as an unsigned 64-bit integer. Kubernetes itself reads a longer one as a float. */
const MOST_DIGITS = 20;
/**
 * The end of a long number, but not the digits of a hash, which a letter or a quote follows.
 * V8 searches for 16 repetitions of `\d` several times faster than for `\d{16}`.
 */
const MAY_HAVE_LARGE_INTEGER = new RegExp(`${'\\d'.repeat(16)}(?![\\w"])`);
/** An escape, a quote, or a whole number. Matching strings whole would overflow the stack on long ones. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;

// JSON.stringify throws on a bigint. Whatever only measures, searches or logs an object gets the nearest number instead.
if (!('toJSON' in BigInt.prototype)) {
  Object.defineProperty(BigInt.prototype, 'toJSON', {
    value(this: bigint) {
      return Number(this);
    },
    configurable: true,
    writable: true,
  });
}

export function isNumeric(value: unknown): value is number | bigint {
  return typeof value === 'number' || typeof value === 'bigint';
}

/** The value of an unsigned integer literal, in any base that JavaScript has a prefix for. */
export function integerOf(literal: string): number | bigint {
  const nearest = Number(literal);
  return Number.isSafeInteger(nearest) || nearest >= 10 ** MOST_DIGITS ? nearest : BigInt(literal);
}

/** As JSON.parse, with the same errors. */
export function fromJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!MAY_HAVE_LARGE_INTEGER.test(text)) return value;

  // Node 20 does not show a reviver the text of a number, so large ones pass through JSON.parse as marked strings.
  const mark = randomUUID();
  let isInString = false;
  const marked = text.replace(TOKEN, (token) => {
    if (token === '"') isInString = !isInString;
    const isLarge =
      !isInString && /^-?\d+$/.test(token) && typeof integerOf(token.replace('-', '')) === 'bigint';
    return isLarge ? `"${mark}${token}"` : token;
  });
  if (marked.length === text.length) return value;
  return JSON.parse(marked, (_, item: unknown) =>
    typeof item === 'string' && item.startsWith(mark) ? BigInt(item.slice(mark.length)) : item,
  );
}

/** As JSON.stringify, and the same text for a value with no bigint. */
export function toJson(value: unknown, indent?: number): string {
  const text = JSON.stringify(value, null, indent);
  if (!MAY_HAVE_LARGE_INTEGER.test(text)) return text;

  const mark = randomUUID();
  function marking(this: Record<string, unknown>, key: string, item: unknown) {
    const original = this[key];
    return typeof original === 'bigint' ? `${mark}${original}` : item;
  }
  return JSON.stringify(value, marking, indent).replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
}

/** A deep copy as it would be after sending: no two places share an object, and undefined fields are gone. */
export function jsonCopy<T>(value: T): T {
  return fromJson(toJson(value)) as T;
}
