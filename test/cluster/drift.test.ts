import { describe, expect, test } from 'vitest';
import { bundle, crdNameOf, deployment, rule } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { rmSync } from 'node:fs';
import { runConcurrently } from '../support/concurrency.ts';

const cluster = useCluster();
// The first stops the manager, and the second needs several repairs in a short time.
runConcurrently({ first: ['each deleted object', 'Steward backs off'] });

const settings = (data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data });
const strategic = { type: 'strategic' };
const containers = (...list) => ({ spec: { template: { spec: { containers: list } } } });

async function installed(pkg, options = {}) {
  const team = await cluster.team([bundle(pkg, '1.0.0', options)]);
  await team.install(pkg, '1.0.0');
  return team;
}

/** Changes the image and waits for its repair, which shows that Steward has written the Deployment since. */
async function provokeRepair(team, pkg) {
  await team.patch('Deployment', pkg, containers({ name: 'manager', image: 'tampered' }), strategic);
  await expect.poll(async () => (await team.container(pkg)).image).toBe(`${pkg}:1.0.0`);
}

describe('is put back', () => {
  test('an edited Deployment, Role, ConfigMap and CRD', async () => {
    const team = await installed('edited', { objects: [settings({ mode: 'safe' })] });
    await provokeRepair(team, 'edited');

    const role = (await team.names('Role')).at(-1);
    await team.patch('Role', role, { rules: [rule('secrets', '*')] });
    await expect.poll(async () => (await team.get('Role', role)).rules).toEqual([rule('configmaps', 'get')]);

    await team.patch('ConfigMap', 'settings', { data: { mode: null } });
    await expect.poll(async () => (await team.get('ConfigMap', 'settings')).data).toEqual({ mode: 'safe' });

    const unserve = [{ op: 'replace', path: '/spec/versions/0/served', value: false }];
    await team.patch('CustomResourceDefinition', crdNameOf('edited'), unserve, { type: 'json' });
    await expect
      .poll(
        async () => (await team.get('CustomResourceDefinition', crdNameOf('edited'))).spec.versions[0].served,
      )
      .toBe(true);
  });

  test('each deleted object, with the catalog gone and the manager restarted', async () => {
    const team = await installed('deleted', { objects: [settings({ mode: 'safe' })] });
    await team.delete('CatalogSource', 'catalog');
    rmSync(team.folder, { recursive: true });
    await cluster.stopManager();
    await cluster.startManager();

    for (const [kind, name] of [
      ['Deployment', 'deleted'],
      ['ServiceAccount', 'deleted'],
      ['ConfigMap', 'settings'],
      ['RoleBinding', (await team.names('RoleBinding')).at(-1)],
      ['CustomResourceDefinition', crdNameOf('deleted')],
    ]) {
      const { uid } = (await team.get(kind, name)).metadata;
      await team.delete(kind, name);
      await expect.poll(async () => (await team.get(kind, name))?.metadata.uid ?? uid).not.toBe(uid);
    }
    await team.install('deleted', '1.0.0', { config: { env: [{ name: 'LEVEL', value: 'debug' }] } });
    expect((await team.container('deleted')).env).toContainEqual({ name: 'LEVEL', value: 'debug' });
  });

  test('the label by which Steward watches an object', async () => {
    const team = await installed('unlabelled');
    await team.patch('Deployment', 'unlabelled', { metadata: { labels: { 'olm.managed': null } } });
    await expect
      .poll(async () => (await team.get('Deployment', 'unlabelled')).metadata.labels['olm.managed'])
      .toBe('true');
  });

  test('a replica count that was set by hand', async () => {
    const team = await installed('scaled');
    await cluster.kubectl(['-n', team.name, 'scale', 'deployment/scaled', '--replicas=5']);
    await expect.poll(async () => (await team.get('Deployment', 'scaled')).spec.replicas).toBe(1);
  });
});

describe('is left alone, by repairs and upgrades', () => {
  test('pull secrets, sidecars, autoscaled replicas, and what the operator keeps in its ConfigMap', async () => {
    const objects = [settings({ mode: 'safe', state: '' })];
    const team = await installed('kept', { objects });
    await team.apply({
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: { name: 'kept' },
      spec: { maxReplicas: 9, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'kept' } },
    });
    await team.patch(
      'Deployment',
      'kept',
      { spec: { replicas: 4 } },
      { subresource: 'scale', fieldManager: 'autoscaler' },
    );
    await team.patch('ServiceAccount', 'kept', { imagePullSecrets: [{ name: 'registry' }] });
    await team.patch(
      'Deployment',
      'kept',
      containers({ name: 'manager' }, { name: 'mesh', image: 'mesh:1' }),
      strategic,
    );
    await team.patch('ConfigMap', 'settings', { data: { state: 'elected', extra: 'mine' } });

    await provokeRepair(team, 'kept');
    team.publish(bundle('kept', '1.1.0', { replaces: '1.0.0', objects }));
    await team.runs('kept', '1.1.0');

    const { spec } = await team.get('Deployment', 'kept');
    expect(spec.replicas).toBe(4);
    expect(spec.template.spec.containers.map(({ image }) => image)).toEqual(['kept:1.1.0', 'mesh:1']);
    expect((await team.get('ServiceAccount', 'kept')).imagePullSecrets).toEqual([{ name: 'registry' }]);
    expect((await team.get('ConfigMap', 'settings')).data).toEqual({
      mode: 'safe',
      state: 'elected',
      extra: 'mine',
    });
  });
});

test("an admin's edit of the CSV reaches the Deployment, and holds until the next upgrade", async () => {
  const bystander = deployment('bystander', { account: 'tuned' });
  const team = await installed('tuned', { deployments: [bystander, deployment('tuned')] });
  const { uid, generation } = (await team.get('Deployment', 'bystander')).metadata;
  const deployments = [bystander, deployment('renamed', { image: 'hotfix:1', account: 'tuned' })];
  await team.patch('ClusterServiceVersion', 'tuned.v1.0.0', { spec: { install: { spec: { deployments } } } });
  await expect.poll(() => team.names('Deployment')).toEqual(['bystander', 'renamed']);
  expect((await team.get('Deployment', 'bystander')).metadata).toMatchObject({ uid, generation });

  team.publish(bundle('tuned', '1.1.0', { replaces: '1.0.0' }));
  await team.runs('tuned', '1.1.0');
  expect(await team.names('Deployment')).toEqual(['tuned']);
});

test("someone else's object is taken over only once it is handed over", async () => {
  const team = await cluster.team([
    bundle('polite', '1.0.0', { objects: [settings({ mode: 'safe', level: '1' })] }),
  ]);
  await team.apply(settings({ mode: 'theirs' }));
  await team.subscribe('polite');
  await expect.poll(() => team.condition('polite', 'Ready')).toMatchObject({ reason: 'OwnerConflict' });
  expect((await team.get('ConfigMap', 'settings')).data).toEqual({ mode: 'theirs' });

  const [, command] = /with: kubectl (.*)$/.exec((await team.condition('polite', 'Ready')).message)!;
  expect((await cluster.kubectl(command.split(' '))).exitCode).toBe(0);
  await team.runs('polite', '1.0.0');
  expect((await team.get('ConfigMap', 'settings')).data).toEqual({ mode: 'theirs', level: '1' });
});

test('Steward backs off with a warning from a field that another controller keeps changing', async () => {
  const team = await installed('fought', {
    objects: [{ ...settings({}), metadata: { name: 'settings', labels: { mode: 'safe' } } }],
  });
  const fight = async () => {
    await team.patch(
      'ConfigMap',
      'settings',
      { metadata: { labels: { mode: 'fast' } } },
      { fieldManager: 'competitor' },
    );
    return team.condition('fought', 'Warnings');
  };
  await expect
    .poll(fight)
    .toMatchObject({ reason: 'FieldContested', message: expect.stringContaining('changed by competitor') });

  await provokeRepair(team, 'fought');
  expect((await team.get('ConfigMap', 'settings')).metadata.labels.mode).toBe('fast');
});
