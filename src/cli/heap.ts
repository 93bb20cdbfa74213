import { setFlagsFromString } from 'node:v8';

const SETTINGS = [
  // Left alone, the young generation grows to 48 MiB in the first burst of work, and stays there.
  '--semi-space-growth-factor=1',
  // One so small is swept in less time than it takes to wake other threads for it.
  '--no-parallel-scavenge',
  // On a large machine the old generation may quadruple between collections, whatever the pod's limit.
  '--heap-growing-percent=30',
];

/** V8 reads these each time that it sizes the heap, so they work without being on the command line. */
export function keepHeapSmall(): void {
  for (const setting of SETTINGS) setFlagsFromString(setting);
}
