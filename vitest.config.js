import { defineConfig } from 'vitest/config';
import { Sequencer } from './test/support/sequencer.ts';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/corpus/**', 'test/node/**', 'test/package/**'],
    globalSetup: ['test/support/global-setup.ts'],
    setupFiles: ['test/support/concurrent-poll.ts', 'test/support/restore-globals.ts'],
    // Generous, because they only bound a failure: tests wait for a state, never for a time.
    testTimeout: 120_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 45_000, interval: 50 } },
    maxWorkers: 2,
    // Loading the source again for each file would take a tenth of the run.
    isolate: false,
    // Vitest starts all the concurrent tests of a file at once, and runConcurrently() makes each wait for its turn.
    maxConcurrency: 1000,
    sequence: { sequencer: Sequencer },
  },
});
