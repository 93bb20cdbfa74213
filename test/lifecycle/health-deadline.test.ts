import { expect, test } from 'vitest';
import { unhealthyAt } from '../../src/lifecycle/rollback.ts';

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
  expect(unhealthyAt(csv, undefined) / MINUTE).toBe(expected);
});

test.each([
  ['is up at the deadline, between crashes', [2, 2.1, 4, 4.2, 6], 6.7],
  ['has crashed for longer, all told, than a pod takes to move', [1, 1.5, 3, 3.75, 5.5], 5.6],
  ['goes on crashing after the deadline', [4, 4.1, 7, 7.2, 10, 10.4, 13], 13.3],
  ['had its pod moved before the deadline, and again soon after', [2, 4, 6], 7],
  ['stumbled before the deadline, and then ran for a whole deadline', [2, 2.1, 4, 4.2, 9.5], Infinity],
  ['began to crash after its deadline', [6, 6.1, 7, 7.5, 8, 9, 10], Infinity],
])('when a version fails that %s', (_, downAndUp, expected) => {
  const conditions = [0, ...downAndUp].map((time, at) => ({
    ...(at % 2
      ? { phase: 'Failed', reason: 'ComponentUnhealthy' }
      : { phase: 'Succeeded', reason: 'InstallSucceeded' }),
    lastTransitionTime: minute(time),
  }));
  const csv: any = {
    metadata: { creationTimestamp: minute(0) },
    status: { ...conditions.at(-1), conditions },
  };
  expect(unhealthyAt(csv, undefined) / MINUTE).toBeCloseTo(expected);
});

test.each([
  ['a version that Steward has stopped serving', ['PresentNotSatisfied'], Infinity],
  ['that, and a CRD that is absent', ['PresentNotSatisfied', 'NotPresent'], 5],
])('waiting for %s', (_, statuses, expected) => {
  const requirementStatus = ['Present', ...statuses].map((status) => ({
    kind: 'CustomResourceDefinition',
    status,
  }));
  const start = new Date(0).toISOString();
  const csv = {
    metadata: { creationTimestamp: start },
    status: { reason: 'RequirementsNotMet', lastTransitionTime: start, requirementStatus },
  };
  expect(unhealthyAt(csv, undefined) / MINUTE).toBe(expected);
});
