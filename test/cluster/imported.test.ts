import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import {
  deployment,
  edited,
  fixture,
  folderWith,
  helm,
  importInto,
  kustomize,
  object,
} from '../import/importing.ts';
import { widget } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { catalogSource } from '../support/team.ts';
import { serveWebhooks, webhooksFor } from '../support/webhook-server.ts';

const METACONTROLLER = fileURLToPath(new URL('../../../shared/corpus/plain/metacontroller', import.meta.url));
const CLAIM = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
const UNINSTALL = { deletionPolicy: 'Uninstall' };

const cluster = useCluster();
// The first stops the manager. The last ones install what other tests here install too.
runConcurrently({
  first: ['installs, upgrades and uninstalls, with its hooks'],
  last: ['two teams each get', 'a release is adopted'],
});

async function teamWith(source, options = {}, teamOptions = {}) {
  const team = await cluster.team([], teamOptions);
  const add = (later, more = {}) => importInto(team.folder, later, { ...options, ...more });
  await add(source);
  await team.apply(catalogSource('catalog', team.name));
  return {
    ...team,
    add,
    uid: async (kind, name) => (await team.get(kind, name))?.metadata.uid,
    secret: async (name, key) => atob((await team.get('Secret', name)).data[key]),
    waits: (csv, message) => expect.poll(async () => (await team.csvStatus(csv))?.message).toBe(message),
    async uninstall(pkg, ...kinds) {
      await team.delete('Subscription', pkg);
      for (const kind of ['Subscription', 'ClusterServiceVersion', ...kinds])
        await expect.poll(() => team.names(kind)).toEqual([]);
    },
  };
}

describe.skipIf(!kustomize)('manifests', () => {
  test('install, upgrade and uninstall, and the data stays', async () => {
    cluster.rollOut('example.com/ledger-agent:v1.0.0', 'pending');
    const team = await teamWith(fixture('ledger'));
    await team.subscribe('ledger', UNINSTALL);
    await team.waits('ledger.v1.0.0', 'DaemonSet ledger-agent is not available.');
    cluster.rollOut('example.com/ledger-agent:v1.0.0', 'available');
    await team.runs('ledger', '1.0.0');
    expect(await team.can('ledger', 'list', 'nodes', null)).toBe(true);
    expect(await cluster.get('Namespace', 'ledger')).toBeUndefined();
    const kept = [
      await team.uid(CLAIM, 'ledger-backups'),
      (await team.apply(widget('ledger', 'one'))).metadata.uid,
    ];

    // The service name is immutable, and the claim is dropped.
    const change = (text) =>
      text
        .replaceAll('v1.0.0', 'v1.1.0')
        .replace('serviceName: ledger', 'serviceName: peers')
        .replace('ledger-backups', 'ledger-dumps');
    await team.add(edited('ledger', { 'operator.yaml': change }));
    await team.runs('ledger', '1.1.0');
    expect((await team.get('StatefulSet', 'ledger')).spec).toMatchObject({
      serviceName: 'peers',
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain' },
    });

    await team.uninstall('ledger', 'StatefulSet', 'DaemonSet', 'Service');
    await expect.poll(() => cluster.get('ClusterRoleBinding', 'ledger')).toBeUndefined();
    await expect
      .poll(() => cluster.in('kube-system').get('RoleBinding', 'ledger-auth-reader'))
      .toBeUndefined();
    const claim = await team.get(CLAIM, 'ledger-backups');
    expect([claim.metadata.uid, await team.uid(widget('ledger', 'one'), 'one')]).toEqual(kept);
    expect(claim.metadata).not.toHaveProperty('deletionTimestamp');
    expect(claim.metadata).not.toHaveProperty('ownerReferences');
  });

  test('that are written for withdrawn APIs install, with the settings that the operator needs to start', async () => {
    const keyed = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['protocol'] };
    const properties = {
      ports: { ...keyed, items: { properties: { protocol: { type: 'string' } } } },
      size: { allOf: [{ type: 'integer' }] },
      mode: { type: 'object', oneOf: [{ properties: { fast: { enum: [true] } } }] },
    };
    const names = { kind: 'Boss', plural: 'bosses' };
    const spec = {
      group: 'elder.k8s.io',
      version: 'v1',
      names,
      validation: { openAPIV3Schema: { properties } },
    };
    const metrics = [
      { type: 'Resource', resource: { name: 'cpu', targetAverageUtilization: 60 } },
      { type: 'Pods', pods: { metricName: 'queue', targetAverageValue: '5' } },
    ];
    const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'elder' };
    const settings = object('elder.k8s.io/v1', 'Boss', 'settings', { size: 3 });
    const objects = [
      deployment('elder'),
      settings,
      object('apiextensions.k8s.io/v1beta1', 'CustomResourceDefinition', 'bosses.elder.k8s.io', { spec }),
      object('autoscaling/v2beta1', 'HorizontalPodAutoscaler', 'elder', {
        spec: { scaleTargetRef, maxReplicas: 2, metrics },
      }),
    ];
    cluster.rollOut('elder:1.0.0', 'pending');
    const team = await teamWith(folderWith({ 'all.yaml': objects }));
    await team.subscribe('elder');
    await expect.poll(() => team.get(settings, 'settings')).toMatchObject({ size: 3 });
    cluster.rollOut('elder:1.0.0', 'available');
    await team.runs('elder', '1.0.0');
    expect((await team.get('HorizontalPodAutoscaler', 'elder')).spec.metrics).toMatchObject([
      { resource: { target: { averageUtilization: 60 } } },
      { pods: { metric: { name: 'queue' }, target: { averageValue: '5' } } },
    ]);
  });

  test("two teams each get their own permissions, and adoption takes neither's", async () => {
    const [first, second] = [await teamWith(fixture('ledger')), await teamWith(fixture('ledger'))];
    await first.install('ledger', '1.0.0', UNINSTALL);
    await second.install('ledger', '1.0.0', { ...UNINSTALL, adopt: true });
    expect(await first.can('ledger', 'list', 'nodes', null)).toBe(true);
    await first.uninstall('ledger', 'StatefulSet');
    expect(await second.can('ledger', 'list', 'nodes', null)).toBe(true);
    await second.uninstall('ledger', 'StatefulSet');
    await expect.poll(() => cluster.get('ClusterRole', 'ledger')).toBeUndefined();
  });

  test('an operator that kubectl applied is adopted only on request, and only where it runs', async () => {
    const source = edited(
      'ledger',
      Object.fromEntries(
        ['crd.yaml', 'rbac.yaml', 'operator.yaml'].map((file) => [
          file,
          (text) => text.replaceAll('ledger', 'tally'),
        ]),
      ),
    );
    expect(
      await cluster.kubectl([
        'apply',
        ...['rbac', 'crd', 'operator'].map((name) => `--filename=${source}/${name}.yaml`),
      ]),
    ).toMatchObject({ exitCode: 0 });
    const failure = (place) => async () => JSON.stringify((await place.get('Subscription', 'tally')).status);

    const stranger = await teamWith(source, { package: 'tally' });
    await stranger.subscribe('tally', { adopt: true });
    await expect.poll(failure(stranger)).toMatch('ClusterRole tally is not adopted');
    await stranger.delete('Subscription', 'tally');

    const team = await teamWith(source, { package: 'tally' }, { name: 'tally' });
    const resource = await team.apply(widget('tally', 'one', { size: 2 }));
    const [crd, workload] = [
      await cluster.get('CustomResourceDefinition', 'widgets.tally.example.com'),
      await team.uid('StatefulSet', 'tally'),
    ];
    await team.subscribe('tally');
    await expect
      .poll(failure(team))
      .toMatch("is not Steward's. Remove it, set the Subscription's spec.adopt");
    await team.subscribe('tally', { adopt: true });
    await expect.poll(failure(team)).toMatch('its claims would be deleted with it');
    await team.patch('StatefulSet', 'tally', {
      spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain' } },
    });
    // Adopting restarts pods, which the manifests' own Namespace would not admit again.
    await expect.poll(failure(team)).toMatch('violates PodSecurity');
    await cluster.patch('Namespace', 'tally', {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': null } },
    });
    await team.runs('tally', '1.0.0');
    expect(await team.uid('StatefulSet', 'tally')).toBe(workload);
    expect(await team.get(resource, 'one')).toEqual(resource);
    expect(await cluster.get('CustomResourceDefinition', crd.metadata.name)).toMatchObject({
      metadata: { uid: crd.metadata.uid, generation: 1 },
    });
  });

  test.skipIf(!existsSync(METACONTROLLER))('metacontroller installs', async () => {
    const team = await teamWith(METACONTROLLER, {}, { group: {} });
    await team.install('metacontroller', '4.17.2');
    expect(await team.names('StatefulSet')).toEqual(['metacontroller']);
    expect(await team.can('metacontroller', 'list', 'compositecontrollers.metacontroller.k8s.io', null)).toBe(
      true,
    );
  });
});

describe.skipIf(!helm)('a Helm chart', () => {
  test('installs, upgrades and uninstalls, with its hooks, password and webhook', async () => {
    const port = `port=${webhooksFor('beacon').validating.containerPort}`;
    cluster.rollOut('beacon-check:1', 'pending');
    const team = await teamWith(fixture('beacon'), { set: [port] });
    await team.subscribe('beacon', UNINSTALL);
    await team.waits('beacon.v1.0.0', 'Job check has not finished.');
    expect([await team.names('Job'), await team.names('Deployment')]).toEqual([['check'], []]);

    const check = await team.uid('Job', 'check');
    await cluster.stopManager('SIGKILL');
    await cluster.startManager();
    expect(await team.uid('Job', 'check')).toBe(check);
    cluster.rollOut('beacon-check:1', 'available');
    await team.runs('beacon', '1.0.0');
    await expect.poll(() => team.names('Job')).toEqual(['migrate']);
    await expect.poll(() => team.names('ServiceAccount')).toEqual(['beacon', 'default']);
    const password = await team.secret('store', 'password');
    expect(password).toMatch(/^[A-Za-z0-9]{24}$/);
    expect(await team.secret('store', 'url')).toBe(
      `postgres://beacon:${password}@store.${team.name}.svc/beacon`,
    );

    await serveWebhooks(team, 'beacon');
    const rejection = () =>
      team.apply(widget('beacon', `bad-${Date.now()}`, { size: -1 })).catch((error) => error.message);
    await expect.poll(rejection).toMatch('size must not be negative');

    const [migration, certificate] = [
      await team.uid('Job', 'migrate'),
      await team.secret('beacon-service-cert', 'tls.crt'),
    ];
    await team.add(fixture('beacon'), { version: '1.1.0', set: [port, 'image=beacon:2'] });
    await team.runs('beacon', '1.1.0');
    expect(await team.names('Job')).toEqual(['announce', 'migrate']);
    expect(await team.uid('Job', 'migrate')).not.toBe(migration);
    expect([
      await team.secret('store', 'password'),
      await team.secret('beacon-service-cert', 'tls.crt'),
    ]).toEqual([password, certificate]);

    // The Service's return shows that a repair has run.
    await team.delete('Job', 'migrate');
    await team.delete('Service', 'beacon-service');
    await expect.poll(() => team.names('Service')).toEqual(['beacon-service']);
    expect(await team.names('Job')).toEqual(['announce']);

    await team.uninstall('beacon', 'Deployment', 'Job');
    await expect.poll(() => cluster.get('ValidatingWebhookConfiguration', 'beacon')).toBeUndefined();
    await expect.poll(() => team.names('Secret')).toEqual(['store']);
  });

  test('a failed hook rolls the upgrade back before it touches the operator', async () => {
    const team = await teamWith(fixture('beacon'), { package: 'flare' });
    await team.install('flare', '1.0.0');
    const [password, before] = [
      await team.secret('store', 'password'),
      await team.get('Deployment', 'flare'),
    ];
    cluster.rollOut('broken:1', 'failed');
    await team.add(fixture('beacon'), { version: '2.0.0', set: ['image=beacon:2,jobImage=broken:1'] });
    await expect
      .poll(async () => (await team.condition('flare', 'RolledBack'))?.message)
      .toMatch('Job migrate has failed');
    await expect.poll(() => team.names('ClusterServiceVersion')).toEqual(['flare.v1.0.0']);
    await team.runs('flare', '1.0.0');
    expect((await team.get('Deployment', 'flare')).metadata).toMatchObject({
      uid: before.metadata.uid,
      generation: before.metadata.generation,
    });
    expect(await team.secret('store', 'password')).toBe(password);
  });

  test('a release is adopted with its password, its CRD and its custom resources', async () => {
    const source = edited('beacon', { 'crds/widgets.yaml': (text) => text.replaceAll('beacon', 'torch') });
    const team = await teamWith(source, { package: 'torch' });
    const flags = [
      `--kubeconfig=${cluster.kubeconfig}`,
      `--namespace=${team.name}`,
      '--no-hooks',
      '--set=debug=true',
    ];
    await promisify(execFile)(helm!, ['install', 'torch', source, ...flags], { env: { HOME: folderWith() } });
    const resource = await team.apply(widget('torch', 'one', { size: 2 }));
    const before = [await team.secret('store', 'password'), await team.uid('Deployment', 'torch')];

    await team.install('torch', '1.0.0', { adopt: true });
    expect([await team.secret('store', 'password'), await team.uid('Deployment', 'torch')]).toEqual(before);
    expect(await team.get(resource, 'one')).toEqual(resource);
    expect(await team.names('Job')).toEqual(['announce', 'migrate']);
    expect((await team.container('torch')).env.map(({ name }) => name)).not.toContain('DEBUG');
  });
});

test.skipIf(!helm)('a KUDO package installs, upgrades and uninstalls, by its plans', async () => {
  cluster.rollOut('vault:0.2.0', 'pending');
  cluster.rollOut('quorum:3.10', 'pending');
  const team = await teamWith(fixture('quorum'));
  await team.subscribe('quorum', UNINSTALL);
  await team.waits('quorum.v1.0.0', 'Deployment quorum-vault is not available.');
  expect(await team.names('StatefulSet')).toEqual([]);
  cluster.rollOut('vault:0.2.0', 'available');
  await team.waits('quorum.v1.0.0', 'StatefulSet quorum-nodes is not available.');
  expect(await team.names('Job')).toEqual([]);
  cluster.rollOut('quorum:3.10', 'available');
  await team.runs('quorum', '1.0.0');

  cluster.rollOut('quorum-upgrade:1', 'pending');
  await team.add(fixture('quorum'), { version: '1.1.0', parameter: ['TAG=3.11'] });
  await team.waits('quorum.v1.1.0', 'Job quorum-upgrade has not finished.');
  const image = async () =>
    (await team.get('StatefulSet', 'quorum-nodes')).spec.template.spec.containers[0].image;
  expect(await image()).toBe('quorum:3.10');
  cluster.rollOut('quorum-upgrade:1', 'available');
  await team.runs('quorum', '1.1.0');
  expect([await image(), await team.names('Job')]).toEqual(['quorum:3.11', ['quorum-upgrade']]);
  await expect.poll(() => team.names('ClusterServiceVersion')).toEqual(['quorum.v1.1.0']);
  expect(await team.names({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' })).toEqual(['quorum']);

  await team.uninstall('quorum', 'StatefulSet', 'Deployment', 'Job');
});
