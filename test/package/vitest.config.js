import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.js';

export default defineConfig({
  test: {
    ...base.test,
    include: ['test/package/*.test.ts'],
    exclude: [],
    reporters: ['verbose'],
    testTimeout: 600_000,
  },
});
