import { setTimeout as sleep } from 'node:timers/promises';

const INTERVAL = 500;
const DEFAULT_TIMEOUT = 5 * 60_000;

export interface WaitOptions {
  /** In milliseconds. */
  timeout?: number;
  /** Told what is waited for, whenever that changes. */
  onWait?: (blocker: string) => void;
}

/** Waits until `check` returns no blocker. After the timeout, the error has the last blocker and the advice. */
export async function until(
  check: () => Promise<string | undefined>,
  { timeout = DEFAULT_TIMEOUT, onWait, advice }: WaitOptions & { advice: string },
): Promise<void> {
  const deadline = performance.now() + timeout;
  for (let last: string | undefined; ; await sleep(INTERVAL)) {
    const blocker = await check();
    if (!blocker) return;
    if (performance.now() >= deadline) throw new Error(`${blocker}. ${advice}`);
    if (blocker !== last) onWait?.((last = blocker));
  }
}
