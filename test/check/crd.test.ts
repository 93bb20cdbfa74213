import { monitorEventLoopDelay } from 'node:perf_hooks';
import { describe, expect, test } from 'vitest';
import { compareCrds, describeChange } from '../../src/check/crd/changes.ts';
import {
  convertedAtNextWrite,
  riskyConversions,
  uncheckableVersion,
} from '../../src/check/crd/conversion-paths.ts';
import { planMigration } from '../../src/check/crd/migration-plan.ts';
import { ObjectValidator } from '../../src/check/crd/object-validator.ts';
import { describeBlockers } from '../../src/check/crd/result.ts';
import { Tally } from '../../src/check/crd/tally.ts';
import { preferredVersion } from '../../src/check/crd/versions.ts';
import { integer, list, object, OPEN, ruled, string, version, widget, widgetCrd } from './crd-fixtures.ts';

const WEBHOOK = { conversion: { strategy: 'Webhook' } };
const single = (spec, rest) => widgetCrd([version('v1', spec, rest)]);
const upgradeOf = (live, successor, needed = []) => ({
  live,
  successor,
  needed,
  migration: planMigration(live, successor),
});

async function findings(live, successor, stored) {
  const check = new ObjectValidator();
  const found = [];
  for (const conversionPath of riskyConversions(upgradeOf(live, successor)))
    found.push(...(await check.findings(stored, conversionPath)));
  return found;
}
const brief = (found) => found.map(({ type, field }) => `${type} ${field}`);
const checked = async (before, after, value) =>
  brief(
    await findings(single(object({ a: before })), single(object({ a: after })), widget('w', { a: value })),
  );

describe('comparing', () => {
  test('lists settings, versions and fields in a stable order', () => {
    const live = widgetCrd([
      version('v1', object({ b: string, a: string })),
      version('v0', string),
      version('v2', string),
    ]);
    const successor = widgetCrd(
      [
        version('v3', string),
        version('v2', string, { served: false }),
        version('v1', object({ c: string, a: integer })),
      ],
      { scope: 'Cluster', names: { kind: 'Widget', plural: 'widgets', shortNames: ['w'] }, ...WEBHOOK },
    );
    expect(compareCrds(live, successor).map(describeChange)).toEqual([
      'the scope changes from Namespaced to Cluster',
      'the set of names changes from (widget, widgets) to (w, widget, widgets)',
      'the storage version changes from v1 to v3',
      'the conversion changes from None to Webhook',
      'version v0 is dropped',
      'version v2 is no longer served',
      'version v3 is added',
      'v1: spec.a changes type from string to integer',
      'v1: spec.b is removed',
      'v1: spec.c is added',
    ]);
  });

  test.each([
    [{ ...integer, maximum: 9 }, { ...integer, maximum: 5 }, 'spec now has maximum 5', true],
    [string, { ...string, minLength: 1 }, 'spec now has minLength 1', true],
    [{ ...string, enum: ['a', 'b'] }, { ...string, enum: ['a', 'c'] }, 'spec no longer allows "b"', true],
    [object({ a: string }), object({ a: string }, { required: ['a'] }), 'spec now requires "a"', true],
    [{ ...string, nullable: true }, string, 'spec may no longer be null', true],
    [object({}, OPEN), object(), 'spec no longer keeps unknown fields', true],
    [object({}, OPEN), object({ a: string }, OPEN), 'spec.a is added', true],
    [list(object(), OPEN), list(object({ a: string }), OPEN), 'spec[*].a is added', true],
    [object(), object({ 'a.b': string }), 'spec["a.b"] is added', false],
    [string, { ...string, default: 'x' }, 'spec now defaults to "x"', true],
    [{ ...string, default: 'x' }, string, 'spec no longer has a default', false],
    [
      list(string),
      list(string, { 'x-kubernetes-list-type': 'set' }),
      'spec must have items that differ',
      true,
    ],
    [string, ruled(string, 'self\n  != ""'), 'spec has the new rule "self != \\"\\""', true],
  ])('%j to %j', (before, after, text, risky) => {
    const changes = compareCrds(single(before), single(after));
    expect(changes.map((change) => [describeChange(change), change.risky])).toEqual([[`v1: ${text}`, risky]]);
    expect(riskyConversions(upgradeOf(single(before), single(after)))).toHaveLength(Number(risky));
  });

  test.each([
    [
      { ...integer, minimum: 1, maximum: 5 },
      { ...integer, minimum: 0, maximum: 9, description: 'new' },
    ],
    [
      { ...string, enum: ['a'], pattern: 'a' },
      { ...string, enum: ['b', 'a'], nullable: true },
    ],
    [
      ruled(object({ a: string }, { required: ['a'] }), 'true'),
      object({ a: string }, { ...OPEN, required: [] }),
    ],
  ])('leaves out the loosening of %j', (before, after) => {
    expect(compareCrds(single(before), single(after))).toEqual([]);
  });

  test('reads a malformed schema without failing', async () => {
    const broken = {
      type: 7,
      properties: { a: null },
      items: [],
      required: 'a',
      'x-kubernetes-validations': [null],
    };
    expect(await checked(string, broken, 'x')).toEqual(['NotEvaluated spec.a']);
  });
});

describe('judging', () => {
  const pair = object({ x: string, y: string });
  const onlyX = object({ x: string });
  const tuning = object({ level: { ...integer, default: 3 } }, { default: {} });

  test.each([
    ['a field in use', pair, onlyX, { x: '1', y: '2' }, ['FieldLost spec.a.y']],
    ['a field not in use', pair, onlyX, { x: '1' }, []],
    ['a field of one item', list(pair), list(onlyX), [{ x: '1' }, { y: '2' }], ['FieldLost spec.a[1].y']],
    ['a field now kept as unknown', pair, object({}, OPEN), { y: '2' }, []],
    [
      'a name that objects inherit',
      object({}, OPEN),
      onlyX,
      JSON.parse('{"__proto__":1,"constructor":1}'),
      ['FieldLost spec.a.__proto__', 'FieldLost spec.a.constructor'],
    ],
    ['an old default', object({ tuning }), object(), { tuning: { level: 3 } }, ['DefaultLost spec.a.tuning']],
    [
      'a value other than the default',
      object({ tuning }),
      object(),
      { tuning: { level: 4 } },
      ['FieldLost spec.a.tuning'],
    ],
    ['a null with a meaning', { ...string, nullable: true }, string, null, ['FieldLost spec.a']],
    ['a null with none', object({}, OPEN), onlyX, { x: null }, ['DefaultLost spec.a.x']],
    ['a new required field', pair, { ...pair, required: ['y'] }, {}, ['Invalid spec.a']],
    [
      'a new required field with a default',
      onlyX,
      object({ y: { ...string, default: '' } }, { required: ['y'] }),
      {},
      [],
    ],
    ['a value that was already invalid', { ...integer, maximum: 9 }, { ...integer, maximum: 5 }, 20, []],
    ['a pattern in the syntax of Go', string, { ...string, pattern: '(?i)^[[:alpha:]]+\\z' }, 'aB', []],
    [
      'a pattern that backtracks',
      string,
      { ...string, pattern: '^(a+)+$' },
      `${'a'.repeat(5000)}!`,
      ['Invalid spec.a'],
    ],
    [
      'a pattern too long to compile',
      string,
      { ...string, pattern: 'a{1000}'.repeat(999) },
      'a',
      ['NotEvaluated spec.a'],
    ],
  ])('%s', async (_, before, after, value, expected) => {
    expect(await checked(before, after, value)).toEqual(expected);
  });

  test('a lost status field is no harm', async () => {
    const stored = widget('w', 'x', { status: { phase: 'Up' } });
    expect(brief(await findings(single(string), single(string, { status: object() }), stored))).toEqual([
      'StatusLost status.phase',
    ]);
  });

  test('a CRD that never pruned loses what its schema does not list', async () => {
    const live = widgetCrd([version('v1', onlyX)], { preserveUnknownFields: true });
    expect(brief(await findings(live, single(onlyX), widget('w', { y: 1 })))).toEqual(['FieldLost spec.y']);
  });

  const doubling = `${Array.from({ length: 40 }, (_, at) => `[${at ? 's + s' : 'self.x'}].all(s, `).join('')}s.size() < 0${')'.repeat(40)}`;
  test.each([
    ['self.x == "1"', []],
    ['self.x == "2"', ['Invalid spec.a']],
    ['self.y == "2"', ['Invalid spec.a']],
    ['self.y == "2" || isURL(self.x)', ['NotEvaluated spec.a']],
    ['self.x == "2" && self == oldSelf', ['NotEvaluated spec.a']],
    ['quantity(self.x).isInteger()', ['NotEvaluated spec.a']],
    ['self.x ==', ['NotEvaluated spec.a']],
    [doubling, ['NotEvaluated spec.a']],
  ])('the rule %s', async (rule, expected) => {
    expect(await checked(pair, ruled(pair, rule), { x: '1' })).toEqual(expected);
  });

  test('an old rule that cannot be evaluated is not worth a note', async () => {
    const schema = ruled(string, 'self == oldSelf');
    expect(await checked(schema, { ...schema, minLength: 1 }, 'x')).toEqual([]);
  });

  test('an endless rule is given up while the event loop turns, and plain constraints still count', async () => {
    const endless = `${'self.all(x, '.repeat(8)}true${')'.repeat(8)}`;
    const delays = monitorEventLoopDelay();
    delays.enable();
    const found = await checked(
      list(integer),
      ruled(list(integer, { maxItems: 9 }), endless),
      Array(100).fill(1),
    );
    delays.disable();
    expect(found).toEqual(['Invalid spec.a', 'NotEvaluated spec.a']);
    expect(delays.count).toBeGreaterThan(2);
  });
});

describe('versions', () => {
  const [wide, narrow] = [object({ x: string, y: string }), object({ x: string })];
  const crd = (shape, options) =>
    widgetCrd(
      shape.split(' ').map((text) => {
        const [, name, marks] = /(\w+)(.*)/.exec(text);
        return version(name, marks.includes('-') ? narrow : wide, { served: !marks.includes('?') });
      }),
      options,
    );
  const shown = ({ readAs, from, stages, onlyWritersOf, convertedTo }) =>
    `${readAs}: ${[from, ...stages.map((stage) => stage.version)].join('>')}${onlyWritersOf ? ' if used' : ''}${convertedTo ? ` to ${convertedTo} and back` : ''}`;

  // The first version is the storage version, "-" lacks a field, and "?" is not served.
  test.each([
    ['nothing changes', crd('v1 v2-', { stored: ['v1', 'v2'] }), crd('v1 v2-'), []],
    ['the next write prunes', crd('v1'), crd('v2- v1'), ['v1: v1>v1>v2']],
    ['a new webhook converts', crd('v1'), crd('v2- v1', WEBHOOK), []],
    ['reading prunes before a webhook converts', crd('v1'), crd('v2 v1-?', WEBHOOK), ['v1: v1>v1']],
    [
      'an earlier storage version narrows',
      crd('v2 v1', { stored: ['v1', 'v2'] }),
      crd('v2 v1-'),
      ['v1: v1>v1'],
    ],
    ['a version that was never stored narrows', crd('v2 v1'), crd('v2 v1-'), ['v1: v1>v1 if used']],
    ['a version that kubectl will prefer lacks a field', crd('v1'), crd('v1 v2-'), ['v1: v1>v2']],
    ['a version that kubectl will not prefer does', crd('v2'), crd('v2 v1-'), []],
    ['the preferred version narrows', crd('v1 v2'), crd('v1 v2-'), ['v2: v2>v2 if used', 'v1: v1>v2']],
    ['the migration itself prunes', crd('v1 v2-'), crd('v2'), ['v1: v1>v2>v2']],
    ['the old webhook migrates', crd('v1 v2-', WEBHOOK), crd('v2-'), ['v1: v1 to v2 and back']],
    ['the webhook goes', crd('v1 v2-', WEBHOOK), crd('v1 v2-'), ['v1: v1>v2']],
    ['the webhook goes, and a version comes', crd('v1', WEBHOOK), crd('v1 v2-'), ['v1: v1>v2']],
    [
      'an unserved version shows through another',
      crd('v2 v1?', { stored: ['v1'] }),
      crd('v2 v1-?'),
      ['v2: v1>v1'],
    ],
    [
      'a webhook hides it',
      crd('v2 v1?', { stored: ['v1'], ...WEBHOOK }),
      crd('v2 v1-?', WEBHOOK),
      ['undefined: v1>v1'],
    ],
  ])('%s', (_, live, successor, expected) => {
    expect(riskyConversions(upgradeOf(live, successor)).map(shown)).toEqual(expected);
  });

  test('a version that is not stored matters to those who write through it, and to operators that need it', async () => {
    const [live, successor] = [crd('v2 v1'), crd('v2 v1-')];
    const through = (name) => ({
      ...widget('w', { y: '1' }),
      metadata: { managedFields: [{ apiVersion: `example.com/${name}` }] },
    });
    expect(brief(await findings(live, successor, through('v1')))).toEqual(['FieldLost spec.y']);
    expect(await findings(live, successor, through('v2'))).toEqual([]);
    expect(riskyConversions(upgradeOf(live, successor, ['v1'])).map(shown)).toEqual(['v1: v1>v1']);
  });

  const [requiring, ruling] = [{ ...wide, required: ['y'] }, ruled(wide, 'has(self.y)')];
  const retyped = object({ x: integer, y: string });
  test.each([
    ['is written through another version', requiring, ['v1'], {}, 'InvalidElsewhere spec'],
    ['is too, and breaks a rule', ruling, ['v1'], {}, 'InvalidElsewhere spec'],
    ['is written through it', requiring, ['v1', 'v2'], {}, 'Invalid spec'],
    ['has only its status written through it', requiring, ['v1', 'v2/status'], {}, 'InvalidElsewhere spec'],
    ['has too, and breaks a rule', ruling, ['v1', 'v2/status'], {}, 'Invalid spec'],
    ['names no writer', requiring, [], {}, 'Invalid spec'],
    [
      'is written through a version that is no longer served',
      requiring,
      ['v1'],
      { served: false },
      'Invalid spec',
    ],
    ['may be written through it by another operator', requiring, ['v1'], { needed: ['v2'] }, 'Invalid spec'],
    ['has a value of another type', retyped, ['v1'], {}, 'Invalid spec.x'],
    ['would lose a field', object({ y: string }), ['v1'], {}, 'FieldLost spec.x'],
  ])(
    'an object that does not fit the new storage version, and %s',
    async (_, schema, writers, { served = true, needed }, expected) => {
      const successor = widgetCrd([version('v2', schema), version('v1', wide, { served })]);
      const managedFields = writers.map((writer) => {
        const [name, subresource] = writer.split('/');
        return { apiVersion: `example.com/${name}`, subresource };
      });
      const [path] = riskyConversions(upgradeOf(crd('v1'), successor, needed));
      const stored = { ...widget('w', { x: '1' }), metadata: { managedFields } };
      expect(brief(await new ObjectValidator().findings(stored, path))).toEqual([expected]);
    },
  );

  test.each([
    ['breaks a pattern', object({ phase: { ...string, pattern: '^A' } }), 'InvalidStatus status.phase'],
    [
      'lacks a field',
      object({ phase: string, since: string }, { required: ['since'] }),
      'InvalidStatus status',
    ],
    ['breaks a rule', ruled(object({ phase: string }), "self.phase == 'A'"), 'InvalidStatus status'],
    ['has another type', object({ phase: integer }), 'Invalid status.phase'],
    ['is pruned', object({ other: string }), 'StatusLost status.phase'],
  ])('an old status that %s', async (_, status, expected) => {
    const stored = widget('w', {}, { status: { phase: 'x' } });
    expect(brief(await findings(single(wide), single(wide, { status }), stored))).toEqual([expected]);
  });

  test.each([
    ['v1 v2beta1 v10alpha1', 'v1'],
    ['v2 v10 v11?', 'v10'],
    ['v1alpha2 v1beta1 v1beta2', 'v1beta2'],
    ['zed v1alpha1', 'v1alpha1'],
    ['zed abc', 'abc'],
  ])('of %s, kubectl prefers %s', (versions, expected) => {
    expect(preferredVersion(crd(versions))).toBe(expected);
  });

  test('a field that kubectl would newly prune is a harm, and one that it prunes today is not', async () => {
    const object = widget('w', { y: '1' });
    expect(brief(await findings(crd('v1'), crd('v1 v2-'), object))).toEqual(['FieldLost spec.y']);
    expect(await findings(crd('v1 v2-'), crd('v1 v2- v3-'), object)).toEqual([]);
  });

  test.each([
    [crd('v1'), crd('v2 v1', WEBHOOK), 'v2'],
    [crd('v1 v2', WEBHOOK), crd('v2 v1', WEBHOOK), 'v2'],
    [crd('v2 v1', { stored: ['v1', 'v2'], ...WEBHOOK }), crd('v2 v1', WEBHOOK), undefined],
    [crd('v1 v2', WEBHOOK), crd('v2', WEBHOOK), undefined],
    [crd('v1'), crd('v2 v1'), undefined],
  ])(
    'says into which version a webhook converts objects at their next write %#',
    (live, successor, expected) => {
      expect(convertedAtNextWrite(upgradeOf(live, successor))).toBe(expected);
    },
  );

  test('says which version only the new webhook can produce', () => {
    expect(uncheckableVersion(upgradeOf(crd('v1'), crd('v2 v1', WEBHOOK)))).toBe('v2');
    expect(uncheckableVersion(upgradeOf(crd('v1 v2', WEBHOOK), crd('v2 v1', WEBHOOK)))).toBeUndefined();
  });

  test.each([
    [crd('v1'), crd('v2 v1?'), undefined],
    [crd('v1 v2 v3'), crd('v3 v2'), { to: 'v3', dropped: ['v1'] }],
    [crd('v3 v2 v1', { stored: ['v1', 'v3'] }), crd('v4 v2 v3'), { to: 'v3', dropped: ['v1'] }],
    [crd('v1 v2'), crd('v3 v2?'), { to: 'v2', dropped: ['v1'] }],
    [crd('v2 v1 v3'), crd('v3 v2'), { to: 'v2', dropped: ['v1'] }],
    [crd('v1'), crd('v2'), { to: 'v2', dropped: ['v1'] }],
  ])('plans migration %#', (live, successor, expected) => {
    expect(planMigration(live, successor)).toEqual(expected);
  });
});

test('the message is bounded, printable, and the same in any order', () => {
  const tally = new Tally();
  const lost = (field) => ({ type: 'FieldLost', version: 'v1', field, detail: 'would be lost' });
  for (let at = 0; at < 1000; at++) tally.add(`ns/w${at}`, [...'zyxwvutsrqponm\x1b'].map(lost));
  expect([tally.harmed.length, tally.harmed[0].harms.length]).toEqual([20, 10]);

  const blockers = [{ reason: 'ObjectsHarmed', count: tally.harmedCount, objects: tally.harmed }];
  const outcomes = Array.from({ length: 50 }, (_, at) => ({ crd: `crd${at}`, blockers }));
  const message = describeBlockers(outcomes);
  expect(message).toBe(describeBlockers(outcomes.toReversed()));
  expect(message.length).toBeLessThan(4100);
  expect(message).toMatch(
    /^CRD crd0 would harm 1000 objects: in ns\/w0, \\u001b would be lost \(v1\), m .* and 12 more; /,
  );
  expect(message).toMatch(/and 995 more objects\. .* And \d+ more problems\.$/);
});
