import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseYaml } from '../../src/catalog/documents/yaml.ts';
import { commandFor } from '../../src/client/operators.ts';
import { ageOf } from '../../src/text/duration.ts';
import { nearest } from '../../src/text/nearest.ts';
import { compareText, countOf, listOf, messageOf, printable, truncate } from '../../src/text/prose.ts';
import { kubectlObject, shellWord } from '../../src/text/shell.ts';
import { toYaml } from '../../src/text/yaml.ts';

test.for<any>([
  [[], {}, ''],
  [['a'], {}, 'a'],
  [['a', 'b'], { joiner: 'or' }, 'a or b'],
  [['a', 'b', 'c'], { limit: 3 }, 'a, b and c'],
  [['a', 'b', 'c', 'd'], { limit: 2 }, 'a, b and 2 more'],
])('%j with %j reads "%s"', ([items, options, expected]) => {
  expect(listOf(items, options)).toBe(expected);
});

test('counts agree with their noun', () => {
  expect([countOf(0, 'file'), countOf(1, 'file'), countOf(2, 'entry', 'entries')]).toEqual([
    '0 files',
    '1 file',
    '2 entries',
  ]);
});

test.for([
  ['abcd', 'abcd'],
  ['abcde', 'abc…'],
  ['ab😀cd', 'ab\ufffd…'],
])('"%s" is cut to "%s"', ([text, expected]) => {
  expect(truncate(text!, 4)).toBe(expected);
});

test('text is ordered without regard to locale', () => {
  expect(['b', 'é', 'a', 'Z', 'a'].sort(compareText)).toEqual(['Z', 'a', 'a', 'b', 'é']);
});

test('anything that is thrown has a message', () => {
  expect([new Error('broken'), 'text', undefined].map(messageOf)).toEqual(['broken', 'text', 'undefined']);
});

test.for([
  ['ectd', 'etcd'],
  ['ETCD', 'etcd'],
  ['kuadrant', 'kuadrant-operator'],
  ['etcd-operator', 'etcd'],
  ['cass-operator', 'cass-operator-community'],
  ['postgres', undefined],
  ['x', undefined],
  ['', undefined],
])('"%s" suggests %s', ([misspelt, expected]) => {
  expect(
    nearest(misspelt!, ['kuadrant-operator', 'etcd', 'io', 'dns-operator', 'cass-operator-community']),
  ).toBe(expected);
});

test('a terminal is shown control characters, and obeys only line breaks and tabs', () => {
  expect(printable('\u001b[2J\r\u009b\u202eé\t\n')).toBe('\\u001b[2J\\u000d\\u009b\\u202eé\t\n');
});

describe('YAML', () => {
  const TRICKY = [
    'on',
    'No',
    'y',
    '~',
    '',
    '0644',
    '0o644',
    '1_000',
    '1e3',
    '0x1F',
    '.inf',
    '12:30',
    '2020-01-01',
    '<<',
    '=',
    '---',
    ' a\n b\n',
    '\u001b[2J',
    'a\u0085b',
    'a\u2028b',
    '\u202e',
    '\ufeff',
  ];

  test.for(TRICKY)('%j is read back as that text, as a key and as a value', (text) => {
    const yaml = toYaml({ [text]: { value: text } });
    expect(parseYaml(yaml)).toEqual([{ [text]: { value: text } }]);
    expect(printable(yaml)).toBe(yaml);
  });

  test('any text is read back', () => {
    const unit = fc.constantFrom(...'ab01 \n\t\r:#-"\'\\|>&*é\u0085\u202e'.split(''));
    const isReadBack = (value) =>
      parseYaml(toYaml({ list: [{ value }] })).some(({ list }: any) => list[0].value === value);
    expect(
      fc.check(fc.property(fc.string({ unit }), isReadBack), { seed: 1, numRuns: 500 }).counterexample,
    ).toBeNull();
  });

  test('a value that appears twice is written twice', () => {
    const labels = { app: 'shop' };
    expect(toYaml({ a: labels, b: labels })).toBe('a:\n  app: shop\nb:\n  app: shop\n');
  });
});

test('an age is given in the largest unit that it fills twice', () => {
  const ages = [-5, 119, 120, 7199, 7200, 172_800].map((seconds) =>
    ageOf('1970-01-01T00:00:00Z', seconds * 1000),
  );
  expect([...ages, ageOf(undefined)]).toEqual(['0s', '119s', '2m', '119m', '2h', '2d', '-']);
});

test('a shell reads each word of a command as it was given', () => {
  const words = [
    '',
    'a b',
    "it's",
    '$(echo x)',
    '`echo x`',
    'a;b',
    '*',
    '~',
    'a\nb',
    ...fc.sample(fc.string(), { numRuns: 200, seed: 1 }),
  ];
  const read = execFileSync('sh', ['-c', `printf '%s\\0' ${words.map(shellWord).join(' ')}`], {
    encoding: 'utf8',
  });
  expect(read.split('\0').slice(0, -1)).toEqual(words);
  expect(commandFor('install', { namespace: 'shop', name: 'a;b' }, '--version', '1 2')).toBe(
    "steward install 'a;b' -n shop --version '1 2'",
  );
  expect([kubectlObject('Role', 'a:b'), kubectlObject('Role', '--all')]).toEqual(['role a:b', 'role/--all']);
});
