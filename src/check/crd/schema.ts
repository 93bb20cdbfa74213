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

export interface Rule {
  rule: string;
  message?: string;
}

export type Path = readonly (string | number)[];

/** In a path, stands for every item of a list or value of a map. */
export const EACH = -1;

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
  const { type, properties, additionalProperties, items } = node;
  const declared = typeof type === 'string' && type ? type : 'any';
  return {
    type: node['x-kubernetes-int-or-string'] === true ? 'int-or-string' : declared,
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
    keepsUnknown: node['x-kubernetes-preserve-unknown-fields'] === true,
    isResource: node['x-kubernetes-embedded-resource'] === true,
    uniqueBy: readUniqueness(node),
    constraints: constraintsOf(node),
    rules: listIn(node['x-kubernetes-validations']).flatMap(readRule),
  };
}

/** Leaves out the empty values that the API server does not store. */
export function constraintsOf(node: Record<string, unknown>): Record<string, unknown> {
  const isSet = (value: unknown) =>
    Array.isArray(value) ? value.length > 0 : value != null && value !== false && value !== '';
  return Object.fromEntries(CONSTRAINTS.filter((key) => isSet(node[key])).map((key) => [key, node[key]]));
}

export function listIn(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** `additionalProperties: true` keeps any key, null included, but no field of an object below it. */
function readValues(source: unknown): Schema | undefined {
  if (source === true) return readSchema({ nullable: true });
  return isRecord(source) ? readSchema(source) : undefined;
}

function readUniqueness(node: Record<string, unknown>): string[] | undefined {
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
