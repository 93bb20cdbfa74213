import { obtainPrograms } from '../../src/sandbox/programs.ts';

/** Fetches etcd and Kubernetes once, before the test files start and look for them. */
export async function setup() {
  await obtainPrograms({ report: console.error });
}
