import fc from 'fast-check';
import { expect, test } from 'vitest';
import { digestOf } from '../../src/catalog/digest.ts';
import { parseYaml } from '../../src/catalog/documents/yaml.ts';
import { encode } from '../../src/kube/encoding.ts';
import { conform } from '../../src/meta/conform.ts';
import { hashOf, sameJson } from '../../src/meta/hash.ts';
import { fromJson, toJson } from '../../src/meta/json.ts';
import { toYaml } from '../../src/text/yaml.ts';

const MAX = 9223372036854775807n;

test.each([
  ['9223372036854775807', MAX],
  ['[-9223372036854775808,18446744073709551615]', [-MAX - 1n, 2n ** 64n - 1n]],
  ['[9007199254740991,9007199254740993]', [9007199254740991, 9007199254740993n]],
  ['{"a":"\\\\","b":9223372036854775807}', { a: '\\', b: MAX }],
  ['["\\" 9223372036854775807 ",9223372036854775807]', ['" 9223372036854775807 ', MAX]],
  ['{"9223372036854775807":0.12345678901234568}', { '9223372036854775807': 0.12345678901234568 }],
])('JSON reads and writes %s unchanged', (text, value) => {
  expect(fromJson(text)).toEqual(value);
  expect(toJson(value)).toBe(text);
  expect(encode(value).toString()).toBe(text);
});

test('any 64-bit integer survives beside any JSON, whose own text stays the same', () => {
  const large = fc.bigInt({ min: 2n ** 53n, max: 2n ** 64n - 1n });
  fc.assert(
    fc.property(fc.jsonValue(), large, (other, integer) => {
      const text = `[${JSON.stringify(other)},${integer}]`;
      expect(toJson([other, integer])).toBe(text);
      expect(toJson(fromJson(text))).toBe(text);
    }),
    { seed: 1 },
  );
});

test.each([
  ['9223372036854775807', MAX],
  ['-9_223_372_036_854_775_807', -MAX],
  ['0x7fffffffffffffff', MAX],
  ['0777777777777777777777', MAX],
  ['[&max 9223372036854775807, *max]', [MAX, MAX]],
  ['"9223372036854775807"', '9223372036854775807'],
  ['9.223372036854775807e18', 2 ** 63],
])('YAML reads %s exactly, and writes what it read', (text, value) => {
  expect(parseYaml(`a: ${text}`)).toEqual([{ a: value }]);
  expect(sameJson(parseYaml(toYaml({ a: value })), [{ a: value }])).toBe(true);
});

test('the last digit counts in a hash and in a comparison, and fills a text field', () => {
  expect(hashOf([MAX])).not.toBe(hashOf([MAX - 1n]));
  expect(sameJson([MAX], [MAX - 1n])).toBe(false);
  expect(conform(MAX, { type: 'string' }).value).toBe('9223372036854775807');
});

test('a bundle that was planned or stored with its integers rounded keeps its digest', () => {
  const text = '[{"maximum":9223372036854775807}]';
  const rounded = JSON.parse(text);
  expect(digestOf(fromJson(text) as unknown[])).toBe(digestOf(rounded));
  expect(digestOf(fromJson(JSON.stringify(rounded)) as unknown[])).toBe(digestOf(rounded));
});
