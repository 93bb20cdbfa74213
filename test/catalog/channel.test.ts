import { expect, test } from 'vitest';
import { channelOrder } from '../../src/catalog/channel.ts';

const order = (entries, detached?) =>
  channelOrder({ name: 'stable', entries, detached }).map(({ name }) => name);

test('the order follows replaces, through skipped entries, and ends with the detached ones', () => {
  const entries = [
    { name: 'a', replaces: 'gone' },
    { name: 'd', replaces: 'c', skips: ['c', 'aside'] },
    { name: 'aside', replaces: 'off-chain' },
    { name: 'off-chain' },
    { name: 'c', replaces: 'a' },
  ];
  expect(order(entries, [{ name: 'old' }])).toEqual(['d', 'a', 'old']);
});

test.each([
  [[], 'has no entries'],
  [[{ name: 'a', replaces: 'a' }], 'has no head'],
  [[{ name: 'b', skipRange: '<9.0.0' }, { name: 'a' }], 'has 2 heads: a and b'],
  [
    [
      { name: 'c', replaces: 'b' },
      { name: 'b', replaces: 'a' },
      { name: 'a', replaces: 'b' },
    ],
    'has a cycle of "replaces" through b and a',
  ],
])('%j has no order', (entries, cause) => {
  expect(() => order(entries)).toThrow(`Channel "stable" ${cause}`);
});
