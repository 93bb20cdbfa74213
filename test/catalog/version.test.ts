import { expect, test } from 'vitest';
import { compareVersions, isStrictVersion, parseLenientVersion } from '../../src/catalog/version.ts';

test.each([
  ['1.2.3', '1.2.3', true],
  ['1.2.3-rc.1+build.05', '1.2.3-rc.1+build.05', true],
  [' v1.2.3\n', '1.2.3', false],
  ['1.2.3 ', '1.2.3', false],
  ['1', '1.0.0', false],
  ['1.10', '1.10.0', false],
  ['2024.01.00-rc', '2024.1.0-rc', false],
  ['1.2-rc', undefined, false],
  ['1.2.3-01', undefined, false],
  ['1.2.3.4', undefined, false],
  ['vv1.2.3', undefined, false],
  ['', undefined, false],
])('%j reads leniently as %s', (text, lenient, strict) => {
  expect(parseLenientVersion(text)).toBe(lenient);
  expect(isStrictVersion(text)).toBe(strict);
});

test('versions order as SemVer says, ignoring build metadata', () => {
  const ordered = ['0.9.0', '0.10.0', '1.0.0-2', '1.0.0-10', '1.0.0-alpha', '1.0.0-alpha.1', '1.0.0'];
  expect(ordered.toReversed().sort(compareVersions)).toEqual(ordered);
  expect(compareVersions('1.0.0+a', '1.0.0+b')).toBe(0);
  expect(() => compareVersions('1.0', '1.0.0')).toThrow('"1.0" is not a version');
});
