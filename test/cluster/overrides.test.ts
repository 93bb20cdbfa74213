import { describe, expect, test } from 'vitest';
import { bundle } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';

const cluster = useCluster();
runConcurrently();

const podOf = async (team, name) => (await team.get('Deployment', name)).spec.template.spec;
const patch = (kind, name, change) => ({ target: { kind, name }, patch: JSON.stringify(change) });

test('spec.config reaches the Deployment with no new plan, and leaves it again', async () => {
  const team = await cluster.team([bundle('configured', '1.0.0')]);
  await team.install('configured', '1.0.0');
  const before = await podOf(team, 'configured');

  const container = {
    envFrom: [{ configMapRef: { name: 'proxy' } }],
    volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }],
    resources: { limits: { memory: '1Gi', cpu: '2' } },
  };
  const pod = {
    volumes: [{ name: 'scratch', emptyDir: {} }],
    tolerations: [{ key: 'dedicated', operator: 'Exists' }],
    nodeSelector: { pool: 'operators' },
  };
  await team.install('configured', '1.0.0', {
    config: { ...container, ...pod, env: [{ name: 'LEVEL', value: 'debug' }] },
  });
  expect(await podOf(team, 'configured')).toMatchObject({
    ...pod,
    containers: [{ ...container, env: [{ name: 'LEVEL' }, { name: 'OPERATOR_CONDITION_NAME' }] }],
  });
  expect(await team.names('InstallPlan')).toHaveLength(1);

  await team.install('configured', '1.0.0');
  expect(await podOf(team, 'configured')).toEqual(before);
});

describe('spec.patches', () => {
  test('outlast an upgrade', async () => {
    const team = await cluster.team([bundle('patched', '1.0.0')]);
    const patches = [
      patch('Deployment', '*', { spec: { template: { spec: { priorityClassName: 'high' } } } }),
      patch('Deployment', 'patched', [{ op: 'replace', path: '/spec/replicas', value: 2 }]),
    ];
    await team.install('patched', '1.0.0', { patches });
    team.publish(bundle('patched', '1.1.0', { replaces: '1.0.0' }));
    await team.runs('patched', '1.1.0');
    expect((await team.get('Deployment', 'patched')).spec).toMatchObject({
      replicas: 2,
      template: { spec: { priorityClassName: 'high', containers: [{ image: 'patched:1.1.0' }] } },
    });
  });

  test('that match nothing are reported', async () => {
    const team = await cluster.team([bundle('missed', '1.0.0')]);
    await team.install('missed', '1.0.0', {
      patches: [patch('Deployment', 'mised', { spec: { replicas: 2 } })],
    });
    expect(await team.condition('missed', 'Warnings')).toMatchObject({
      reason: 'PatchUnmatched',
      message: 'spec.patches[0] matches no object. Did you mean Deployment missed?',
    });
  });

  test('are seen by the checks before an install, and a bad one never harms a running operator', async () => {
    const team = await cluster.team([bundle('checked', '1.0.0')]);
    const patches = [patch('Deployment', 'checked', { spec: { replicas: -1 } })];
    const isRefused = () =>
      expect
        .poll(() => team.condition('checked', 'Ready'))
        .toMatchObject({ message: expect.stringContaining('spec.replicas') });
    await team.subscribe('checked', { patches });
    await isRefused();
    expect(await team.names('ClusterServiceVersion')).toEqual([]);

    await team.install('checked', '1.0.0');
    const { metadata } = await team.get('Deployment', 'checked');
    await team.subscribe('checked', { patches });
    await isRefused();
    await team.install('checked', '1.0.0');
    expect((await team.get('Deployment', 'checked')).metadata).toMatchObject({
      uid: metadata.uid,
      generation: 1,
    });
  });
});

test('spec.suspend stops upgrades and repairs until it is cleared', async () => {
  const team = await cluster.team([bundle('paused', '1.0.0'), bundle('witness', '1.0.0')]);
  await team.install('paused', '1.0.0');
  await team.install('paused', '1.0.0', { suspend: true });
  expect(await team.condition('paused', 'Suspended')).toMatchObject({ status: 'True' });

  await team.patch('Deployment', 'paused', { spec: { replicas: 3 } });
  team.publish(
    bundle('paused', '1.1.0', { replaces: '1.0.0' }),
    bundle('witness', '1.1.0', { replaces: '1.0.0' }),
  );
  await team.install('witness', '1.1.0', { startingCSV: 'witness.v1.0.0' });
  expect((await team.get('Deployment', 'paused')).spec.replicas).toBe(3);
  expect(await team.names('ClusterServiceVersion')).toEqual(['paused.v1.0.0', 'witness.v1.1.0']);

  await team.install('paused', '1.1.0');
  expect((await team.get('Deployment', 'paused')).spec.replicas).toBe(1);
});
