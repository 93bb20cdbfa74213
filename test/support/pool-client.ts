// How a worker reaches the pool of control planes, which lives in Vitest's main process.
import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';

export const hasPool = () => Boolean(process.env.STEWARD_TEST_POOL && process.env.VITEST_POOL_ID);

export async function askPool(action: 'borrow' | 'return' | 'stop', options = {}) {
  const { STEWARD_TEST_POOL: socketPath, VITEST_POOL_ID: worker } = process.env;
  const asked = request({ socketPath, method: 'POST', agent: false });
  const [response] = await once(asked.end(JSON.stringify({ action, worker, options })), 'response');
  const { result, error }: any = await json(response);
  if (error) throw new Error(error);
  return result;
}
