import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.js';

export default defineConfig({
  test: {
    ...base.test,
    include: ['test/node/*.test.ts'],
    exclude: [],
    reporters: ['verbose'],
    // Each test goes on from where the one before ended.
    bail: 1,
    testTimeout: 600_000,
    expect: { poll: { timeout: 240_000, interval: 250 } },
  },
});
