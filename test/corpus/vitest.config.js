import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.js';

export default defineConfig({
  test: { ...base.test, include: ['test/corpus/*.test.ts'], exclude: [], reporters: ['verbose'] },
});
