import { expect, test } from 'vitest';
import { formatGovernors, governorsAfter, parseGovernors } from '../../src/check/policy/lapse.ts';

const NOW = Date.parse('2026-06-01T00:00:00Z');
const hoursAgo = (hours) => new Date(NOW - hours * 3_600_000).toISOString();

// Each recorded policy has the hours since it first selected the namespace.
test.each([
  ['a first policy is recorded', {}, ['a'], ['a'], []],
  ['its deletion lapses', { a: 5 }, [], [], ['a']],
  ['a mistyped label lapses', { a: 5 }, [], ['a'], ['a']],
  ["another team's label replaces", { a: 5 }, ['b'], ['a', 'b'], []],
  ['a policy that comes after a lapse replaces', { a: 5 }, ['b'], ['b'], []],
  ['one created just before the deletion replaces', { a: 5, b: 1 }, ['b'], ['b'], []],
  ['one created long before does not', { a: 500, b: 100 }, ['b'], ['b'], ['a']],
  ['an earlier one does not', { a: 1, b: 5 }, ['b'], ['b'], ['a']],
  ['nor one that came with it', { a: 1, b: 1 }, ['b'], ['b'], ['a']],
  ['nor a later one, if only the label has changed', { a: 5, b: 1 }, ['b'], ['a', 'b'], ['a']],
  ['a move replaces, though a policy for all stays', { a: 5, all: 5 }, ['all', 'b'], ['a', 'all', 'b'], []],
  ['one of two that returns leaves the other lapsed', { a: 5, b: 5 }, ['b'], ['b'], ['a']],
])('%s', (_, ages, selecting: string[], existing: string[], lapsed: string[]) => {
  const recorded = Object.entries(ages).map(([name, hours]) => ({ name, since: hoursAgo(hours) }));
  const state = { selecting, exists: (name) => existing.includes(name), now: NOW };
  const after = governorsAfter(recorded, state);
  expect(after.map(({ name }) => name)).toEqual([...selecting, ...lapsed].sort());
  expect(governorsAfter(parseGovernors(formatGovernors(after)), state)).toEqual(after);
});

test.each(['true', '', '{"format":2}', '{"format":1,"policies":[]}'])(
  'the annotation %j lapses with no policy, and gives way to any',
  (annotation) => {
    const after = (...selecting) =>
      governorsAfter(parseGovernors(annotation), { selecting, exists: () => false, now: NOW });
    expect(after()).toHaveLength(1);
    expect(after('a')).toMatchObject([{ name: 'a' }]);
  },
);
