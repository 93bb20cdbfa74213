// Checks one value against the OpenAPI keywords of its own place in a schema.
// Compiling a whole CRD takes seconds. Its places are small and mostly alike, and only those in use are compiled.
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { isRecord } from '../../meta/object.ts';
import { FORMATS } from './formats.ts';
import { compilePattern } from './patterns.ts';
import { asFloat, constraintsOf, JUNCTORS, listIn, type Schema } from './schema.ts';

type Node = Record<string, unknown>;

export interface FailedCheck {
  /** Identifies the failed check among those of one value, whatever its limit was. */
  check: string;
  detail: string;
  /** The required field that the value itself lacks. */
  missingField?: string;
}

const COSTLY = ['pattern', ...JUNCTORS];

export function hasCostlyConstraints({ constraints }: Schema): boolean {
  return COSTLY.some((keyword) => keyword in constraints);
}

export class Constraints {
  readonly #ajv = new Ajv({
    strict: false,
    allErrors: true,
    meta: false,
    validateSchema: false,
    ownProperties: true,
    logger: false,
    multipleOfPrecision: 9,
    formats: FORMATS,
    code: { regExp: Object.assign((pattern: string) => compilePattern(pattern), { code: 're2' }) },
  });
  readonly #byText = new Map<string, ValidateFunction | undefined>();
  readonly #bySchema = new Map<Schema, ValidateFunction | undefined>();
  readonly #skipsCostly: boolean;

  constructor({ skipsCostly }: { skipsCostly: boolean }) {
    this.#skipsCostly = skipsCostly;
  }

  /** Returns nothing if the keywords cannot be evaluated. */
  failures(value: unknown, schema: Schema): FailedCheck[] | undefined {
    if (value === null) return nullFailures(schema);
    if (!this.#bySchema.has(schema)) this.#bySchema.set(schema, this.#compile(schema));
    const validate = this.#bySchema.get(schema);
    if (!validate) return undefined;
    try {
      if (validate(asFloat(value))) return [];
    } catch {
      // Ajv calls `toString` and `valueOf` of what it compares, and a map may have fields of those names.
      return undefined;
    }
    // Why each alternative failed says nothing of the value.
    return (validate.errors ?? [])
      .filter(({ schemaPath }) => !/^#.*\/(any|one)Of\/\d/.test(schemaPath))
      .map(failureOf);
  }

  #compile({ type, constraints }: Schema): ValidateFunction | undefined {
    const wanted = Object.entries(constraints).filter(
      ([key]) => !(this.#skipsCostly && COSTLY.includes(key)),
    );
    const node = translated({ ...Object.fromEntries(wanted), type });
    const text = JSON.stringify(node);
    if (!this.#byText.has(text)) {
      try {
        this.#byText.set(text, this.#ajv.compile(node));
      } catch {
        this.#byText.set(text, undefined);
      }
    }
    return this.#byText.get(text);
  }
}

/** The API server checks a null against the type and the enum alone, and no enum admits it. */
function nullFailures({ nullable, type, constraints }: Schema): FailedCheck[] {
  const isAllowed = (nullable || type === 'any') && !constraints.enum;
  return isAllowed ? [] : [{ check: 'type', detail: 'must not be null' }];
}

/** From OpenAPI 3.0 as Kubernetes reads it, to JSON Schema. */
function translated(source: unknown): Node {
  const given = isRecord(source) ? source : {};
  const { exclusiveMinimum, exclusiveMaximum, minimum, maximum, format, ...node } = constraintsOf(given);
  const { type, properties, items } = given;

  if (type && type !== 'any') node.type = type === 'int-or-string' ? ['integer', 'string'] : type;
  node[exclusiveMinimum ? 'exclusiveMinimum' : 'minimum'] = minimum;
  node[exclusiveMaximum ? 'exclusiveMaximum' : 'maximum'] = maximum;
  const formatName = typeof format === 'string' ? format.replaceAll('-', '') : '';
  if (Object.hasOwn(FORMATS, formatName)) {
    node.format = formatName;
    // The API server takes a list for a formatted string, and real operators write bytes that way.
    if (type === 'string') node.type = ['string', 'array'];
  }

  for (const key of JUNCTORS.filter((junctor) => junctor in node)) {
    node[key] = key === 'not' ? translated(node[key]) : listIn(node[key]).map(translated);
  }
  if (isRecord(items)) node.items = translated(items);
  if (isRecord(properties)) {
    node.properties = Object.fromEntries(
      Object.entries(properties).map(([name, field]) => [name, translated(field)]),
    );
  }
  return node;
}

function failureOf({ keyword, instancePath, params, message = 'is not valid' }: ErrorObject): FailedCheck {
  const check = [keyword.replace(/^exclusiveM/, 'm'), instancePath, params.missingProperty].join(' ').trim();
  const detail = message
    .replace('NOT', 'not')
    .replace('integer,string', 'integer or string')
    .replace(',array', '');
  if (instancePath) return { check, detail: `at ${instancePath} ${detail}` };
  return { check, detail, missingField: params.missingProperty };
}
