// YAML as Kubernetes reads it: YAML 1.1's booleans and octals and merge keys, the last of two equal keys
// winning, and no dates or base-60 numbers.
import { FAILSAFE_SCHEMA, loadAll, type Schema, Type, YAMLException } from 'js-yaml';
import { integerOf, jsonCopy } from '../../meta/json.ts';
import { isRecord } from '../../meta/object.ts';
import { MAX_ALIAS_EXPANSION, MAX_DOCUMENT_BYTES, MAX_DOCUMENT_VALUES, MAX_NESTING } from '../limits.ts';
import { InputError } from '../problem.ts';
import { errorAt, tooDeep, tooManyValues } from './document-error.ts';

const NULL = /^(?:~|null|Null|NULL|)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const NUMBER = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?)$/i;
const FLOAT = /^\d*[.e]/i;

function numberOf(text: string): number | bigint {
  const [, sign, digits] = (/^[-+.\d]/.test(text) && NUMBER.exec(text.replaceAll('_', ''))) || [];
  if (digits === undefined) return NaN;
  const size = FLOAT.test(digits) ? Number(digits) : integerOf(digits.replace(/^0(?=[0-7]+$)/, '0o'));
  return sign === '-' && size ? -size : size;
}

function scalar(
  name: string,
  matches: (text: string) => boolean,
  construct: (text: string) => unknown,
): Type {
  const resolve = (text: string | null) => matches(text ?? '');
  return new Type(`tag:yaml.org,2002:${name}`, { kind: 'scalar', resolve, construct });
}

const isNumber = (text: string) => Number.isFinite(Number(numberOf(text)));
const isBoolean = (text: string) => TRUE.test(text) || FALSE.test(text);
const anyText = () => true;

const UNTYPED = [
  scalar('null', NULL.test.bind(NULL), () => null),
  scalar('merge', (text) => text === '<<', String),
];
const TYPED = [scalar('bool', isBoolean, TRUE.test.bind(TRUE)), scalar('int', isNumber, numberOf)];
const ONLY_BY_TAG = [
  scalar('float', isNumber, numberOf),
  scalar('timestamp', anyText, String),
  scalar('binary', anyText, (text) => Buffer.from(text ?? '', 'base64').toString()),
];

const KUBERNETES = FAILSAFE_SCHEMA.extend({ implicit: [...UNTYPED, ...TYPED], explicit: ONLY_BY_TAG });
const AS_WRITTEN = FAILSAFE_SCHEMA.extend({ implicit: UNTYPED, explicit: [...TYPED, ...ONLY_BY_TAG] });

/** The values share nothing, even where the text has aliases. */
export function parseYaml(text: string): unknown[] {
  const { values, hasAnchors } = load(text, KUBERNETES);
  if (!hasAnchors) return values;
  checkExpansion(values, text.length);
  return jsonCopy(values);
}

/** The same structure, with numbers and booleans left as their text. */
export function parseYamlAsWritten(text: string): unknown[] {
  return load(text, AS_WRITTEN).values;
}

function load(text: string, schema: Schema): { values: unknown[]; hasAnchors: boolean } {
  let nodes = 0;
  let hasAnchors = false;
  const options = {
    schema,
    json: true,
    maxDepth: MAX_NESTING,
    maxTotalMergeKeys: text.length,
    listener: (event: string, node: object) => {
      if (event !== 'close') return;
      hasAnchors ||= 'anchor' in node && node.anchor !== null;
      if (++nodes > MAX_DOCUMENT_VALUES) throw tooManyValues();
    },
  };
  try {
    // Splitting leaves a %YAML directive at the end of the preceding document, where it is not valid.
    const values = loadAll(text.replace(/^%YAML .*|^\uFEFF/gm, ''), null, options);
    return { values, hasAnchors };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    if (error.reason.includes('maxDepth')) throw tooDeep();
    if (error.reason.includes('maxTotalMergeKeys')) throw tooManyAliases();
    const message = `This is not valid YAML: ${error.reason}. ${adviceFor(text)}`;
    throw errorAt(text, Math.min(error.mark.position, text.trimEnd().length), message);
  }
}

/** For the common faults that the parser's own words do not show. */
function adviceFor(text: string): string {
  if (text.startsWith('```')) return 'Remove the Markdown fence around it.';
  if (/^ *(?:\/[/*]|#.*\r?\n *\{)/.test(text)) return 'If it is meant as JSON, remove the comments.';
  if (/^ *(?:-|[\w./-]+:)?\u00A0/m.test(text)) return 'Replace its non-breaking spaces with ordinary ones.';
  return 'Check the indentation and quotes at this line.';
}

/** An alias is only a reference until the value is copied or sent, so the cost is counted before that. */
function checkExpansion(values: unknown[], textLength: number): void {
  const bytesPerValue = 16;
  let budget = Math.min(textLength * MAX_ALIAS_EXPANSION, MAX_DOCUMENT_BYTES);
  let nodes = 0;

  function charge(value: unknown, depth: number): void {
    budget -= bytesPerValue + (typeof value === 'string' ? value.length : 0);
    if (budget < 0) throw tooManyAliases();
    if (depth > MAX_NESTING) throw tooDeep();
    if (++nodes > MAX_DOCUMENT_VALUES) throw tooManyValues();
    const children = Array.isArray(value) ? value : isRecord(value) ? Object.entries(value).flat() : [];
    for (const child of children) charge(child, depth + 1);
  }
  for (const value of values) charge(value, 0);
}

function tooManyAliases(): InputError {
  return new InputError(
    `Aliases expand the document past the limit of ${MAX_ALIAS_EXPANSION} times its size. Use fewer of them.`,
  );
}
