import { setImmediate } from 'node:timers/promises';
import { pino } from 'pino';
import { afterEach, expect, test, vi } from 'vitest';
import { Rush } from '../../src/kube/backpressure.ts';
import { WorkQueue } from '../../src/kube/queue.ts';

afterEach(() => void vi.useRealTimers().restoreAllMocks());

test('it takes more than one team to make a rush', () => {
  const rush = new Rush();
  const log = pino({ level: 'silent' });
  const queue = rush.gauge(
    new WorkQueue({
      name: 'test',
      concurrency: 4,
      log,
      tenantOf: (key) => key[0],
      reconcile: async () => {},
    }),
  );
  const after = (...keys) => (keys.forEach((key) => queue.add(key)), rush.isOn);
  expect([after('a1', 'a2', 'a3', 'a4', 'a5'), after('b1'), after('b2')]).toEqual([false, false, true]);
});

test('a rush that goes on stops holding other work back, until there has been a calm', () => {
  vi.useFakeTimers();
  const rush = new Rush();
  const queue = rush.gauge({ isFull: true });
  const after = (seconds, isFull) => (
    vi.advanceTimersByTime(seconds * 1000),
    (queue.isFull = isFull),
    rush.isOn
  );
  expect([after(0, true), after(29, true), after(2, true), after(1, false), after(1, true)]).toEqual([
    true,
    true,
    false,
    false,
    true,
  ]);
});

test('a wave is waited for only while the queues are full, and then comes all the same', async () => {
  let now = 1;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  const rush = new Rush();
  const queue = rush.gauge({ isFull: false });
  const { signal } = new AbortController();
  const isAtOnce = (wave) => Promise.race([wave.then(() => true), setImmediate(false)]);
  expect(await isAtOnce(rush.nextWave(signal))).toBe(true);

  queue.isFull = true;
  const wave = rush.nextWave(signal);
  expect(await isAtOnce(wave)).toBe(false);
  now = 3000;
  await wave;
});
