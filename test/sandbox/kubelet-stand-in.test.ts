import { pino } from 'pino';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';
import { runKubeletStandIn } from '../../src/sandbox/kubelet-stand-in.ts';
import { borrowControlPlane } from '../support/control-plane.ts';

const stop = new AbortController();
const outcomes = new Map();
let plane, client, standIn;

beforeAll(async () => {
  plane = await borrowControlPlane();
  client = await KubeClient.connect(await loadConnection(plane), { fieldManager: 'test' });
  standIn = runKubeletStandIn({
    client,
    log: pino({ level: 'silent' }),
    signal: stop.signal,
    outcomeOf: ({ metadata }) => outcomes.get(metadata.name) ?? 'available',
  });
});

afterAll(async () => {
  stop.abort();
  await standIn?.stopped;
  client?.close();
  await plane?.stop();
});

const rollout = (name) => plane.kubectl(['rollout', 'status', `deployment/${name}`, '--timeout=45s']);

async function stateOf(name) {
  const { status } = await client.getPath(`/apis/apps/v1/namespaces/default/deployments/${name}`);
  return [status.availableReplicas ?? 0, ...(status.conditions ?? []).map(({ status }) => status)];
}

test('each generation of a Deployment is rolled out', async () => {
  await plane.kubectl(['create', 'deployment', 'web', '--image=example.com/web']);
  expect((await rollout('web')).stdout).toContain('successfully rolled out');

  await plane.kubectl(['scale', 'deployment/web', '--replicas=3']);
  expect((await rollout('web')).stdout).toContain('successfully rolled out');
  expect(await stateOf('web')).toEqual([3, 'True', 'True']);
});

test('a rollout can be held, failed and let through', async () => {
  outcomes.set('held', 'pending');
  await plane.kubectl(['create', 'deployment', 'held', '--image=example.com/held']);
  await expect.poll(() => stateOf('held')).toEqual([0, 'False', 'True']);

  outcomes.set('held', 'failed');
  standIn.resync();
  expect((await rollout('held')).stderr).toContain('exceeded its progress deadline');
  expect(await stateOf('held')).toEqual([0, 'False', 'False']);

  outcomes.delete('held');
  standIn.resync();
  await expect.poll(() => stateOf('held')).toEqual([1, 'True', 'True']);
});
