// Validates a pruned and defaulted object as the API server does a new one. Heavy: import it on first use.
import { canonicalJson } from '../../meta/hash.ts';
import { isRecord } from '../../meta/object.ts';
import { truncate } from '../../text/prose.ts';
import { Budget } from './budget.ts';
import { type FailedCheck, Constraints, hasCostlyConstraints } from './constraints.ts';
import { Rules } from './rules.ts';
import { shown } from './schema-changes.ts';
import { childOf, type Path, type Schema } from './schema.ts';

export interface Violation extends FailedCheck {
  path: Path;
  /** False if the check could not be made. */
  isCertain: boolean;
  /** The check is a CEL rule. */
  isRule?: boolean;
}

type Local = Omit<Violation, 'path'>;
type Inspect = (value: unknown, schema: Schema) => Local[];

const TOO_SLOW: Local = {
  check: 'time',
  detail: 'has patterns or rules that take too long to evaluate',
  isCertain: false,
};

export class Validator {
  readonly #budget = new Budget();
  readonly #rules = new Rules();
  readonly #constraints = new Constraints({ skipsCostly: false });
  readonly #cheapConstraints = new Constraints({ skipsCostly: true });

  async violations(object: unknown, root: Schema): Promise<Violation[]> {
    const thorough: Inspect = (value, schema) => [
      ...plainViolations(value, schema, this.#constraints),
      ...this.#ruleViolations(value, schema),
    ];
    const hurried: Inspect = (value, schema) => [
      ...plainViolations(value, schema, this.#cheapConstraints),
      ...(schema.rules.length > 0 || hasCostlyConstraints(schema) ? [TOO_SLOW] : []),
    ];
    return (await this.#budget.run(() => walk(object, root, thorough))) ?? walk(object, root, hurried);
  }

  #ruleViolations(value: unknown, schema: Schema): Local[] {
    if (value === null || schema.rules.length === 0) return [];
    const outcomes = this.#rules.outcomes(value, schema);
    return schema.rules.flatMap(({ rule, message }, at) => {
      if (outcomes[at]) return [];
      const isCertain = outcomes[at] === false;
      const detail = isCertain
        ? `breaks the rule ${shown(message || rule)}`
        : `has the rule ${shown(rule)}, which Steward cannot evaluate`;
      return [{ check: rule, detail, isCertain, isRule: true }];
    });
  }
}

function walk(object: unknown, root: Schema, inspect: Inspect): Violation[] {
  const found: Violation[] = [];
  const visit = (value: unknown, schema: Schema | undefined, path: Path) => {
    if (!schema) return;
    for (const violation of inspect(value, schema)) found.push({ ...violation, path });
    const children = Array.isArray(value) ? value.entries() : isRecord(value) ? Object.entries(value) : [];
    for (const [step, child] of children) visit(child, childOf(schema, step), [...path, step]);
  };
  visit(object, root, []);
  return found;
}

function plainViolations(value: unknown, schema: Schema, constraints: Constraints): Local[] {
  const failures = constraints.failures(value, schema);
  if (!failures)
    return [{ check: 'schema', detail: 'has constraints that Steward cannot evaluate', isCertain: false }];
  if (schema.uniqueBy && Array.isArray(value) && hasDuplicates(value, schema.uniqueBy)) {
    failures.push({ check: 'unique', detail: 'must not have duplicate items' });
  }
  if (schema.isResource && isRecord(value) && ![value.apiVersion, value.kind].every(isName)) {
    failures.push({ check: 'resource', detail: 'must have an apiVersion and a kind' });
  }
  return failures.map((failure) => ({ ...failure, detail: truncate(failure.detail, 120), isCertain: true }));
}

function hasDuplicates(items: unknown[], keys: string[]): boolean {
  const identity = (item: unknown) =>
    keys.length > 0 && isRecord(item) ? keys.map((key) => item[key]) : item;
  return new Set(items.map((item) => canonicalJson(identity(item)))).size < items.length;
}

function isName(value: unknown): boolean {
  return typeof value === 'string' && value !== '';
}
