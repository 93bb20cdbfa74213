import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { bundle, crdNameOf, rule, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { onTestFinished } from '../support/running-test.ts';
import { namespace, operatorGroup } from '../support/team.ts';

const cluster = useCluster();
// These change the OLMConfig, or fill the manager's queues.
runConcurrently({
  last: ['CSVs are copied only', "a global operator's copies", 'a team whose every write hangs'],
});

const size = { size: { type: 'integer' } };
const liveCrd = (pkg) => cluster.get('CustomResourceDefinition', crdNameOf(pkg));
const uninstall = async (team, pkg) => {
  await team.delete('Subscription', pkg);
  await expect.poll(() => team.names('Subscription')).toEqual([]);
};

describe('a shared CRD', () => {
  test('ends at the latest release when teams install at the same moment, and names them all', async () => {
    const fields = (count) =>
      Object.fromEntries(Array.from({ length: count }, (_, index) => [`f${index}`, { type: 'string' }]));
    const majors = [2, 4, 1, 3];
    const teams = await Promise.all(
      majors.map((major) =>
        cluster.team([bundle('race', `${major}.0.0`, { crds: [widgetCrd('race', { v1: fields(major) })] })]),
      ),
    );
    await Promise.all(teams.map((team, index) => team.install('race', `${majors[index]}.0.0`)));

    const { metadata, spec } = await liveCrd('race');
    expect(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).toEqual(fields(4));
    expect(Object.values(metadata.annotations)).toEqual(
      expect.arrayContaining(teams.map(({ name }, index) => `${name}/race.v${majors[index]}.0.0`)),
    );
  });

  test('refuses an install that needs a version which it has dropped, naming the other install', async () => {
    const [ahead, behind] = [
      await cluster.team([bundle('apart', '2.0.0', { crds: [widgetCrd('apart', { v2: size })] })]),
      await cluster.team([bundle('apart', '1.0.0')]),
    ];
    await ahead.install('apart', '2.0.0');
    await behind.subscribe('apart');
    await expect
      .poll(async () => (await behind.condition('apart', 'Ready'))?.message)
      .toContain(`shared with ${ahead.name}/apart.v2.0.0 and does not serve v1`);
  });

  test('converts through one operator at a time, and passes on when that one goes', async () => {
    const conversion = {
      strategy: 'Webhook',
      webhook: {
        conversionReviewVersions: ['v1'],
        clientConfig: { service: { name: 'convert', namespace: 'system' } },
      },
    };
    const objects = [
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'convert' }, spec: { ports: [{ port: 443 }] } },
    ];
    const release = bundle('relay', '1.0.0', {
      objects,
      crds: [widgetCrd('relay', undefined, { conversion })],
    });
    const [first, second] = [await cluster.team([release]), await cluster.team([release])];
    const converter = async () =>
      (await liveCrd('relay')).spec.conversion.webhook?.clientConfig.service.namespace;
    await first.install('relay', '1.0.0', { deletionPolicy: 'Uninstall' });
    await second.install('relay', '1.0.0');
    expect(await converter()).toBe(first.name);
    // Had the second written its copy of the conversion, the two would go on repairing each other's.
    const { managedFields } = (await liveCrd('relay')).metadata;
    const applied = managedFields.find(({ operation }) => operation === 'Apply');
    expect(JSON.stringify(applied.fieldsV1['f:spec']['f:conversion'])).not.toContain('f:port');
    for (const team of [first, second]) expect(await team.condition('relay', 'Warnings')).toBeUndefined();
    await uninstall(first, 'relay');
    await expect.poll(converter).toBe(second.name);
  });
});

test("two installs that ship one ClusterRoleBinding each keep their own account's permissions", async () => {
  const rbac = (kind, body) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind,
    metadata: { name: 'twin' },
    ...body,
  });
  const objects = [
    rbac('ClusterRole', { rules: [rule('nodes', 'get')] }),
    rbac('ClusterRoleBinding', {
      roleRef: { kind: 'ClusterRole', name: 'twin' },
      subjects: [{ kind: 'ServiceAccount', name: 'twin' }],
    }),
  ];
  const teams = [
    await cluster.team([bundle('twin', '1.0.0', { objects })]),
    await cluster.team([bundle('twin', '1.0.0', { objects })]),
  ];
  const permissions = () => Promise.all(teams.map((team) => team.can('twin', 'get', 'nodes', null)));
  for (const team of teams) await team.install('twin', '1.0.0', { deletionPolicy: 'Uninstall' });
  await expect.poll(permissions).toEqual([true, true]);
  await uninstall(teams[0], 'twin');
  await expect.poll(permissions).toEqual([false, true]);
});

test('a provider is not upgraded past what a dependent in another namespace needs', async () => {
  const needs = (version) => ({
    dependencies: [{ type: 'olm.package', value: { packageName: 'core', version } }],
  });
  const platform = await cluster.team([bundle('core', '1.0.0')], { group: {} });
  await platform.install('core', '1.0.0');
  const team = await cluster.team([bundle('addon', '1.0.0', needs('<2.0.0'))]);
  await team.install('addon', '1.0.0');

  platform.publish(bundle('core', '2.0.0', { replaces: '1.0.0' }));
  await expect
    .poll(() => platform.condition('core', 'UpgradeBlocked'))
    .toMatchObject({
      reason: 'RequiredByDependents',
      message: expect.stringContaining(`${team.name}/addon.v1.0.0 requires core <2.0.0`),
    });
  team.publish(bundle('addon', '1.1.0', { replaces: '1.0.0', ...needs('>=1.0.0') }));
  await platform.runs('core', '2.0.0');
});

test('a static group reserves its APIs in its scope, and is never edited', async () => {
  const annotations = { 'olm.providedAPIs': 'Widget.v1.reserved.example.com' };
  const bystander = await cluster.team([], { group: null });
  await bystander.apply({
    ...operatorGroup({ staticProvidedAPIs: true, targetNamespaces: ['inside'] }),
    metadata: { name: 'group', annotations },
  });
  await expect
    .poll(async () => (await bystander.get('OperatorGroup', 'group')).status?.namespaces)
    .toEqual(['inside']);
  const [inside, outside] = [
    await cluster.team([bundle('reserved', '1.0.0')], { name: 'inside' }),
    await cluster.team([bundle('reserved', '1.0.0')]),
  ];

  await inside.subscribe('reserved');
  await expect
    .poll(() => inside.condition('reserved', 'Ready'))
    .toMatchObject({ reason: 'InterOperatorGroupOwnerConflict' });
  await outside.install('reserved', '1.0.0');

  await outside.apply(operatorGroup({ targetNamespaces: [outside.name, 'inside'] }));
  await expect
    .poll(() => outside.csvStatus('reserved.v1.0.0'))
    .toMatchObject({ phase: 'Failed', reason: 'InterOperatorGroupOwnerConflict' });
  const { template } = (await outside.get('Deployment', 'reserved')).spec;
  expect(template.metadata.annotations['olm.targetNamespaces']).toBe(outside.name);
  expect(await outside.can('reserved', 'get', 'configmaps', 'inside')).toBe(false);
  expect((await bystander.get('OperatorGroup', 'group')).metadata.annotations).toEqual(annotations);
});

test('a group labels its targets, lists its APIs and gathers their roles, and all that goes with it', async () => {
  await cluster.apply(namespace('served'));
  const team = await cluster.team([bundle('grouped', '1.0.0')], { group: { targetNamespaces: ['served'] } });
  await team.install('grouped', '1.0.0');
  const group = () => team.get('OperatorGroup', 'group');
  const labelled = cluster.names.bind(
    null,
    'Namespace',
    `olm.operatorgroup.uid/${(await group()).metadata.uid}`,
  );
  const roles = async () =>
    (await cluster.list('ClusterRole')).filter(
      ({ metadata }) => metadata.labels?.['olm.owner.namespace'] === team.name,
    );
  await expect
    .poll(async () => (await group()).metadata.annotations)
    .toEqual({ 'olm.providedAPIs': 'Widget.v1.grouped.example.com' });
  await expect.poll(async () => (await roles()).map(({ rules }) => rules?.length)).toEqual([1, 1, 2]);
  expect(await labelled()).toEqual(['served']);

  await team.delete('OperatorGroup', 'group');
  await expect.poll(labelled).toEqual([]);
  await expect.poll(roles).toEqual([]);
});

const config = (disableCopiedCSVs) =>
  cluster.apply({
    apiVersion: 'operators.coreos.com/v1',
    kind: 'OLMConfig',
    metadata: { name: 'cluster' },
    spec: { features: { disableCopiedCSVs } },
  });

test('CSVs are copied only while the OLMConfig asks for it, and an edited copy is put back', async () => {
  await cluster.apply(namespace('audience'));
  const team = await cluster.team([bundle('copied', '1.0.0', { description: 'Whole.' })], {
    group: { targetNamespaces: ['audience'] },
  });
  const audience = cluster.in('audience');
  const copy = () => audience.get('ClusterServiceVersion', 'copied.v1.0.0');
  const faithful = {
    metadata: {
      labels: { 'olm.copiedFrom': team.name },
      annotations: { 'olm.operatorNamespace': team.name },
    },
    spec: { description: 'Whole.' },
    status: { phase: 'Succeeded', reason: 'Copied' },
  };
  await team.install('copied', '1.0.0');
  expect(await copy()).toBeUndefined();

  await config(false);
  await expect.poll(copy).toMatchObject(faithful);
  await audience.patch(
    'ClusterServiceVersion',
    'copied.v1.0.0',
    { status: { phase: 'Failed' } },
    { subresource: 'status' },
  );
  await audience.patch('ClusterServiceVersion', 'copied.v1.0.0', {
    metadata: { annotations: { 'olm.operatorNamespace': 'elsewhere' } },
    spec: { description: 'Edited.' },
  });
  await expect.poll(copy).toMatchObject(faithful);
  expect(await audience.names('Deployment')).toEqual([]);

  await config(true);
  await expect
    .poll(async () => (await cluster.get('OLMConfig', 'cluster')).status.conditions)
    .toMatchObject([{ status: 'True' }]);
  expect(await copy()).toBeUndefined();
});

test("a global operator's copies follow new namespaces, its group and the original, and are no components", async () => {
  const team = await cluster.team([bundle('spread', '1.0.0')], { group: {} });
  await team.install('spread', '1.0.0');
  await config(false);
  onTestFinished(() => config(true));
  const copies = async () =>
    (await cluster.list('ClusterServiceVersion', `olm.copiedFrom=${team.name}`)).map(
      ({ metadata }) => metadata.namespace,
    );
  await expect.poll(copies).toContain('default');
  await cluster.apply(namespace('newborn', { served: 'yes' }));
  await expect.poll(copies).toContain('newborn');

  await team.apply(operatorGroup({ selector: { matchLabels: { served: 'yes' } } }));
  await expect.poll(copies).toEqual(['newborn']);
  const listed = async () =>
    (await cluster.get('Operator', `spread.${team.name}`))?.status?.components.refs.filter(
      ({ kind }) => kind === 'ClusterServiceVersion',
    );
  await expect.poll(listed).toMatchObject([{ namespace: team.name }]);

  await uninstall(team, 'spread');
  await team.delete('ClusterServiceVersion', 'spread.v1.0.0');
  await expect.poll(copies).toEqual([]);
});

test("a team whose every write hangs does not hold up another's install", async () => {
  const sockets = [];
  const silent = createServer((socket) => sockets.push(socket));
  onTestFinished(() => (silent.close(), sockets.forEach((socket) => socket.destroy())));
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  const names = Array.from({ length: 12 }, (_, index) => `clog-${index}`);
  const busy = await cluster.team(names.map((pkg) => bundle(pkg, '1.0.0')));
  const webhook = {
    name: 'hang.example.com',
    clientConfig: { url: `https://127.0.0.1:${(silent.address() as any).port}` },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': busy.name } },
    rules: [{ apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['CREATE'] }],
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
  };
  await cluster.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'hang' },
    webhooks: [webhook],
  });
  onTestFinished(() =>
    cluster.delete('ValidatingWebhookConfiguration', 'hang').then(() => void silent.close()),
  );
  await Promise.all(names.map((pkg) => busy.subscribe(pkg)));
  await expect.poll(() => busy.names('InstallPlan')).toHaveLength(12);

  const calm = await cluster.team([bundle('calm', '1.0.0')]);
  await calm.install('calm', '1.0.0');
  expect((await busy.list('InstallPlan')).filter(({ status }) => !status).length).toBeGreaterThan(0);
});
