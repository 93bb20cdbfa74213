import { expect, test } from 'vitest';
import { diagnose, rolloutOf } from '../../src/check/health.ts';

const AVAILABLE = { type: 'Available', status: 'True' };
const STALLED = { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' };
const RUNNING = {
  observedGeneration: 2,
  replicas: 2,
  updatedReplicas: 2,
  availableReplicas: 2,
  conditions: [AVAILABLE],
};
const deployment = (status, replicas = 2): any => ({
  metadata: { generation: 2 },
  spec: { replicas },
  status,
});

test.for<any>([
  ['every pod runs', deployment(RUNNING), 'available'],
  ['enough pods run', deployment({ ...RUNNING, availableReplicas: 1 }), 'available'],
  ['no pod is wanted', deployment({ observedGeneration: 2, conditions: [AVAILABLE] }, 0), 'available'],
  ['there is no status', deployment(undefined), 'unseen'],
  [
    'an older generation stalled',
    deployment({ ...RUNNING, observedGeneration: 1, conditions: [STALLED] }),
    'unseen',
  ],
  ['old pods remain', deployment({ ...RUNNING, replicas: 3 }), 'rolling'],
  [
    'the deadline passed while old pods serve',
    deployment({ ...RUNNING, conditions: [AVAILABLE, STALLED] }),
    'stalled',
  ],
  [
    'too few pods run',
    deployment({ ...RUNNING, conditions: [{ ...AVAILABLE, status: 'False' }] }),
    'unavailable',
  ],
  // Kubernetes leaves out a count that is zero.
  [
    'it is called Available with no pod',
    deployment({ ...RUNNING, availableReplicas: undefined }),
    'unavailable',
  ],
])('when %s', ([, given, rollout]) => {
  expect(rolloutOf(given)).toBe(rollout);
});

const podWith = (container, list = 'containerStatuses'): any => ({
  metadata: {},
  status: { [list]: [{ name: 'manager', image: 'shop:1', ready: false, ...container }] },
});
const waiting = (reason, message?) => ({ state: { waiting: { reason, message } } });
const ended = (exitCode, reason = 'Error') => ({ terminated: { exitCode, reason } });
const failedPod = (status = {}) => ({
  metadata: {},
  status: { ...podWith({ state: ended(137) }).status, phase: 'Failed', ...status },
});
const causeOf = (...pods) => diagnose(deployment({}), pods);

test.for<any>([
  [waiting('ErrImagePull', 'try 3'), 'image shop:1 cannot be pulled'],
  [waiting('InvalidImageName'), 'image shop:1 cannot be pulled'],
  [
    waiting('CreateContainerConfigError', 'secret "keys" not found'),
    'cannot start (CreateContainerConfigError: secret "keys" not found)',
  ],
  [
    { ...waiting('CrashLoopBackOff'), lastState: ended(2) },
    'container manager keeps crashing (CrashLoopBackOff, exit code 2)',
  ],
  [
    { ...waiting('CrashLoopBackOff'), lastState: ended(137, 'OOMKilled') },
    'container manager runs out of memory',
  ],
])('%j is explained, in init containers too', ([container, cause]) => {
  expect(causeOf(podWith(container))).toContain(cause);
  expect(causeOf(podWith(container, 'initContainerStatuses'))).toContain(cause);
});

test.for<any>([
  ['a pull', [waiting('ErrImagePull', 'refused'), waiting('ImagePullBackOff', 'backing off')]],
  [
    'a crash',
    [
      { state: ended(1) },
      { ...waiting('CrashLoopBackOff'), lastState: ended(1) },
      { state: { running: {} }, lastState: ended(1) },
    ],
  ],
])('the words stay the same while the kubelet retries %s', ([, states]) => {
  expect([...new Set(states.map((state) => causeOf(podWith(state))))]).toEqual([expect.any(String)]);
});

test.for<any>([
  ['is starting', podWith(waiting('ContainerCreating'))],
  ['has finished its setup', podWith({ state: ended(0, 'Completed') }, 'initContainerStatuses')],
  ['has recovered', podWith({ ready: true, lastState: ended(1) })],
  ['was evicted', failedPod({ reason: 'Evicted' })],
  ['went down with its node', failedPod({ conditions: [{ type: 'DisruptionTarget', status: 'True' }] })],
  ['is on its way out', { ...podWith(waiting('ErrImagePull')), metadata: { deletionTimestamp: 'now' } }],
])('a pod that %s is not blamed', ([, pod]) => {
  expect(causeOf(pod)).toBeUndefined();
});

test("a Job's pod that is not restarted is not said to keep crashing", () => {
  expect(causeOf(failedPod())).toBe(
    'container manager has failed (exit code 137). Read why with kubectl logs -c manager',
  );
});

test('scheduling and quota are explained without what changes from pod to pod', () => {
  const message = '0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available';
  const unscheduled = {
    metadata: {},
    status: { conditions: [{ type: 'PodScheduled', status: 'False', message }] },
  };
  expect(causeOf(unscheduled)).toContain('unschedulable (0/3 nodes are available: 3 Insufficient cpu).');

  const failure = {
    type: 'ReplicaFailure',
    status: 'True',
    message: 'pods "shop-7f9c" is forbidden: exceeded quota: small',
  };
  expect(diagnose(deployment({ conditions: [failure] }), [])).toContain(
    'cannot be created (forbidden: exceeded quota: small).',
  );
});
