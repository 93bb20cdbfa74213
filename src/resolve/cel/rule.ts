// CEL rules, without the weight of the CEL library until a bundle that has one is considered.
import { LRUCache } from 'lru-cache';
import { InputError } from '../../catalog/problem.ts';
import { remember } from '../../collections.ts';
import type { CelRule } from './types.ts';

/** Compiles a rule, or says what is wrong with it. */
type CelCompiler = (source: string) => CelRule | string;

class CelNotLoaded extends Error {}

let compiler: CelCompiler | undefined;
const compiled = new LRUCache<string, CelRule | string>({ max: 500 });

export function compileRule(source: string): CelRule {
  const compile = compiler;
  if (!compile) throw new CelNotLoaded();
  const rule = remember(compiled, source, () => compile(source));
  if (typeof rule === 'string') throw new InputError(rule);
  return rule;
}

/** Runs pure work that may compile rules. The first time that any does, it starts over with the library. */
export async function withCel<T>(work: () => T): Promise<T> {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof CelNotLoaded)) throw error;
    compiler = (await import('./compiler.ts')).compile;
    return work();
  }
}
