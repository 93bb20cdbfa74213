import { obtainPrograms } from '../../src/sandbox/programs.ts';
import { startPool } from './pool.ts';

/** Fetches etcd and Kubernetes once, before the test files start and look for them, and starts the pool. */
export async function setup() {
  await obtainPrograms({ report: console.error });
  const pool = await startPool();
  process.env.STEWARD_TEST_POOL = pool.socket;
  return () => pool.stop();
}
