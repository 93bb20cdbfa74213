// Compiles a CEL rule in OLM's environment. The library has no type checker and no bound on cost, so the
// syntax tree is checked here, and calls that charge a meter are woven into it.
import {
  celEnv,
  celFunc,
  type CelInput,
  CelScalar,
  type CelValue,
  isCelList,
  isCelMap,
  parse,
  plan,
} from '@bufbuild/cel';
import { compareVersions, parseLenientVersion } from '../../catalog/version.ts';
import { remember } from '../../collections.ts';
import { messageOf, truncate } from '../../text/prose.ts';
import { childrenOf, type Expr, sizeOf, testsPropertiesSingly } from './syntax.ts';
import type { CelRule, Meter } from './types.ts';

const LONGEST_RULE = 4096;
const MOST_PER_BUNDLE = 1_000_000;
/** Regular expressions and time zones are far more expensive than their arguments suggest. */
const COSTLY_FUNCTIONS = /^(matches$|get)/;
const COSTLY_WEIGHT = 50;

const LOGICAL = ['_&&_', '_||_', '_?_:_', '!_', '@not_strictly_false'];
const TYPE_NAMES = ['bool', 'bytes', 'double', 'int', 'list', 'map', 'null_type', 'string', 'type', 'uint'];
const { BOOL, DYN, INT } = CelScalar;

/** What the running evaluation may still spend. Evaluation is synchronous, so there is only ever one. */
let allowance = 0;

const env = celEnv({
  funcs: [
    celFunc('semver_compare', [DYN, DYN], INT, (a, b) => BigInt(compareVersions(versionOf(a), versionOf(b)))),
    // No rule can call these itself: "@" is not valid in a name.
    celFunc('@weigh', [DYN, INT], DYN, (value, weight) => (weigh(value, Number(weight)), value)),
    celFunc('@charge', [DYN, INT], DYN, (value, cost) => (charge(Number(cost)), value)),
  ],
});

export function compile(source: string): CelRule | string {
  if (source.length > LONGEST_RULE) return `the CEL rule is longer than ${LONGEST_RULE} characters`;
  try {
    const { expr } = parse(source);
    checkNames(expr, ['properties', ...TYPE_NAMES]);
    if (!isBoolean(expr)) return 'the CEL rule does not give true or false';
    return testsPropertiesSingly(expr) ? propertyByProperty(ruleOf(expr)) : ruleOf(expr);
  } catch (error) {
    // The parser recurses, and this is its stack running out.
    if (error instanceof RangeError) return 'the CEL rule is nested too deeply';
    return `the CEL rule does not compile: ${truncate(messageOf(error), 120)}`;
  }
}

function ruleOf(expr: Expr): CelRule {
  const size = sizeOf(expr);
  const evaluate = plan(env, metered(expr, []));
  return (properties, meter) => {
    const granted = Math.min(MOST_PER_BUNDLE, meter.limit - meter.spent);
    allowance = granted - size;
    const passed = withoutStackTraces(
      () => allowance >= 0 && evaluate({ properties: properties as unknown as CelInput }),
    );
    meter.spent = allowance < 0 ? Math.max(meter.spent, meter.limit + 1) : meter.spent + granted - allowance;
    return passed === true;
  };
}

/** A missing field is an Error in CEL, and quite ordinary. Its stack trace would be most of the cost. */
function withoutStackTraces<T>(work: () => T): T {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return work();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** The versions of a package share most of their properties, so each is tested once. */
function propertyByProperty(rule: CelRule): CelRule {
  const results = new WeakMap<Meter, Map<string, boolean>>();
  return (properties, meter) => {
    const known = remember(results, meter, () => new Map());
    return properties.some((property) =>
      remember(known, JSON.stringify(property), () => rule([property], meter)),
    );
  };
}

function versionOf(value: CelValue): string {
  const version = typeof value === 'object' ? undefined : parseLenientVersion(String(value));
  if (version === undefined) throw new Error('not a version');
  return version;
}

function charge(cost: number): void {
  allowance -= cost;
  if (allowance < 0) throw new Error('out of budget');
}

/** Charges for all of a value, because a short rule can build a vast one by doubling. */
function weigh(value: CelValue, weight: number): void {
  const length = typeof value === 'string' || value instanceof Uint8Array ? value.length : 0;
  charge(weight * (1 + (length >> 4)));
  if (isCelList(value)) for (const item of value) weigh(item, weight);
  else if (isCelMap(value)) for (const item of value.values()) weigh(item, weight);
}

function checkNames(expr: Expr, variables: string[]): void {
  const { exprKind: node } = expr;
  if (node.case === 'identExpr' && !variables.includes(node.value.name)) {
    throw new Error(`there is no variable "${node.value.name}"`);
  }
  if (node.case === 'callExpr') {
    const name = node.value.function;
    const builtIn = LOGICAL.includes(name) || name === '_[_]';
    if (!builtIn && !env.funcs.find(name)) throw new Error(`there is no function "${name}"`);
  }
  const loop = node.case === 'comprehensionExpr' ? node.value : undefined;
  for (const child of childrenOf(expr)) {
    checkNames(
      child,
      loop && child !== loop.iterRange ? [...variables, loop.iterVar, loop.accuVar] : variables,
    );
  }
}

function isBoolean({ exprKind: node }: Expr): boolean {
  switch (node.case) {
    case 'constExpr':
      return node.value.constantKind.case === 'boolValue';
    case 'selectExpr':
      return node.value.testOnly;
    case 'comprehensionExpr':
      return [node.value.accuInit, node.value.result].some((part) => part && isBoolean(part));
    case 'callExpr': {
      const { function: name, args } = node.value;
      if (name === '_?_:_') return args.slice(1).every(isBoolean);
      return (
        LOGICAL.includes(name) || [...(env.funcs.find(name) ?? [])].some(({ result }) => result === BOOL)
      );
    }
    default:
      return false;
  }
}

/** Rewrites the tree so that each turn of a loop, and each value passed to a function, is paid for. */
function metered(expr: Expr, accumulators: string[]): Expr {
  const { exprKind: node } = expr;
  const loop = node.case === 'comprehensionExpr' ? node.value : undefined;
  const turn = loop?.loopStep ? sizeOf(loop.loopStep) : 0;
  for (const child of childrenOf(expr)) metered(child, loop ? [...accumulators, loop.accuVar] : accumulators);

  if (loop?.loopCondition) loop.loopCondition = call('@charge', loop.loopCondition, turn);
  if (node.case === 'callExpr' && !LOGICAL.includes(node.value.function)) {
    const weight = COSTLY_FUNCTIONS.test(node.value.function) ? COSTLY_WEIGHT : 1;
    // What goes into an accumulator was paid for on its way in.
    const weighed = (operand: Expr) =>
      operand.exprKind.case === 'identExpr' && accumulators.includes(operand.exprKind.value.name)
        ? operand
        : call('@weigh', operand, weight);
    node.value.args = node.value.args.map(weighed);
    node.value.target &&= weighed(node.value.target);
  }
  return expr;
}

function call(name: string, operand: Expr, amount: number): Expr {
  const { expr } = parse(`f(${amount})`);
  if (expr.exprKind.case === 'callExpr') {
    expr.exprKind.value.function = name;
    expr.exprKind.value.args.unshift(operand);
  }
  return expr;
}
