import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';

describe.concurrent('the global expect.poll', () => {
  test('works in a test that ends first', async () => {
    await expect.poll(() => 1).toBe(1);
  });

  test('works in a test that outlasts another', async ({ task }) => {
    const first = task.suite!.tasks[0];
    while (first.mode === 'run' && first.result?.duration === undefined) await setImmediate();
    await expect.poll(() => 2).toBe(2);
  });
});
