import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';

describe.concurrent('the global expect.poll', () => {
  let first;

  test('works in a test that ends first', async ({ task }) => {
    await expect.poll(() => (first = task)).toBeDefined();
  });

  test('works in a test that outlasts another', async () => {
    while (first?.result?.duration === undefined) await setImmediate();
    await expect.poll(() => first.result.state).toBe('pass');
  });
});
