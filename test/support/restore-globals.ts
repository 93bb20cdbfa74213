// The files of one worker share a process, so none may leave a mock behind.
import { syncBuiltinESMExports } from 'node:module';
import { afterAll, vi } from 'vitest';

afterAll(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  syncBuiltinESMExports();
});
