import { setTimeout as sleep } from 'node:timers/promises';

const INTERVAL = 500;
const DEFAULT_TIMEOUT = 5 * 60_000;

export interface Patience {
  /** In milliseconds. */
  timeout?: number;
  /** Told what is waited for, whenever that changes. */
  onWait?: (obstacle: string) => void;
}

/** Waits until `look` names no obstacle. Past the timeout, the error is the last obstacle and the advice. */
export async function until(
  look: () => Promise<string | undefined>,
  { timeout = DEFAULT_TIMEOUT, onWait, advice }: Patience & { advice: string },
): Promise<void> {
  const deadline = performance.now() + timeout;
  for (let last: string | undefined; ; await sleep(INTERVAL)) {
    const obstacle = await look();
    if (!obstacle) return;
    if (performance.now() >= deadline) throw new Error(`${obstacle}. ${advice}`);
    if (obstacle !== last) onWait?.((last = obstacle));
  }
}
