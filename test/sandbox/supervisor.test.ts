import { expect, test } from 'vitest';
import { supervise } from '../../src/sandbox/supervisor.ts';

const NEVER_READY = -1;
const fiveTimes = (seconds) => Array(5).fill(seconds);

test.each([
  ['never starts again', fiveTimes(NEVER_READY), /5 times, and does not stay up: not ready$/],
  ['keeps crashing', fiveTimes(1), /5 times, and does not stay up: exited$/],
  ['runs for a while each time', [...fiveTimes(60), ...fiveTimes(60)], /^stopped by the user$/],
  ['recovers at the last attempt', [1, NEVER_READY, 1, 1, 60, 1, 1], /^stopped by the user$/],
])('a manager that %s', async (_, lifetimes, ending) => {
  const [left, stop] = [[...lifetimes], new AbortController()];
  let time = 0;
  const lasting = (seconds) => ({
    get exit() {
      time += seconds * 1000;
      return Promise.resolve({ succeeded: false, report: 'exited' });
    },
  });
  const restart = async () => {
    const seconds = left.shift();
    if (seconds === undefined) stop.abort(new Error('stopped by the user'));
    if (seconds === NEVER_READY) throw new Error('not ready');
    return lasting(seconds);
  };
  const supervision = { restart, untilApiServerAnswers: async () => {}, print() {}, now: () => time };
  await expect(supervise(lasting(1), { ...supervision, signal: stop.signal })).rejects.toThrow(ending);
  expect(left).toEqual([]);
});
