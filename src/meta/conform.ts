// Real manifests were written against Go's forgiving JSON decoder. This gives them the same forgiveness.
import { uniqueBy } from '../collections.ts';
import { isNumeric, toJson } from './json.ts';
import { isRecord } from './object.ts';

export interface JsonSchema {
  type?: string;
  description?: string;
  properties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema | boolean;
  items?: JsonSchema;
  required?: string[];
  default?: unknown;
  minimum?: number;
  $ref?: string;
  allOf?: JsonSchema[];
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  'x-kubernetes-list-map-keys'?: string[];
}

interface ConformOptions {
  /** The targets of `$ref`, by the last part of the reference. */
  definitions?: Record<string, JsonSchema>;
  /** Give absent required fields their zero value. */
  fillRequired?: boolean;
}

interface Conformed {
  value: unknown;
  /** The paths of the fields that the schema has no place for. */
  dropped: string[];
}

/** A resource has these whatever its schema says. */
export const ENVELOPE = ['apiVersion', 'kind', 'metadata'];

const ZERO_VALUES: Record<string, unknown> = {
  string: '',
  boolean: false,
  integer: 0,
  array: [],
  object: {},
};

/**
 * Fits a value to a schema: field names match whatever their case, nulls and unknown fields go, missing or
 * needless quotes around a number or boolean are put right, and the last of two list items with one key wins.
 */
export function conform(root: unknown, rootSchema: JsonSchema, options: ConformOptions = {}): Conformed {
  const dropped: string[] = [];

  const dereference = (schema: JsonSchema): JsonSchema => {
    const reference = schema.$ref ?? schema.allOf?.[0]?.$ref;
    return (reference && options.definitions?.[reference.slice(reference.lastIndexOf('/') + 1)]) || schema;
  };

  function fit(value: unknown, given: JsonSchema, path: string): unknown {
    const schema = dereference(given);
    if (Array.isArray(value) && schema.items) return fitList(value, schema, schema.items, path);
    if (isRecord(value) && schema.type === 'object') return fitObject(value, schema, path);
    return fitScalar(value, schema);
  }

  function fitList(list: unknown[], schema: JsonSchema, itemSchema: JsonSchema, path: string): unknown[] {
    // Where any value is allowed, as in a schema's `enum`, null is one of them.
    const { type } = dereference(itemSchema);
    const items = list
      .filter((item) => item != null || type === undefined || type === 'string')
      .map((item, index) => fit(type ? (item ?? '') : item, itemSchema, `${path}[${index}]`));
    const keys = schema['x-kubernetes-list-map-keys'];
    if (!keys) return items;
    const fields = dereference(itemSchema).properties;
    const keyOf = (item: unknown) =>
      toJson(isRecord(item) ? keys.map((key) => item[key] ?? fields?.[key]?.default) : item);
    return uniqueBy(items, keyOf);
  }

  function fitObject(object: Record<string, unknown>, schema: JsonSchema, path: string): unknown {
    const { properties, additionalProperties: rest } = schema;
    const fitted = new Map<string, unknown>();
    for (const [written, value] of Object.entries(object)) {
      const name = properties && declaredName(written, properties, object);
      const field = name ? properties[name] : isRecord(rest) ? rest : undefined;
      if (isAbsent(value, field)) {
        if (!name && field?.type === 'string') fitted.set(written, '');
      } else if (schema['x-kubernetes-embedded-resource'] && ENVELOPE.includes(written)) {
        fitted.set(written, value);
      } else if (field) {
        fitted.set(name ?? written, fit(value, field, `${path}.${name ?? written}`));
      } else if (!properties || rest || schema['x-kubernetes-preserve-unknown-fields']) {
        fitted.set(written, value);
      } else {
        dropped.push(`${path}.${written}`.slice(1));
      }
    }
    for (const name of options.fillRequired ? (schema.required ?? []) : []) {
      const field = properties?.[name];
      if (field?.type && !fitted.has(name)) fitted.set(name, fit(ZERO_VALUES[field.type], field, path));
    }
    return Object.fromEntries(fitted);
  }

  return { value: fit(root, rootSchema, ''), dropped };
}

/** Go writes zero for a number that was never set. Where zero is out of range, the default was meant. */
function isAbsent(value: unknown, { default: fallback, minimum = 0 }: JsonSchema = {}): boolean {
  return value == null || (value === 0 && minimum > 0 && fallback !== undefined);
}

function fitScalar(value: unknown, { type }: JsonSchema): unknown {
  if (type === 'string' && (isNumeric(value) || typeof value === 'boolean')) return String(value);
  if (typeof value !== 'string') return value;
  if (type === 'boolean' && /^(true|false)$/.test(value)) return value === 'true';
  return type === 'integer' && /^-?(0|[1-9]\d{0,14})$/.test(value) ? Number(value) : value;
}

/** The schema's spelling of a field, unless the object also has the field under that very spelling. */
function declaredName(written: string, properties: object, object: object): string | undefined {
  if (Object.hasOwn(properties, written)) return written;
  const lower = written.toLowerCase();
  return Object.keys(properties).find((name) => name.toLowerCase() === lower && !Object.hasOwn(object, name));
}
