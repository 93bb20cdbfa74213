import { expect, test } from 'vitest';
import { nextOpening, windowFaults } from '../../src/check/windows.ts';

const saturdayNight = { schedule: '0 2 * * SAT', duration: '1h30m' };
const at = (time) => Date.parse(`2026-${time}Z`);

test.each([
  ['before it', [saturdayNight], '03-06T12:00', '03-07T02:00'],
  ['as it opens', [saturdayNight], '03-07T02:00', '03-07T02:00'],
  ['inside it', [saturdayNight], '03-07T03:29', '03-07T03:29'],
  ['as it closes', [saturdayNight], '03-07T03:30', '03-14T02:00'],
  ['in winter time', [{ ...saturdayNight, timeZone: 'Europe/Berlin' }], '03-06T12:00', '03-07T01:00'],
  ['in summer time', [{ ...saturdayNight, timeZone: 'Europe/Berlin' }], '07-03T12:00', '07-04T00:00'],
  [
    'with an earlier one',
    [saturdayNight, { schedule: '0 22 * * *', duration: '1h' }],
    '03-06T12:00',
    '03-06T22:00',
  ],
  ['with none', [], '03-06T12:00', '03-06T12:00'],
])('the next opening, %s', (_, windows, now, opening) => {
  expect(nextOpening(windows, at(now))).toBe(at(opening));
  expect(windowFaults(windows, at(now))).toEqual([]);
});

test.each([
  [{ schedule: 'saturday' }, /schedule is invalid.*five cron fields/],
  [{ schedule: '0 0 2 * * SAT' }, /schedule is invalid/],
  [{ schedule: '0 2 30 2 *' }, /no date fits/],
  [{ timeZone: 'Berlin' }, /"Berlin" is not a time zone/],
  [{ duration: '0h' }, /duration is 0/],
])('a window with %j never opens, and says why', (mistake, pattern) => {
  const windows = [{ ...saturdayNight, ...mistake }];
  expect(nextOpening(windows, at('03-06T12:00'))).toBe(Infinity);
  expect(windowFaults(windows, at('03-06T12:00'))).toEqual([expect.stringMatching(pattern)]);
});
