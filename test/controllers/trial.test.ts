import { expect, test } from 'vitest';
import { failsAt } from '../../src/controllers/rollback/trial.ts';

const MINUTE = 60_000;
const minute = (count) => new Date(count * MINUTE).toISOString();
const ran = [{ phase: 'Succeeded' }];

test.each([
  ['is healthy', { phase: 'Succeeded', reason: 'InstallSucceeded' }, 1, Infinity],
  ['is rolling out', { phase: 'Installing', reason: 'InstallWaiting' }, 0, Infinity],
  ['has missed its deadline', { phase: 'Failed', reason: 'InstallCheckFailed' }, 5, 0],
  ['cannot be applied', { phase: 'Failed', reason: 'InstallComponentFailed' }, 0, 5],
  ['waits for a requirement, and was seen late', { phase: 'Pending', reason: 'RequirementsNotMet' }, 20, 21],
  ['ran, and crashed at once', { phase: 'Failed', reason: 'ComponentUnhealthy', conditions: ran }, 1, 5],
  [
    'ran, and lost its pod just before the deadline',
    { phase: 'Failed', reason: 'ComponentUnhealthy', conditions: ran },
    4.5,
    5.5,
  ],
  ['ran past the deadline', { phase: 'Failed', reason: 'ComponentUnhealthy', conditions: ran }, 6, Infinity],
  [
    'ran, and later stalled on a new config',
    { phase: 'Failed', reason: 'InstallCheckFailed', conditions: ran },
    60,
    Infinity,
  ],
  ['has two OperatorGroups', { phase: 'Failed', reason: 'TooManyOperatorGroups' }, 1, Infinity],
])('when a version fails that %s', (_, status, since, expected) => {
  const csv: any = {
    metadata: { creationTimestamp: minute(0) },
    status: { ...status, lastTransitionTime: minute(since) },
  };
  expect(failsAt(csv, 5 * MINUTE) / MINUTE).toBe(expected);
});
