import { expect, test } from 'vitest';
import { statusOf } from '../../src/lifecycle/status/csv.ts';

test.each([
  [undefined, 'Succeeded', ['Pending', 'InstallReady', 'Installing', 'Succeeded']],
  [undefined, 'Installing', ['Pending', 'InstallReady', 'Installing']],
  [undefined, 'Failed', ['Failed']],
  ['Pending', 'Succeeded', ['InstallReady', 'Installing', 'Succeeded']],
  ['Installing', 'Succeeded', ['Succeeded']],
  ['Failed', 'Succeeded', ['Succeeded']],
])('from %s to %s, the history gains %j', (from, phase, history) => {
  const verdict: any = { phase, reason: phase, message: '' };
  expect(statusOf(verdict, { phase: from }).conditions!.map((entry) => entry.phase)).toEqual(history);
});
