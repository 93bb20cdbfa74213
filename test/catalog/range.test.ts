import { expect, test } from 'vitest';
import { parseRange } from '../../src/catalog/range.ts';

test.each([
  ['>=1.0.0 <2.0.0', '1.0.0 1.5.0-rc.1 2.0.0-rc.1', '1.0.0-rc.1 2.0.0 nonsense'],
  ['>=  1.0.0   < 2.0.0 ', '1.0.0', '2.0.0'],
  ['1.x', '1.0.0 2.0.0-rc.1', '1.0.0-rc.1 2.0.0'],
  ['==1.2.x', '1.2.0 1.2.9', '1.1.9 1.3.0'],
  ['1.x.x', '1.0.9', '1.1.0'],
  ['>1.2.x', '1.3.0', '1.2.9'],
  ['<=1.x', '1.9.9', '2.0.0'],
  ['>=1.x <2.1.x', '1.0.0 2.0.9', '0.9.0 2.1.0'],
  ['!=1.x', '', '0.1.0 1.0.0 2.0.0'],
  ['~1.2.x', '1.2.0', '1.2.1'],
  ['1.0.0+a', '1.0.0+b', '1.0.1'],
  ['!1.2.3', '1.2.4', '1.2.3'],
  ['!= 1.2.3', '1.2.4', '1.2.3'],
  ['! 1.2.3', '1.2.3', '1.2.4'],
  ['1.0.0 - 2.0.0', '', '1.0.0 1.5.0 2.0.0'],
  ['<1.0.0 || >2.0.0 !3.0.0', '0.1.0 2.0.1', '1.0.0 3.0.0'],
  ['>=1.0.0-hotfix', '1.0.0-hotfix 1.0.0', '1.0.0-alpha'],
  ['>=v1.0.0 <v1.4.0', '1.3.9', '1.4.0'],
])('%j includes %s but not %s', (text, included, excluded) => {
  const range = parseRange(text);
  const inside = included.split(' ').filter(Boolean);
  expect([...inside, ...excluded.split(' ')].filter((version) => range.includes(version))).toEqual(inside);
});

test.each([
  ['', 'it names no version'],
  ['*', 'it names no version'],
  ['latest', '"latest" names no version'],
  ['1.*', 'does not end in a three-part version'],
  ['1.X', 'does not end in a three-part version'],
  ['>=1.0', 'does not end in a three-part version'],
  ['>=1.0.0, <2.0.0', '">=1.0.0," does not end'],
  ['>=1.0.0<2.0.0', 'does not end'],
  ['1.0.0||2.0.0', 'does not end'],
  ['^1.2.3', 'does not start with =, !=, <, <=, > or >='],
  ['|| 1.0.0', '"||" needs a comparison on each side'],
  ['1.0.0 ||', '"||" needs a comparison on each side'],
  ['>1.0.0-hotfix', 'has an "x", which is read as a wildcard'],
])('%j is refused', (text, cause) => {
  expect(() => parseRange(text)).toThrow(cause);
});
