// JSON patch, for operations that anyone who may subscribe can write.
import { isDeepStrictEqual } from 'node:util';
import { applyPatch, type Operation, Pointer } from 'rfc6902';
import { MAX_NESTING } from '../catalog/limits.ts';
import { jsonCopy } from '../meta/json.ts';
import { isRecord, type Manifest } from '../meta/object.ts';
import { describe } from '../meta/resource.ts';
import { listOf } from '../text/prose.ts';

const OPERATIONS = ['add', 'remove', 'replace', 'move', 'copy', 'test'];
/** A `copy` can double an object, so a few dozen would fill any memory. */
const MOST_COPIED_BYTES = 2 ** 20;
const TOO_DEEP = `it nests deeper than the limit of ${MAX_NESTING} levels`;
/** The library skips these tokens, and so would patch another place than the one that was checked. */
const SKIPPED_TOKENS = ['__proto__', 'constructor', 'prototype'];

/** Use one for all the patches of a Subscription, since they share the limit on copying. */
export class JsonPatcher {
  #copiedBytes = 0;

  apply(object: Manifest, operations: Operation[]): unknown {
    const document: unknown = jsonCopy(object);
    for (const [index, operation] of structuredClone(operations).entries()) {
      const fault = this.#faultOf(operation, document) ?? perform(operation, document);
      if (fault) throw new Error(`operation ${index + 1} fails on ${describe(object)} (${fault})`);
    }
    if (nestsDeeper(document, MAX_NESTING)) throw new Error(TOO_DEEP);
    return document;
  }

  /** The library follows inherited properties, through which a path would lead out of the document and into the process. */
  #faultOf(operation: Operation, document: unknown): string | undefined {
    if (!OPERATIONS.includes(operation.op))
      return `its op must be ${listOf(OPERATIONS, { limit: 6, joiner: 'or' })}`;
    const { tokens } = Pointer.fromJSON(operation.path);
    const parent = ownValueAt(document, tokens.slice(1, -1));
    const isPlace = Array.isArray(parent) ? /^(\d+|-)$/.test(tokens.at(-1) ?? '') : isRecord(parent);
    if (!isPlace || tokens.at(-1) === '__proto__') return `there is no ${operation.path}`;
    if (operation.op !== 'copy' && operation.op !== 'move') return undefined;

    if (typeof operation.from !== 'string') return 'it needs a from';
    const source = ownValueAt(document, Pointer.fromJSON(operation.from).tokens.slice(1));
    if (source === undefined) return `there is no ${operation.from}`;
    if (operation.op === 'copy' && nestsDeeper(source, MAX_NESTING)) return TOO_DEEP;
    if (operation.op === 'copy') this.#copiedBytes += JSON.stringify(source).length;
    return this.#copiedBytes > MOST_COPIED_BYTES ? 'the patches copy more than 1 MiB in all' : undefined;
  }
}

/** Returns what went wrong, if anything did. */
function perform(operation: Operation, document: unknown): string | undefined {
  if (operation.op !== 'test') return applyPatch(document, [operation])[0]?.message;
  // The library would work out a whole diff, which takes the square of a list's length.
  const found = ownValueAt(document, Pointer.fromJSON(operation.path).tokens.slice(1));
  return isDeepStrictEqual(found, operation.value) ? undefined : `${operation.path} has another value`;
}

function ownValueAt(document: unknown, tokens: string[]): unknown {
  return tokens.reduce((value, token) => {
    const isOwn = Array.isArray(value) ? /^\d+$/.test(token) : isRecord(value) && Object.hasOwn(value, token);
    return isOwn && !SKIPPED_TOKENS.includes(token) ? (value as Record<string, unknown>)[token] : undefined;
  }, document);
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => nestsDeeper(child, levels - 1));
}
