import { setImmediate } from 'node:timers/promises';
import { pino } from 'pino';
import { afterEach, expect, test, vi } from 'vitest';
import { Backpressure } from '../../src/kube/backpressure.ts';
import { WorkQueue } from '../../src/kube/queue.ts';

afterEach(() => void vi.useRealTimers().restoreAllMocks());

test('it takes more than one team to turn it on', () => {
  const backpressure = new Backpressure();
  const log = pino({ level: 'silent' });
  const queue = new WorkQueue({
    backpressure,
    isHighPriority: true,
    name: 'test',
    concurrency: 4,
    log,
    tenantOf: (key) => key[0],
    reconcile: async () => {},
  });
  const after = (...keys) => (keys.forEach((key) => queue.add(key)), backpressure.isOn);
  expect([after('a1', 'a2', 'a3', 'a4', 'a5'), after('b1'), after('b2')]).toEqual([false, false, true]);
});

test('it stops delaying other work after a while, until the queues have had room', () => {
  vi.useFakeTimers();
  const backpressure = new Backpressure();
  const queue = { isFull: true };
  backpressure.addSource(queue);
  const after = (seconds, isFull) => (
    vi.advanceTimersByTime(seconds * 1000),
    (queue.isFull = isFull),
    backpressure.isOn
  );
  expect([after(0, true), after(29, true), after(2, true), after(1, false), after(1, true)]).toEqual([
    true,
    true,
    false,
    false,
    true,
  ]);
});

test('a batch is waited for only while the queues are full, and then comes all the same', async () => {
  let now = 1;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  const backpressure = new Backpressure();
  const queue = { isFull: false };
  backpressure.addSource(queue);
  const { signal } = new AbortController();
  const isAtOnce = (batch) => Promise.race([batch.then(() => true), setImmediate(false)]);
  expect(await isAtOnce(backpressure.nextBatch(signal))).toBe(true);

  queue.isFull = true;
  const batch = backpressure.nextBatch(signal);
  expect(await isAtOnce(batch)).toBe(false);
  now = 3000;
  await batch;
});

test('a key of low priority waits while it is on, and other keys do not', async () => {
  vi.useFakeTimers();
  const backpressure = new Backpressure();
  const installs = { isFull: true };
  backpressure.addSource(installs);
  const log = pino({ level: 'silent' });
  const queue = new WorkQueue({ name: 'test', concurrency: 1, log, backpressure, reconcile: async () => {} });
  const depthAfter = (ms) => (vi.advanceTimersByTime(ms), queue.depth);

  queue.addLowPriority('report', 100);
  queue.addAfter('outcome', 100);
  expect(depthAfter(10_000)).toBe(1);
  installs.isFull = false;
  expect(depthAfter(1000)).toBe(2);
});

test.each([
  { isThrottled: true, isFull: true, runs: [1, 2] },
  { isThrottled: true, isFull: false, runs: [2, 2] },
  { isThrottled: false, isFull: true, runs: [2, 2] },
])('a key that has just run waits only in a throttled queue, while it is on: %o', async (row) => {
  vi.useFakeTimers();
  const backpressure = new Backpressure();
  backpressure.addSource(row);
  const [log, stop, reconcile] = [pino({ level: 'silent' }), new AbortController(), vi.fn(async () => {})];
  const queue = new WorkQueue({ ...row, name: 'test', concurrency: 1, log, backpressure, reconcile });
  const running = queue.run(stop.signal);
  const runsAfter = async (ms) => (await vi.advanceTimersByTimeAsync(ms), reconcile.mock.calls.length);

  queue.add('team');
  expect(await runsAfter(10)).toBe(1);
  queue.add('team');
  expect([await runsAfter(4000), await runsAfter(2000)]).toEqual(row.runs);
  stop.abort();
  await running;
});
