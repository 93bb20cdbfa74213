// A value as a CEL rule sees it, which depends on its schema.
import type { CelInput } from '@bufbuild/cel';
import { create } from '@bufbuild/protobuf';
import { DurationSchema, timestampFromDate } from '@bufbuild/protobuf/wkt';
import { isRecord } from '../../meta/object.ts';
import { parseDuration } from '../../text/duration.ts';
import { childOf, type Schema } from './schema.ts';

const RESERVED = new Set(
  (
    'true false null in as break const continue else for function if import let loop package namespace return ' +
    'var void while'
  ).split(' '),
);
const ESCAPES: Record<string, string> = { __: 'underscores', '.': 'dot', '-': 'dash', '/': 'slash' };

/** Throws if a string is not of its format. */
export function celValue(value: unknown, schema: Schema | undefined): CelInput {
  if (typeof value === 'number')
    return schema?.type !== 'number' && Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value === 'bigint') return schema?.type === 'number' ? Number(value) : value;
  if (typeof value === 'string') return formatted(value, schema?.constraints.format);
  if (Array.isArray(value)) return value.map((item) => celValue(item, schema?.items));
  if (!isRecord(value)) return value as boolean | null;

  const fields = new Map<string, CelInput>();
  for (const [name, field] of Object.entries(value)) {
    const isDeclared = schema?.fields.has(name);
    if (isDeclared && field === null) continue;
    const converted = celValue(field, childOf(schema, name));
    for (const spelling of isDeclared ? spellingsOf(name) : [name]) fields.set(spelling, converted);
  }
  return fields;
}

function spellingsOf(name: string): string[] {
  if (RESERVED.has(name)) return [name, `__${name}__`];
  return [name.replace(/__|[./-]/g, (found) => `__${ESCAPES[found]}__`)];
}

function formatted(text: string, format: unknown): CelInput {
  if (format === 'date' || format === 'date-time') return timestampFromDate(new Date(text));
  if (format === 'byte') return Buffer.from(text, 'base64');
  return format === 'duration' ? durationOf(text) : text;
}

function durationOf(text: string): CelInput {
  const total = parseDuration(text, 'ns');
  if (total === undefined) throw new Error('not a plain duration');
  return create(DurationSchema, { seconds: BigInt(Math.floor(total / 1e9)), nanos: Math.round(total % 1e9) });
}
