import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ApiError } from '../../src/kube/errors.ts';
import { WorkQueue } from '../../src/kube/queue.ts';
import { gate, recordingLog } from './fixtures.ts';

beforeEach(() => {
  vi.useFakeTimers();
  vi.spyOn(Math, 'random').mockReturnValue(0);
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** The fake clock may count a millisecond for a tick. */
const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms + 5);

function start(work: (key: string) => unknown = () => {}, concurrency = 2, tenantOf?) {
  const { log, lines } = recordingLog();
  const runs = [];
  const reconcile = async (key) => (runs.push(key), work(key));
  const queue = new WorkQueue({
    name: 'test',
    concurrency,
    log,
    reconcile,
    tenantOf,
    backoff: { initial: 1000, max: 4000 },
  });
  const controller = new AbortController();
  return { queue, runs, lines, controller, running: queue.run(controller.signal) };
}

test('merges a burst, and keeps to its concurrency', async () => {
  const { opened, open } = gate();
  const { queue, runs } = start(() => opened);
  for (const key of 'abacab') queue.add(key);
  expect([runs, queue.depth]).toEqual([[], 3]);
  await pass();
  expect([runs, queue.depth]).toEqual([['a', 'b'], 1]);
  open();
  await pass();
  expect(runs).toEqual(['a', 'b', 'c']);
});

test('a key added while it runs waits for that run, and holds up no other', async () => {
  const { opened, open } = gate();
  const { queue, runs } = start((key) => (key === 'a' ? opened : undefined));
  for (const key of 'aaab') {
    queue.add(key);
    await pass();
  }
  expect(runs).toEqual(['a', 'b']);
  open();
  await pass();
  expect(runs).toEqual(['a', 'b', 'a']);
});

test('backs off up to a limit, runs at once when added, and starts afresh after a success', async () => {
  let broken = true;
  const { queue, runs, lines } = start(() => (broken ? Promise.reject(new Error('no')) : undefined));
  queue.add('a');
  await pass(7500);
  expect(lines.map(({ retryIn }) => retryIn)).toEqual([1000, 2000, 4000, 4000]);

  broken = false;
  queue.add('a');
  await pass();
  expect(runs).toHaveLength(5);
  expect(vi.getTimerCount()).toBe(0);

  broken = true;
  queue.add('a');
  await pass();
  expect(lines.at(-1)).toMatchObject({ key: 'a', queue: 'test', retryIn: 1000, err: { message: 'no' } });
});

test('logs a conflict at debug level, and an abort not at all', async () => {
  const errors = {
    conflict: new ApiError(409, 'Conflict', 'stale'),
    abort: AbortSignal.abort().reason,
    other: new Error('no'),
  };
  const { queue, lines } = start((key) => Promise.reject(errors[key]));
  for (const key of Object.keys(errors)) queue.add(key);
  await pass();
  expect(lines.map(({ key, level }) => [key, level])).toEqual([
    ['conflict', 20],
    ['other', 50],
  ]);
});

test('the earliest delay wins, and outlasts runs in between', async () => {
  const { queue, runs } = start();
  for (const ms of [5000, 1000, 3000]) queue.addAfter('a', ms);
  queue.add('a');
  await pass(900);
  expect(runs).toHaveLength(1);
  await pass(100);
  expect([runs.length, vi.getTimerCount()]).toEqual([2, 0]);
});

test('waits for years', async () => {
  const years = 2 * 365 * 86_400_000;
  const { queue, runs } = start(() => ({ retryIn: years }));
  queue.add('a');
  await pass(years - 1000);
  expect(runs).toHaveLength(1);
  await pass(1000);
  expect(runs).toHaveLength(2);
});

test('on abort, finishes what runs, starts nothing and leaves no timer', async () => {
  const { opened, open } = gate();
  const { queue, runs, controller, running } = start(() => opened, 1);
  const stopped = vi.fn();
  void running.then(stopped);
  for (const key of 'ab') queue.add(key);
  queue.addAfter('c', 60_000);
  await pass();
  controller.abort();
  await pass();
  expect(stopped).not.toHaveBeenCalled();

  open({ retryIn: 1000 });
  await running;
  queue.addAfter('d', 1000);
  expect([runs, vi.getTimerCount()]).toEqual([['a'], 0]);
});

test('tenants take turns, and none gets more than half the workers', async () => {
  const { queue, runs } = start(
    () => new Promise((resolve) => setTimeout(resolve, 100)),
    4,
    (key) => key[0],
  );
  for (const key of ['a1', 'a2', 'a3', 'a4', 'a5']) queue.add(key);
  await pass();
  expect(runs).toEqual(['a1', 'a2']);
  for (const key of ['b1', 'b2', 'c1']) queue.add(key);
  await pass();
  expect(runs.slice(2)).toEqual(['b1', 'c1']);
  await pass(1000);
  expect(runs).toHaveLength(8);
});
