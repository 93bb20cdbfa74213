import { expect, test } from 'vitest';
import { cel, constraint, csv, messagesOf, outcomeOf, provides } from './world.ts';

const others = {
  b1: [provides('K')],
  b2: [provides('L'), { type: 'tier', value: { rank: 2, tags: ['db'] } }],
  c1: [provides('K'), provides('M')],
};
const worldWith = (rule) => ({ bundles: { a1: [cel(rule)], ...others }, subscribe: ['a'] });

test.each([
  [
    'properties.exists(p, p.type == "olm.gvk" && p.value == {"group": "x.io", "version": "v1", "kind": "K"})',
    'a1 b1',
  ],
  ['properties.exists(p, p.type == "olm.package" && semver_compare(p.value.version, "v1.5") > 0)', 'a1 b2'],
  ['properties.exists(p, p.value.rank >= 2.0 && "db" in p.value.tags)', 'a1 b2'],
  ['properties.exists_one(p, has(p.value.rank))', 'a1 b2'],
  ['properties.filter(p, p.type.matches("gvk$")).map(p, p.value.kind) == ["K", "M"]', 'a1 c1'],
  ['properties.exists(p, p.value.kind == "K" && properties.exists(q, q.value.kind == "M"))', 'a1 c1'],
  ['properties.all(p, p.type != "olm.constraint") ? size(properties) == 2 : false', 'a1 b1'],
  ['properties.exists(p, semver_compare(p.type, "1") == 0)', '!a'],
])('%s', async (rule, outcome) => {
  expect(await outcomeOf(worldWith(rule))).toBe(outcome);
});

test('a rule can narrow another constraint, and be met by an installed operator', async () => {
  const ranked = { cel: { rule: 'properties.exists(p, p.type == "tier")' } };
  const bundles = {
    a1: [
      constraint({
        all: {
          constraints: [
            { package: { packageName: 'b', versionRange: '>0.0.0' } },
            { not: { constraints: [ranked] } },
          ],
        },
      }),
    ],
    ...others,
  };
  expect(await outcomeOf({ bundles, subscribe: ['a'] })).toBe('a1 b1');
  expect(await outcomeOf({ bundles, subscribe: ['a'], installed: [csv('b7')] })).toBe('a1');
});

const TEN = '[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]';
const LOOPS = `${`${TEN}.all(n, `.repeat(12)}true${')'.repeat(12)}`;
const TOO_DEAR = 'its olm.constraint costs too much to evaluate';
const malformed = (problem) => `its olm.constraint is malformed: the CEL rule ${problem}`;

test.each([
  ['is not a test', 'size(properties)', malformed('does not give true or false')],
  [
    'names an unknown variable',
    'props.exists(p, true)',
    malformed('does not compile: there is no variable "props"'),
  ],
  [
    'calls an extension',
    '"a".upperAscii() == "A"',
    malformed('does not compile: there is no function "upperAscii"'),
  ],
  ['does not parse', 'true &&', malformed('does not compile: <input>:1:')],
  ['is too long', `${'true && '.repeat(600)}true`, malformed('is longer than 4096 characters')],
  ['loops for ages', LOOPS, TOO_DEAR],
  ['doubles a string', `["ab"]${'.map(s, s + s)'.repeat(40)}.exists(s, s.contains("c"))`, TOO_DEAR],
  ['doubles a list', `[[1]]${'.map(l, [l, l])'.repeat(40)}.exists(l, l == l)`, TOO_DEAR],
])('a rule that %s rules out its bundle', async (_, rule, problem) => {
  expect(await messagesOf(worldWith(rule))).toContain(`a 1.0.0 cannot be installed, because ${problem}`);
});

test("one package's dear rules do not use up another's allowance", async () => {
  const dear = Object.fromEntries([1, 2, 3, 4].map((n) => [`a${n}`, [cel(`${n} > 0 && ${LOOPS}`)]]));
  const bundles = { ...dear, ...others, d1: [cel('properties.exists(p, p.type == "tier")')] };
  expect(await outcomeOf({ bundles, subscribe: ['a', 'd'] })).toBe('b2 d1 !a');
});
