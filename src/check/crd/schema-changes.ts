// Compares two schemas. A change that is not marked risky can harm no object at all.
import { canonicalJson, sameJson } from '../../meta/hash.ts';
import { isNumeric } from '../../meta/json.ts';
import { compareText, listOf, truncate } from '../../text/prose.ts';
import {
  EACH,
  JUNCTORS,
  listIn,
  LOWER_BOUNDS,
  type Path,
  type Schema,
  showPath,
  UPPER_BOUNDS,
} from './schema.ts';

export interface FieldChange {
  type: 'FieldAdded' | 'FieldRemoved' | 'FieldRetyped' | 'ConstraintTightened' | 'DefaultChanged';
  path: Path;
  field: string;
  /** Completes a sentence that starts with the field. */
  detail: string;
  /** Whether some object could lose a field by it, or become invalid. */
  risky: boolean;
}

/** Constraints that were only loosened are left out. */
export function compareSchemas(before: Schema, after: Schema): FieldChange[] {
  const changes = [...changesAt([], before, after, false)];
  if (before.isNeverPruned && !after.isNeverPruned) {
    changes.push(change('ConstraintTightened', [], 'no longer keeps unknown fields at any depth'));
  }
  return changes.sort((a, b) => compareText(a.field, b.field) || compareText(a.detail, b.detail));
}

export function hasDefaults({ default: value, fields, values, items }: Schema): boolean {
  return (
    value !== undefined || [...fields.values(), values, items].some((child) => child && hasDefaults(child))
  );
}

function change(type: FieldChange['type'], path: Path, detail: string, risky = true): FieldChange {
  return { type, path, field: showPath(path), detail, risky };
}

/** A list that keeps unknown fields passes that on to its items. */
function* changesAt(path: Path, before: Schema, after: Schema, inOpenList: boolean): Generator<FieldChange> {
  if (before.type !== after.type) {
    yield change('FieldRetyped', path, `changes type from ${before.type} to ${after.type}`);
    return;
  }
  // Rules see a formatted string as a time or as bytes.
  if (before.type === 'string' && before.constraints.format && !after.constraints.format) {
    yield change('FieldRetyped', path, `no longer has format ${shown(before.constraints.format)}`);
  }
  for (const detail of tightenings(before, after)) yield change('ConstraintTightened', path, detail);
  if (!sameJson(before.default, after.default)) {
    const isGone = after.default === undefined;
    const detail = isGone ? 'no longer has a default' : `now defaults to ${shown(after.default)}`;
    yield change('DefaultChanged', path, detail, !isGone);
  }

  const wasOpen = inOpenList || before.keepsUnknown;
  for (const name of new Set([...before.fields.keys(), ...after.fields.keys()])) {
    const [old, next] = [before.fields.get(name), after.fields.get(name)];
    const mayBeSet = wasOpen || before.values !== undefined || (before.isResource && name === 'metadata');
    yield* childChanges([...path, name], old, next, mayBeSet);
  }
  yield* childChanges([...path, EACH], before.values, after.values, wasOpen);
  if (before.items && after.items) yield* changesAt([...path, EACH], before.items, after.items, wasOpen);
  else yield* childChanges([...path, EACH], before.items, after.items, true);
}

function childChanges(
  path: Path,
  before: Schema | undefined,
  after: Schema | undefined,
  mayBeSet: boolean,
): Iterable<FieldChange> {
  if (before && after) return changesAt(path, before, after, false);
  if (after) return [change('FieldAdded', path, 'is added', mayBeSet || after.default !== undefined)];
  return before ? [change('FieldRemoved', path, 'is removed')] : [];
}

function* tightenings(before: Schema, after: Schema): Generator<string> {
  if (before.keepsUnknown && !after.keepsUnknown) yield 'no longer keeps unknown fields';
  if (before.nullable && !after.nullable) yield 'may no longer be null';
  if (before.isResource !== after.isResource) {
    yield `is ${after.isResource ? 'now' : 'no longer'} an embedded resource`;
  }
  if (after.uniqueBy && !sameJson(before.uniqueBy, after.uniqueBy)) {
    yield `must have items that differ${after.uniqueBy.length > 0 ? ` in ${listOf(after.uniqueBy)}` : ''}`;
  }
  const oldRules = new Set(before.rules.map(({ rule }) => rule));
  for (const { rule } of after.rules) if (!oldRules.has(rule)) yield `has the new rule ${shown(rule)}`;
  for (const [keyword, value] of Object.entries(after.constraints)) {
    const detail = tightening(keyword, before.constraints[keyword], value);
    if (detail) yield detail;
  }
}

/** How the change of one keyword narrows what is valid, if it does. */
export function tightening(keyword: string, before: unknown, after: unknown): string | undefined {
  if (sameJson(before, after)) return undefined;
  if (isNumeric(before) && isNumeric(after)) {
    // The API server keeps a bound as a float, so it gives a large one back rounded.
    if (Number(before) === Number(after)) return undefined;
    if ((after < before ? LOWER_BOUNDS : UPPER_BOUNDS).includes(keyword)) return undefined;
  }
  if (keyword === 'required') return lacking('now requires', after, before);
  if (keyword === 'enum' && before) return lacking('no longer allows', before, after);
  if (JUNCTORS.includes(keyword)) return `has a new ${keyword} constraint`;
  return `now has ${keyword} ${shown(after)}`;
}

/** Names what is in the first list and not in the second, if anything is. */
function lacking(verb: string, first: unknown, second: unknown): string | undefined {
  const present = new Set(listIn(second).map(canonicalJson));
  const missing = listIn(first).filter((value) => !present.has(canonicalJson(value)));
  return missing.length > 0 ? `${verb} ${listOf(missing.map(shown).sort())}` : undefined;
}

export function shown(value: unknown): string {
  return truncate(canonicalJson(typeof value === 'string' ? value.replace(/\s+/g, ' ').trim() : value), 80);
}
