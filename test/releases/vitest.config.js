import base from '../../vitest.config.js';

export default { test: { ...base.test, include: ['test/releases/record.ts'], testTimeout: 600_000 } };
