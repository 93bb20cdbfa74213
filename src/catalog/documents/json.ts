import { fromJson } from '../../meta/json.ts';
import { messageOf } from '../../text/prose.ts';
import { MAX_DOCUMENT_VALUES, MAX_NESTING } from '../limits.ts';
import type { InputError } from '../problem.ts';
import { errorAt, tooDeep, tooManyValues } from './document-error.ts';

export interface JsonShape {
  /** Absent while the outermost bracket is still open. */
  length?: number;
  depth: number;
  values: number;
}

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = [
  0x22, 0x5c, 0x2c, 0x7b, 0x7d, 0x5b, 0x5d,
];

/** Measures the first object or array. JSON.parse cannot be stopped, so the limits are checked before it. */
export function scanJson(bytes: Buffer): JsonShape {
  const shape: JsonShape = { length: undefined, depth: 0, values: 0 };
  let depth = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
    } else if (byte === COMMA) {
      shape.values++;
    } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
      shape.values++;
      shape.depth = Math.max(shape.depth, ++depth);
    } else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && --depth === 0) {
      return { ...shape, length: at + 1 };
    }
  }
  return shape;
}

export function parseJson(text: string, { depth, values }: JsonShape): unknown {
  if (depth > MAX_NESTING) throw tooDeep();
  if (values > MAX_DOCUMENT_VALUES) throw tooManyValues();
  try {
    return fromJson(text);
  } catch (error) {
    const message = messageOf(error);
    const position = faultPosition(text, message);
    if (/^(?:\/[/*]|#)/.test(text.slice(position, position + 2))) throw commentAt(text, position);
    const cause = message.replace(/(?: in JSON)? at position .*|, (?:\.\.\.)?".*/s, '');
    const advice = 'Correct the syntax, and leave no comma before a closing bracket.';
    throw errorAt(text, position, `This is not valid JSON: ${cause}. ${advice}`);
  }
}

/** For JSON that is embedded in a field or a message. Throws an InputError, as it would in a file. */
export function parseEmbeddedJson(text: string): unknown {
  return parseJson(text, scanJson(Buffer.from(text)));
}

export function commentAt(text: string, position: number): InputError {
  return errorAt(text, position, 'This is a comment, which JSON does not allow. Remove it.');
}

function faultPosition(text: string, message: string): number {
  if (!isUnexpectedToken(message))
    return Number(/at position (\d+)/.exec(message)?.[1] ?? text.trimEnd().length);

  // V8 gives no position for this one fault. It is at the end of the shortest prefix that has it.
  let [clean, faulty] = [0, text.length];
  while (faulty - clean > 1) {
    const middle = Math.floor((clean + faulty) / 2);
    if (isUnexpectedToken(faultIn(text.slice(0, middle)))) faulty = middle;
    else clean = middle;
  }
  return clean;
}

function isUnexpectedToken(message: string): boolean {
  return message.startsWith('Unexpected token');
}

function faultIn(text: string): string {
  try {
    JSON.parse(text);
    return '';
  } catch (error) {
    return messageOf(error);
  }
}
