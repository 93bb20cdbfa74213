import { expect, onTestFinished, test, vi } from 'vitest';
import { dated, isTrue, timestamp } from '../../src/meta/conditions.ts';

const [THEN, NOW] = ['2020-01-01T00:00:00Z', '2021-02-03T04:05:06Z'];

test('times are in whole seconds', () => {
  expect(timestamp(new Date('2021-02-03T04:05:06.999Z'))).toBe(NOW);
});

test.for<any>([
  [[{ type: 'Ready', status: 'True' }], true],
  [[{ type: 'Ready', status: 'Unknown' }], false],
  [[{ type: 'Other', status: 'True' }], false],
  [undefined, false],
])('whether %j is Ready is %s', ([conditions, expected]) => {
  expect(isTrue(conditions, 'Ready')).toBe(expected);
});

test.for<any>([
  [[{ type: 'Ready', status: 'True', reason: 'Earlier', lastTransitionTime: THEN }], THEN],
  [[{ type: 'Ready', status: 'False', lastTransitionTime: THEN }], NOW],
  [[{ type: 'Other', status: 'True', lastTransitionTime: THEN }], NOW],
  [[{ type: 'Ready', status: 'True' }], NOW],
  [undefined, NOW],
])('after %j, Ready dates from %s', ([previous, lastTransitionTime]) => {
  vi.setSystemTime(NOW);
  onTestFinished(() => void vi.useRealTimers());
  const ready = { type: 'Ready', status: 'True', reason: 'Later' };
  expect(dated([ready], previous)).toEqual([{ ...ready, lastTransitionTime }]);
});
