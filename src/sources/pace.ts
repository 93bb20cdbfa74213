import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 10;

/** To be awaited between the steps of long work, which then lets other work run every few milliseconds. */
export type Pace = () => Promise<void> | undefined;

export function pacing(signal?: AbortSignal): Pace {
  let sliceEnd = performance.now() + SLICE_MS;
  async function rest(): Promise<void> {
    await setImmediate();
    signal?.throwIfAborted();
    sliceEnd = performance.now() + SLICE_MS;
  }
  return () => (performance.now() < sliceEnd ? undefined : rest());
}
