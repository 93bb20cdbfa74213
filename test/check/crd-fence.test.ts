import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { migrationConversions, riskyConversions } from '../../src/check/crd/conversion-paths.ts';
import { FENCE_LABEL, PRECISIONS, withFence, withoutFence } from '../../src/check/crd/fence.ts';
import { planMigration } from '../../src/check/crd/migration-plan.ts';
import { isHarm, isLoss, ObjectValidator } from '../../src/check/crd/object-validator.ts';
import { prune, withDefaults } from '../../src/check/crd/prune.ts';
import { Validator } from '../../src/check/crd/validator.ts';
import { hasStatusSubresource, schemaOf } from '../../src/check/crd/versions.ts';
import { widen, widenForEarlier } from '../../src/check/crd/widen.ts';
import { editsOf, schemas, valuesFor } from './crd-arbitraries.ts';
import { integer, list, object, OPEN, ruled, string, version, widget, widgetCrd } from './crd-fixtures.ts';

const seed = Number(process.env.SEED ?? 1);
const single = (spec, rest?) => widgetCrd([version('v1', spec, rest)]);
const conversionPathsOf = (live, successor) =>
  riskyConversions({ live, successor, needed: [], migration: planMigration(live, successor) });
const fenceOf = (live, successor, precision: any = 'values') =>
  withFence(live, conversionPathsOf(live, successor), precision);
const map = (values) => ({ type: 'object', additionalProperties: values });
const validator = new Validator();

/** What the API server makes of a new object. The tests of pruning and validation compare both with a real one. */
async function write(crd, spec, name = 'v1') {
  const root = schemaOf(crd, name);
  const { value, lost } = prune(widget('w', spec), root);
  const stored = withDefaults(value, root);
  const isRefused = (await validator.violations(stored, root)).some(({ isCertain }) => isCertain);
  return { stored, outcome: isRefused ? 'refused' : lost.length > 0 ? 'pruned' : 'kept' };
}
const outcomes = (crd, specs, name?) =>
  Promise.all(specs.map(async (spec) => (await write(crd, spec, name)).outcome));

/** The API server takes no CRD with a default that its own schema rejects. */
async function hasValidDefaults(schema) {
  if (schema.default !== undefined && (await validator.violations(schema.default, schema)).length > 0)
    return false;
  for (const child of [...schema.fields.values(), schema.items, schema.values])
    if (child && !(await hasValidDefaults(child))) return false;
  return true;
}

const [a, ab] = [object({ a: string }), object({ a: string, b: string })];
const b = (schema, rest?) => object({ a: string, b: schema }, rest);

describe('a write fence', () => {
  test.each([
    ['a removed field', ab, a, { b: 'x' }, { a: 'x' }],
    ['a removed field with a default', b({ ...string, default: 'd' }), a, { b: 'x' }, { a: 'x' }],
    ['a null with a meaning', b({ ...string, nullable: true }), a, { b: null }, { a: 'x' }],
    ['a field of a list', list(ab), list(a), [{ b: 'x' }], [{ a: 'x' }]],
    ['a field of a map', map(ab), map(a), { k: { b: 'x' } }, { k: { a: 'x' } }],
    ['a new type', ab, b(integer), { b: 'x' }, { a: 'x' }],
    ['a tighter bound', integer, { ...integer, maximum: 5 }, 6, 5],
    [
      'a bound made exclusive',
      { ...integer, maximum: 5 },
      { ...integer, maximum: 5, exclusiveMaximum: true },
      5,
      4,
    ],
    ['a required field', ab, { ...ab, required: ['b'] }, { a: 'x' }, { b: 'x' }],
    ['a new rule', integer, ruled(integer, 'self % 2 == 0'), 3, 4],
    ['unknown fields', b(object({}, OPEN)), b(object()), { b: { c: 1 } }, { a: 'x' }],
    [
      'a schema for an unknown field',
      b(object({}, OPEN)),
      b(object({ c: a }, OPEN)),
      { b: { c: { d: 1 } } },
      { a: 'x' },
    ],
  ])('for %s refuses what would be harmed, and not the rest', async (_, before, after, harmed, harmless) => {
    const live = single(before);
    expect(await outcomes(live, [harmed, harmless])).toEqual(['kept', 'kept']);
    expect(await outcomes(fenceOf(live, single(after)), [harmed, harmless])).toEqual(['refused', 'kept']);
  });

  test.each([
    ['a new field', a, ab],
    ['a new field with a default', a, b({ ...string, default: 'd' })],
    ['a looser bound', { ...integer, maximum: 5 }, integer],
    ['a rule on changes', string, ruled(string, 'self == oldSelf')],
  ])('is not needed for %s', (_, before, after) => {
    expect(fenceOf(single(before), single(after))).toBeUndefined();
  });

  test('covers each served version that keeps the field, and wholly if a webhook converts it', async () => {
    const crdOf = (stored, spec?) => widgetCrd([version('v1', stored), version('v2', ab)], spec);
    const specs = [{ b: 'x' }, { a: 'x' }];
    expect(await outcomes(fenceOf(crdOf(ab), crdOf(a)), specs, 'v2')).toEqual(['refused', 'kept']);
    const webhook = { conversion: { strategy: 'Webhook' } };
    const fenced = fenceOf(crdOf(ab, webhook), crdOf(a, webhook));
    expect(await outcomes(fenced, specs, 'v2')).toEqual(['refused', 'refused']);
    expect(await outcomes(fenced, specs, 'v1')).toEqual(['refused', 'kept']);
  });

  test.each([
    ['a tighter constraint', { ...string, pattern: '^A' }, false],
    ['a new rule', ruled(string, "self == 'A'"), false],
    ['a new type', integer, true],
    ['a removed field', undefined, true],
  ])('for %s in the status is needed or not', (_, phase, isNeeded) => {
    const successor = single(a, { status: object(phase ? { phase } : { other: string }) });
    expect(fenceOf(single(a), successor) !== undefined).toBe(isNeeded);
  });

  test.each([
    ['stays', true, 'kept'],
    ['is no longer served', false, 'refused'],
  ])("applies one version's validation to another that %s, or not", async (_, served, outcome) => {
    const live = widgetCrd([version('v1', ab), version('v2', ab)]);
    const successor = widgetCrd([version('v2', { ...ab, required: ['b'] }), version('v1', ab, { served })]);
    const fenced = fenceOf(live, successor);
    expect(await outcomes(fenced, [{ a: 'x' }], 'v1')).toEqual([outcome]);
    expect(await outcomes(fenced, [{ a: 'x' }], 'v2')).toEqual(['refused']);
  });

  test('for a migration refuses what the new storage version lacks', async () => {
    const live = widgetCrd([version('v1', ab), version('v2', a)]);
    const fenced = withFence(live, migrationConversions(live, { to: 'v2', dropped: ['v1'] }), 'values');
    expect(await outcomes(fenced, [{ b: 'x' }, { a: 'x' }])).toEqual(['refused', 'kept']);
    expect(fenced.spec.versions[1]).toEqual(live.spec.versions[1]);
  });

  test('lets no harmful write through, prunes nothing, and can be taken out again', async () => {
    const check = new ObjectValidator();
    let harmful = 0;
    const upgrades = schemas().chain((schema) =>
      fc.tuple(fc.constant(schema), editsOf(schema), valuesFor(schema), fc.constantFrom(...PRECISIONS)),
    );
    const holds = async ([before, after, value, precision]) => {
      const [live, successor] = [single(object({ value: before })), single(object({ value: after }))];
      fc.pre(await hasValidDefaults(schemaOf(successor, 'v1')));
      const fenced = fenceOf(live, successor, precision) ?? live;
      const metadata = { ...live.metadata, labels: { [FENCE_LABEL]: 'true' } };
      expect(withoutFence({ ...fenced, metadata }).spec).toEqual(live.spec);

      const { stored, outcome } = await write(live, { value });
      const underFence = await write(fenced, { value });
      expect(underFence.stored).toEqual(stored);
      if (outcome === 'refused') return;
      for (const conversionPath of conversionPathsOf(live, successor)) {
        const findings = await check.findings(stored, conversionPath);
        if (!findings.some((found) => isHarm(found) || isLoss(found))) continue;
        harmful++;
        expect(underFence.outcome, JSON.stringify(findings)).toBe('refused');
      }
    };
    await fc.assert(fc.asyncProperty(upgrades, holds), { seed, numRuns: 400 });
    expect(harmful).toBeGreaterThan(15);
  });
});

describe('a CRD for two releases', () => {
  const c = object({ a: string, c: string });
  const joined = (later, earlier, extent) => widenForEarlier(single(later), single(earlier), extent);

  test.each([
    ['fields', c, ab, [{ b: 'x' }, { c: 'x' }]],
    ['fields of lists', list(c), list(ab), [[{ b: 'x', c: 'x' }]]],
    ['fields of maps', map(c), map(ab), [{ k: { b: 'x', c: 'x' } }]],
    ['unknown fields', c, object({}, OPEN), [{ d: 1, c: 'x' }]],
    ['required fields', { ...c, required: ['c'] }, { ...ab, required: ['b'] }, [{ b: 'x' }, { c: 'x' }]],
    ['values', { ...string, enum: ['x', 'y'] }, { ...string, enum: ['y', 'z'] }, ['x', 'y', 'z']],
    ['bounds', { ...integer, minimum: 0, maximum: 5 }, { ...integer, minimum: 2, maximum: 9 }, [0, 9]],
    ['rules', ruled(c, 'has(self.c)'), ab, [{ b: 'x' }]],
    ['types', integer, { 'x-kubernetes-int-or-string': true }, [1, 'x']],
    ['lists', list(string, { 'x-kubernetes-list-type': 'set' }), list(string), [['x', 'x']]],
  ])('takes the %s of both', async (_, later, earlier, specs) => {
    const { crd, conflicts } = joined(later, earlier, 'validation');
    expect(conflicts).toEqual([]);
    expect(await outcomes(crd, specs)).toEqual(specs.map(() => 'kept'));
  });

  test('still refuses what both refuse', async () => {
    const { crd } = joined({ ...integer, maximum: 5 }, { ...integer, maximum: 9 }, 'validation');
    expect(await outcomes(crd, [10])).toEqual(['refused']);
  });

  test("leaves a shared CRD's validation as it is", async () => {
    const { crd } = joined(object({ a: { ...string, maxLength: 1 } }), ab, 'fields');
    expect(await outcomes(crd, [{ b: 'x' }, { a: 'xx' }])).toEqual(['kept', 'refused']);
  });

  test.each([
    [b(integer), ab, 'validation', 'spec.b has type integer in place of string (v1)'],
    [a, map(string), 'validation', 'spec has fixed fields in place of any keys (v1)'],
    [{ ...c, required: ['c'] }, ab, 'fields', 'spec.c is new and required (v1)'],
  ])('names what cannot be joined', (later, earlier, extent, conflict) => {
    expect(joined(later, earlier, extent).conflicts).toEqual([conflict]);
  });

  test('keeps the fields of both in both versions, if the storage version has changed', async () => {
    const live = widgetCrd([version('v2', c), version('v1', ab)]);
    const { crd } = widenForEarlier(live, single(ab), 'validation');
    for (const name of ['v1', 'v2'])
      expect(await outcomes(crd, [{ b: 'x', c: 'x' }], name)).toEqual(['kept']);
  });

  test('prunes nothing that the live CRD keeps', async () => {
    const pairs = schemas().chain((schema) =>
      fc.tuple(fc.constant(schema), editsOf(schema), valuesFor(schema)),
    );
    const holds = async ([later, earlier, value]) => {
      const live = single(object({ value: later }));
      const { crd } = widen(live, single(object({ value: earlier })), 'validation');
      const { stored, outcome } = await write(live, { value });
      fc.pre(outcome === 'kept');
      expect(prune(stored, schemaOf(crd, 'v1')).lost).toEqual([]);
      expect(widen(crd, crd, 'fields').crd).toEqual(crd);
    };
    await fc.assert(fc.asyncProperty(pairs, holds), { seed, numRuns: 400 });
  });
});

test.each([
  ['gains the status subresource', false, true, true, true],
  ['loses it, if the earlier release writes status without it', true, false, true, false],
  ['keeps it, if the earlier release has no status', true, false, false, true],
])('in a rollback, the CRD %s', (_, inLive, inEarlier, hasStatus, expected) => {
  const crdWith = (isOn, fields) =>
    single(a, {
      subresources: isOn ? { status: {} } : undefined,
      schema: { openAPIV3Schema: object(fields) },
    });
  const earlier = crdWith(inEarlier, hasStatus ? { status: a } : { spec: a });
  const { crd } = widenForEarlier(crdWith(inLive, { status: a }), earlier, 'validation');
  expect(hasStatusSubresource(crd, 'v1')).toBe(expected);
  const shared = widenForEarlier(crdWith(inLive, { status: a }), earlier, 'fields');
  expect(hasStatusSubresource(shared.crd, 'v1')).toBe(inLive);
  const isAboutStatus = shared.conflicts.map((conflict) => /^status is .* a subresource/.test(conflict));
  expect(isAboutStatus).toEqual(inLive === expected ? [] : [true]);
});

test.each([
  [9223372036854776000n, 9223372036854775807n, 9223372036854776000n],
  [5, 9223372036854775807n, 9223372036854775807n],
  [9223372036854775807n, 5, 9223372036854775807n],
])('in a rollback, maximum %s and maximum %s give %s', (live, earlier, expected) => {
  const bounded = (maximum) => single({ ...integer, maximum });
  expect(widen(bounded(live), bounded(earlier), 'validation').crd.spec).toEqual(bounded(expected).spec);
});
