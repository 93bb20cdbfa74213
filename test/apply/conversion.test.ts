import { describe, expect, test } from 'vitest';
import { withoutConversion } from '../../src/apply/crd/conversion.ts';
import { lostInConversion, lostInRoundTrip } from '../../src/apply/migration/losses.ts';
import { sideBySide } from '../../src/apply/migration/side-by-side.ts';
import { conversionFindings } from '../../src/check/crd/object-validator.ts';
import { showPath } from '../../src/check/crd/schema.ts';
import { schemaOf } from '../../src/check/crd/versions.ts';
import { PageSize } from '../../src/kube/page-size.ts';
import { integer, object, version, widgetCrd } from '../check/crd-fixtures.ts';

const thing = (spec, metadata = {}) => ({
  apiVersion: 'g/v1',
  kind: 'Thing',
  metadata: { name: 'a', ...metadata },
  spec,
});

test.each([
  ['nothing changes', { a: 1, b: [{ c: 'x' }] }, { a: 1, b: [{ c: 'x' }] }, []],
  ['a field is added', { a: 1 }, { a: 1, b: 2 }, []],
  ['nulls and empty containers go', { a: null, b: {}, c: [], d: { e: {} } }, {}, []],
  ['a list is reordered', { a: [{ n: 1 }, { n: 2 }] }, { a: [{ n: 2, m: 0 }, { n: 1 }] }, []],
  ['a field goes', { a: 1, b: { c: 1, d: 2 } }, { a: 1 }, ['spec.b']],
  ['zero values go', { a: 0, b: false, c: '' }, {}, ['spec.a', 'spec.b', 'spec.c']],
  ['a value changes', { a: 'long text' }, { a: 'long' }, ['spec.a']],
  ['an integer is rounded', { a: 9007199254740993n }, { a: 9007199254740992n }, ['spec.a']],
  ['a repeated item goes', { a: [1, 1] }, { a: [1] }, ['spec.a[1]']],
  ["an item's field goes", { a: [{ n: 1, m: 2 }] }, { a: [{ n: 1 }] }, ['spec.a[0].m']],
  ['a map becomes text', { a: { b: 1 } }, { a: 'b' }, ['spec.a.b']],
])('in a round trip, %s', (_, before, after, lost) => {
  expect(lostInRoundTrip(thing(before), thing(after)).map(showPath)).toEqual(lost);
});

test('in a round trip, a label may not go, but an annotation may be rewritten', () => {
  const before = thing({}, { labels: { team: 'a' }, annotations: { stash: '1' } });
  expect(lostInRoundTrip(before, thing({}, { annotations: { stash: '2' } }))).toEqual([
    ['metadata', 'labels', 'team'],
  ]);
});

test.each([
  ['a field is renamed', { size: 3 }, thing({ capacity: { value: '3' } }), []],
  [
    'a field is kept in an annotation',
    { note: 'x' },
    thing({}, { annotations: { old: '{"note":"x"}' } }),
    [],
  ],
  ['a field goes', { size: 3, note: 'x' }, thing({ capacity: 3 }), ['spec.note']],
  ['a field goes whose value another has', { a: true, b: true }, thing({ a: true }), ['spec.b']],
  ['two fields become one', { a: 1, b: 1 }, thing({ c: 1 }), ['spec.b']],
])('with no way back, %s', (_, before, converted, lost) => {
  expect(lostInConversion(thing(before), converted).map(showPath)).toEqual(lost);
});

test.each([
  ['a label goes', { labels: { team: 'a' } }, {}, [['metadata', 'labels', 'team']]],
  ['an annotation goes', { annotations: { note: 'x' } }, {}, [['metadata', 'annotations', 'note']]],
  ['an annotation becomes a field', { annotations: { stash: '{"tier":"gold"}' } }, { tier: 'gold' }, []],
])('with no way back, %s', (_, metadata, spec, lost) => {
  expect(lostInConversion(thing({}, metadata), thing(spec))).toEqual(lost);
});

test.each(['spec', 'status'])('a field under %s that the webhook drops blocks a migration', (part) => {
  const origin = schemaOf(widgetCrd([version('v1', object({ size: integer }))]), 'v1');
  const loss = { paths: [[part, 'size']], detail: 'is not converted' };
  expect(
    conversionFindings({ ...thing({}), [part]: { size: 1 } }, { from: 'v1', origin, stages: [] }, loss),
  ).toMatchObject([{ type: 'FieldLost', field: `${part}.size`, detail: loss.detail }]);
});

describe('when conversion ends', () => {
  const spec = object({ size: integer });
  const outcome = (storedVersions, isInUse, storage = {}) => {
    const crd = {
      ...widgetCrd([version('v1', spec, storage), version('v2', spec)]),
      status: { storedVersions },
    };
    return (withoutConversion(crd, { isInUse }).spec as any).versions.map(
      ({ name, served, schema }) =>
        `${name} ${served ? 'served' : 'unserved'} ${schema.openAPIV3Schema.properties ? 'typed' : 'open'}`,
    );
  };

  test.each([
    ['one stored version', ['v1'], false, {}, ['v1 served typed', 'v2 unserved open']],
    [
      'an unserved storage version',
      ['v1'],
      false,
      { served: false },
      ['v1 served typed', 'v2 unserved open'],
    ],
    ['other installs', ['v1'], true, {}, ['v1 served typed', 'v2 unserved typed']],
    ['several stored versions', ['v1', 'v2'], true, {}, ['v1 served open', 'v2 unserved open']],
  ])('with %s, the storage version alone is served', (_, stored, isInUse, storage, expected) => {
    expect(outcome(stored, isInUse, storage)).toEqual(expected);
  });
});

test('a page grows with small objects, shrinks with large ones, and has no limit in bytes for one', () => {
  const size = new PageSize(250, 1000_000);
  const after = (step) => (step(), [size.limit, size.maxBytes]);
  expect([
    after(() => size.received(25, 25_000)),
    after(() => size.overflowed()),
    after(() => size.received(1, 1400_000)),
    after(() => size.received(1, 1000)),
    after(() => size.received(10, 900_000)),
  ]).toEqual([
    [250, 1000_000],
    [1, undefined],
    [1, undefined],
    [10, 1000_000],
    [5, 1000_000],
  ]);
});

test('readings of large objects take turns, two at a time, and give every object once', async () => {
  const names = { v1: ['a', 'b', 'large1', 'large2'], v2: ['b', 'c', 'large1', 'large2'] };
  async function* open(name, { after = '', onPage }: any) {
    for (const key of names[name].filter((each) => each > after)) {
      onPage?.(1, key.startsWith('large') ? 1e6 : 100);
      yield thing({}, { name: key });
    }
    return undefined;
  }
  let [reading, most] = [0, 0];
  const read = async () => {
    const seen: string[] = [];
    for await (const { key, forms } of sideBySide(['v1', 'v2'], open, new AbortController().signal)) {
      seen.push([key, ...forms.keys()].join(' '));
      if (key === 'large1') most = Math.max(most, ++reading);
      if (key === 'large2') reading--;
      await new Promise(setImmediate);
    }
    return seen;
  };
  const all = await Promise.all(Array.from({ length: 5 }, read));
  expect(all).toEqual(Array(5).fill(['a v1', 'b v1 v2', 'c v2', 'large1 v1 v2', 'large2 v1 v2']));
  expect(most).toBe(2);
});
