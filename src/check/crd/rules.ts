// Evaluates the CEL rules of a schema. Memory is bounded here, and time by the caller's budget.
import {
  celEnv,
  type CelError,
  type CelFunc,
  celFunc,
  type CelInput,
  celMethod,
  CelScalar,
  type CelValue,
  isCelError,
  isCelList,
  parse,
  plan,
} from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { LRUCache } from 'lru-cache';
import { celValue } from './cel-values.ts';
import { compilePattern } from './patterns.ts';
import type { Schema } from './schema.ts';

type Program = (bindings: { self: CelInput }) => unknown;

/** Characters that one evaluation may build. A short rule can make a vast string by doubling. */
const MOST_TEXT = 8_000_000;
/** Errors that the API server would meet too, and take for a failure. Any other may be a gap in the library. */
const REAL_ERROR = /^field not found|^index -?\d+ out of bounds|^int (divide|modulus) by zero/;

/** The characters that the current evaluation may still build. Evaluation is synchronous, so one counter is enough. */
let textLeft = 0;

export class Rules {
  readonly #patterns = new LRUCache<string, ReturnType<typeof compilePattern>>({
    max: 100,
    memoMethod: compilePattern,
  });
  readonly #env = celEnv({
    funcs: [...celEnv().funcs, ...strings.filter(({ name }) => name !== 'format')].map(bounded),
    re2: { compile: (pattern) => this.#patterns.memo(pattern) },
  });
  readonly #programs = new Map<string, Program | undefined>();

  /** For each of the schema's rules, whether the value passes, or nothing if that cannot be told. */
  outcomes(value: unknown, schema: Schema): (boolean | undefined)[] {
    const self = orNothing(() => celValue(value, schema));
    return schema.rules.map(({ rule }) => {
      const program = this.#compiled(rule);
      if (!program || self === undefined) return undefined;
      textLeft = MOST_TEXT;
      const result = orNothing(() => program({ self }));
      if (isCelError(result)) return isReal(result) ? false : undefined;
      return typeof result === 'boolean' ? result : undefined;
    });
  }

  /** A rule that names `oldSelf` validates a change, which a stored object is not. */
  #compiled(rule: string): Program | undefined {
    if (!this.#programs.has(rule)) {
      const compile = () => plan(this.#env, parse(rule)) as Program;
      this.#programs.set(rule, /\boldSelf\b/.test(rule) ? undefined : orNothing(compile));
    }
    return this.#programs.get(rule);
  }
}

function orNothing<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** An error may stand for several, any of which could have decided the result. */
function isReal({ message, cause }: CelError): boolean {
  return REAL_ERROR.test(message) && (!Array.isArray(cause) || cause.filter(isCelError).every(isReal));
}

/** Wraps a function that builds text, so that the size of its result counts against `textLeft` before it runs. */
function bounded(func: CelFunc): CelFunc {
  const { name, target, arguments: parameters, result } = func;
  if (result !== CelScalar.STRING && result !== CelScalar.BYTES && name !== 'split') return func;

  function call(this: CelValue | undefined, ...args: CelValue[]): CelInput {
    // These two repeat their last text, at most once for each character or item.
    const repeated =
      name === 'replace' || name === 'join' ? args.findLast((arg) => typeof arg === 'string') : '';
    const times = 1 + (repeated?.length ?? 0);
    for (const value of this !== undefined && isCelList(this) ? this : [this])
      charge((1 + lengthOf(value)) * times);
    for (const value of args) charge(lengthOf(value));
    const built = func.call(0, this, args);
    if (built === undefined || isCelError(built)) throw new Error(built?.message);
    return built;
  }
  return target ? celMethod(name, target, parameters, result, call) : celFunc(name, parameters, result, call);
}

function lengthOf(value: unknown): number {
  return typeof value === 'string' || value instanceof Uint8Array ? value.length : 0;
}

function charge(characters: number): void {
  textLeft -= characters;
  if (textLeft < 0) throw new Error('the rule builds too much text');
}
