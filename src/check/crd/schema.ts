// A CRD's structural schema, in the form that comparing, pruning and validating all work on.
import { isRecord } from '../../meta/object.ts';
import { asText } from '../../meta/strings.ts';

export interface Schema {
  /** As in OpenAPI, or `int-or-string`, or `any`. */
  type: string;
  nullable: boolean;
  default?: unknown;
  fields: ReadonlyMap<string, Schema>;
  /** The schema of a map's values. */
  values?: Schema;
  items?: Schema;
  keepsUnknown: boolean;
  /** Has an `apiVersion`, a `kind` and `metadata` whether or not it lists them. */
  isResource: boolean;
  /** For a list whose items must differ: the fields that tell them apart, or none if it is the whole item. */
  uniqueBy?: string[];
  /** The OpenAPI keywords that limit the value itself. */
  constraints: Record<string, unknown>;
  rules: Rule[];
  /** Set on the root by the CRD's `spec.preserveUnknownFields`, which turns pruning off at every depth. */
  isNeverPruned?: boolean;
}

/** One place of an OpenAPI schema, as a CRD spells it. */
export type SchemaSource = Record<string, unknown>;

interface Rule {
  rule: string;
  message?: string;
}

export type Path = readonly (string | number)[];

/** In a path, stands for every item of a list or value of a map. */
export const EACH = -1;

export const KEEPS_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';
export const RULES = 'x-kubernetes-validations';
export const LOWER_BOUNDS = ['minimum', 'minLength', 'minItems', 'minProperties'];
export const UPPER_BOUNDS = ['maximum', 'maxLength', 'maxItems', 'maxProperties'];
export const JUNCTORS = ['allOf', 'anyOf', 'oneOf', 'not'];
const CONSTRAINTS = [
  ...LOWER_BOUNDS,
  ...UPPER_BOUNDS,
  ...JUNCTORS,
  'exclusiveMinimum',
  'exclusiveMaximum',
  'multipleOf',
  'enum',
  'pattern',
  'format',
  'required',
];

/** Reads anything. Whether a schema is well formed is for the API server to say. */
export function readSchema(source: unknown): Schema {
  const node = isRecord(source) ? source : {};
  const { properties, additionalProperties, items } = node;
  return {
    type: typeIn(node),
    nullable: node.nullable === true,
    default: node.default ?? undefined,
    fields: new Map(
      Object.entries(isRecord(properties) ? properties : {}).map(([name, field]) => [
        name,
        readSchema(field),
      ]),
    ),
    values: readValues(additionalProperties),
    items: isRecord(items) ? readSchema(items) : undefined,
    keepsUnknown: node[KEEPS_UNKNOWN] === true,
    isResource: node['x-kubernetes-embedded-resource'] === true,
    uniqueBy: readUniqueness(node),
    constraints: constraintsOf(node),
    rules: listIn(node[RULES]).flatMap(readRule),
  };
}

export function typeIn(node: SchemaSource): string {
  if (node['x-kubernetes-int-or-string'] === true) return 'int-or-string';
  return typeof node.type === 'string' && node.type ? node.type : 'any';
}

/** The places that the schema names below this one. */
export function fieldsIn({ properties }: SchemaSource): Map<string, SchemaSource> {
  const entries = Object.entries(isRecord(properties) ? properties : {});
  return new Map(entries.filter((entry): entry is [string, SchemaSource] => isRecord(entry[1])));
}

/** Leaves out the empty values that the API server does not store. */
export function constraintsOf(node: Record<string, unknown>): Record<string, unknown> {
  const isSet = (value: unknown) =>
    Array.isArray(value) ? value.length > 0 : value != null && value !== false && value !== '';
  const keywords = CONSTRAINTS.filter((key) => isSet(node[key]));
  return Object.fromEntries(
    keywords.map((key) => [key, key === 'enum' ? listIn(node[key]).map(asFloat) : asFloat(node[key])]),
  );
}

/** The API server keeps a schema's bounds as floats, and Ajv knows no other number. */
export function asFloat(value: unknown): unknown {
  return typeof value === 'bigint' ? Number(value) : value;
}

export function listIn(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** `additionalProperties: true` keeps any key, null included, but no field of an object below it. */
function readValues(source: unknown): Schema | undefined {
  if (source === true) return readSchema({ nullable: true });
  return isRecord(source) ? readSchema(source) : undefined;
}

export function readUniqueness(node: Record<string, unknown>): string[] | undefined {
  const type = node['x-kubernetes-list-type'];
  if (type === 'map') return listIn(node['x-kubernetes-list-map-keys']).map(asText).sort();
  return type === 'set' ? [] : undefined;
}

function readRule(source: unknown): Rule[] {
  if (!isRecord(source) || typeof source.rule !== 'string') return [];
  return [{ rule: source.rule, message: typeof source.message === 'string' ? source.message : undefined }];
}

export function childOf(schema: Schema | undefined, step: string | number): Schema | undefined {
  return typeof step === 'number' ? schema?.items : (schema?.fields.get(step) ?? schema?.values);
}

/** `spec.ports[0].name`, or `spec.labels["a.b"]` for a name that is not plain. */
export function showPath(path: Path): string {
  const show = (step: string | number) => {
    if (typeof step === 'number') return step === EACH ? '[*]' : `[${step}]`;
    return /^[\w$-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  };
  return path.map(show).join('').replace(/^\./, '') || 'the object';
}
