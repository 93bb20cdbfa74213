// No kubelet runs here, so each test writes what a kubelet or a controller would have reported.
import { expect, test } from 'vitest';
import { bundle } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';

const cluster = useCluster();
runConcurrently();

const status = { subresource: 'status' };
const waiting = (reason, more = {}) => ({
  containerStatuses: [
    {
      name: 'manager',
      image: 'app:1',
      imageID: '',
      ready: false,
      restartCount: 3,
      state: { waiting: { reason } },
      ...more,
    },
  ],
});

async function stuck(pkg) {
  cluster.rollOut(`${pkg}:1.0.0`, 'pending');
  const team = await cluster.team([bundle(pkg, '1.0.0')]);
  await team.subscribe(pkg);
  await expect.poll(async () => (await team.get('Deployment', pkg))?.status.observedGeneration).toBe(1);
  return team;
}

async function expectCauseThenRecovery(team, pkg, cause) {
  await expect.poll(async () => (await team.condition(pkg, 'Ready'))?.message).toContain(cause);
  cluster.rollOut(`${pkg}:1.0.0`, 'available');
  await team.runs(pkg, '1.0.0');
}

test.each([
  ['pull', waiting('ErrImagePull'), 'image app:1 cannot be pulled'],
  [
    'crash',
    waiting('CrashLoopBackOff', { lastState: { terminated: { exitCode: 2 } } }),
    'keeps crashing (CrashLoopBackOff, exit code 2)',
  ],
  [
    'place',
    { conditions: [{ type: 'PodScheduled', status: 'False', message: '0/3 nodes are available' }] },
    'unschedulable (0/3 nodes are available)',
  ],
])("a pod's failure (%s) shows on the Subscription", async (pkg, podStatus, cause) => {
  const team = await stuck(pkg);
  const { metadata, spec } = (await team.get('Deployment', pkg)).spec.template;
  await team.apply({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'pod', labels: metadata.labels },
    spec,
  });
  await team.patch('Pod', 'pod', { status: podStatus }, status);
  await expectCauseThenRecovery(team, pkg, cause);
});

test('a quota shows on the Subscription', async () => {
  const team = await stuck('quota');
  const message = 'pods "quota-5d9-x7k2p" is forbidden: exceeded quota: compute';
  await team.patch(
    'Deployment',
    'quota',
    { status: { conditions: [{ type: 'ReplicaFailure', status: 'True', message }] } },
    { ...status, type: 'strategic' },
  );
  await expectCauseThenRecovery(
    team,
    'quota',
    'its pods cannot be created (forbidden: exceeded quota: compute)',
  );
});

test('a first install that misses its deadline is Failed, and recovers', async () => {
  const team = await stuck('late');
  cluster.rollOut('late:1.0.0', 'failed');
  await expect
    .poll(() => team.csvStatus('late.v1.0.0'))
    .toMatchObject({ phase: 'Failed', reason: 'InstallCheckFailed' });
  await expectCauseThenRecovery(team, 'late', 'did not become available before its deadline');
});

test('an operator that stops running is not Ready until it runs again', async () => {
  const team = await cluster.team([bundle('fragile', '1.0.0')]);
  await team.install('fragile', '1.0.0');
  cluster.rollOut('fragile:1.0.0', 'pending');
  await expect
    .poll(() => team.condition('fragile', 'Ready'))
    .toMatchObject({ status: 'False', reason: 'ComponentUnhealthy' });
  await expectCauseThenRecovery(team, 'fragile', 'Deployment fragile is not available');
});
