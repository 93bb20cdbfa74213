import base from '../../vitest.config.js';

export default {
  test: {
    ...base.test,
    include: ['test/chaos/*.chaos.ts'],
    testTimeout: 4 * 3_600_000,
    maxWorkers: 1,
    disableConsoleIntercept: true,
  },
};
