import { expect, test } from 'vitest';
import { startupOf } from '../../src/actions/startup.ts';
import { Steps } from '../../src/apply/steps.ts';
import { lastDeadlineIn } from '../../src/client/follow/progress.ts';
import { healthDeadlineOf } from '../../src/lifecycle/health-deadline.ts';
import { unhealthyAt } from '../../src/lifecycle/rollback.ts';
import { nextCheckOf, resultOfSync } from '../../src/lifecycle/status/csv.ts';
import { ago, contextOf, csv, ROLLING_OUT, RUNNING, subscription } from './world.ts';

const MINUTE = 60_000;
const probing = (minutes, more = {}) => ({ startupProbe: { failureThreshold: minutes * 6 }, ...more });
const workload = (kind, spec = {}, containers = [{}], pod = {}): any => ({
  apiVersion: kind === 'Job' ? 'batch/v1' : 'apps/v1',
  kind,
  metadata: { name: 'shop' },
  spec: { ...spec, template: { spec: { containers, ...pod } } },
});
const deployment = (spec?, containers?, pod?) => workload('Deployment', spec, containers, pod);
const job = (activeDeadlineSeconds?) => workload('Job', { activeDeadlineSeconds });
const on = (event, step, object) => ({ object, timing: { steps: { [event]: step } } });

/** Each object stands for its live form too. */
function startup(objects) {
  const items = objects.map((item) => (item.object ? item : { object: item }));
  const steps = new Steps(items, { occasion: 'upgrade', run: 'run' });
  return startupOf({ objects: items, steps }, { objects: { find: (object) => object } } as any);
}
const minutesFor = (objects, spec = {}) =>
  healthDeadlineOf(subscription(spec), startup(objects)).duration / MINUTE;

test.each([
  ['no workload', [], 5],
  ['the usual probes', [deployment({}, [{ readinessProbe: { initialDelaySeconds: 5 } }])], 5],
  ['a short progress deadline', [deployment({ progressDeadlineSeconds: 60 })], 5],
  ['a long one', [deployment({ progressDeadlineSeconds: 1200 }, [probing(15)])], 20],
  ['one that stands for none', [deployment({ progressDeadlineSeconds: 2 ** 31 - 1 })], 5],
  ['a startup probe', [deployment({}, [probing(15)])], 17],
  [
    'one that times out slowly',
    [deployment({}, [{ startupProbe: { timeoutSeconds: 120, initialDelaySeconds: 60 } }])],
    9,
  ],
  ['one with no practical limit', [deployment({}, [probing(1e6)])], 24 * 60],
  ['containers that start side by side', [deployment({}, [probing(10), probing(15)])], 17],
  [
    'sidecars that start in turn',
    [deployment({}, [probing(5)], { initContainers: [probing(4), {}, probing(3)] })],
    14,
  ],
  [
    'a late readiness probe',
    [deployment({}, [probing(5, { readinessProbe: { initialDelaySeconds: 590 } })])],
    17,
  ],
  ['minReadySeconds', [deployment({ minReadySeconds: 600 })], 12],
  ['replicas that are replaced in turn', [deployment({ replicas: 3 }, [probing(5)])], 17],
  ['replicas that are replaced by halves', [deployment({ replicas: 8 }, [probing(5)])], 12],
  [
    'replicas that are recreated',
    [deployment({ replicas: 3, strategy: { type: 'Recreate' } }, [probing(5)])],
    7,
  ],
  ['a StatefulSet', [workload('StatefulSet', { replicas: 3 }, [probing(5)])], 17],
  [
    'a DaemonSet',
    [{ ...workload('DaemonSet', {}, [probing(2)]), status: { desiredNumberScheduled: 4 } }],
    10,
  ],
  ['a Job with a deadline', [job(1800)], 30],
  ['workloads of one step', [job(600), deployment({}, [probing(15)])], 17],
  [
    'steps in a row',
    [on('upgrade', -1, job(600)), deployment({}, [probing(15)]), on('upgrade', 1, job())],
    29,
  ],
  ['a hook of another event', [on('install', -1, job(1800)), deployment()], 5],
  [
    'fields of the wrong type',
    [deployment({ replicas: 'x', minReadySeconds: [] }, [null, { startupProbe: 'x' }])],
    5,
  ],
])('the default health deadline of a release with %s', (_, objects, expected) => {
  expect(minutesFor(objects)).toBe(expected);
});

test('spec.healthDeadline wins, whether it is shorter or longer', () => {
  const slow = [deployment({}, [probing(15)])];
  expect(['1m', '1h'].map((healthDeadline) => minutesFor(slow, { healthDeadline }))).toEqual([1, 60]);
});

const stalled = (object) => ({
  ...object,
  status: { conditions: [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }] },
});
const failedJob = { ...job(), status: { conditions: [{ type: 'Failed', status: 'True' }] } };
const slow = deployment({}, [probing(15)]);

test.each([
  ['is within its probe', [slow], 6, {}, 'Installing'],
  ['is past it', [slow], 18, {}, 'Failed'],
  ['is past spec.healthDeadline', [slow], 6, { healthDeadline: '5m' }, 'Failed'],
  ['Kubernetes gave up on within its probe', [stalled(slow)], 11, {}, 'Installing'],
  ['Kubernetes gave up on, and is past its probe', [stalled(slow)], 18, {}, 'Failed'],
  [
    'Kubernetes gave up on after its probe',
    [stalled(deployment({ progressDeadlineSeconds: 600 }, [probing(9)]))],
    10,
    {},
    'Failed',
  ],
  [
    'has another Deployment that Kubernetes gave up on',
    [stalled(slow), stalled(deployment())],
    11,
    {},
    'Failed',
  ],
  ['has a failed Job', [stalled(slow), failedJob], 11, {}, 'Failed'],
])('a slow starter that %s', (_, objects, minutes, spec, phase) => {
  const state = objects.some(({ status }) => status) ? 'stalled' : 'unavailable';
  const findings: any = {
    requirements: [],
    warnings: [],
    unhealthy: { state, message: '' },
    ...startup(objects),
  };
  const previous = { ...ROLLING_OUT, lastTransitionTime: ago(minutes) };
  expect(resultOfSync(findings, subscription(spec), previous).phase).toBe(phase);
});

test("the manager's timer and a client's wait end at the same deadline", async () => {
  const status = { ...ROLLING_OUT, lastTransitionTime: ago(2), ...startup([slow]) };
  const { cluster } = await contextOf(subscription(), csv(1, status));
  const times = [nextCheckOf(status, subscription(), 0), lastDeadlineIn(cluster as any) - Date.now()];
  expect(times.map((time) => Math.round(time / MINUTE))).toEqual([15, 15]);
});

test.each([
  ['by default', {}, 33],
  ['under spec.healthDeadline', { healthDeadline: '20m' }, 20],
])(
  'a slow starter whose pod is moved before the deadline has time to start again %s',
  (_, spec, expected) => {
    const status = {
      reason: 'ComponentUnhealthy',
      conditions: [RUNNING],
      lastTransitionTime: new Date(16 * MINUTE).toISOString(),
      ...startup([slow]),
    };
    const moved: any = csv(2, status, { creationTimestamp: new Date(0).toISOString() });
    expect(unhealthyAt(moved, subscription(spec)) / MINUTE).toBe(expected);
  },
);
