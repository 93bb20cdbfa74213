import { expect, test } from 'vitest';
import { issue } from '../../src/apply/generated/ca.ts';
import { bundle, crdNameOf, groupOf, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { serveWebhooks, webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
// The first sends requests without a pause, and an APIService that is not available breaks discovery.
runConcurrently({ last: ['no request fails while', 'an APIService is'] });

const configurations = (pkg, kind = 'ValidatingWebhookConfiguration') =>
  cluster.list(kind).then((all) => all.filter(({ metadata }) => metadata.name.includes(groupOf(pkg))));
const healthOf = (place, object) =>
  place.apply(object).then(
    () => 'accepted',
    (error) => error.message,
  );

async function guarded(pkg) {
  const { validating, mutating } = webhooksFor(pkg);
  const options = { webhookdefinitions: [validating, mutating] };
  const team = await cluster.team([bundle(pkg, '1.0.0', options)]);
  await team.install(pkg, '1.0.0');
  const pod = await serveWebhooks(team, pkg);
  // The API server learns of a webhook a moment after it is stored.
  await expect
    .poll(() => healthOf(team, widget(pkg, 'bad', { size: -1 })))
    .toMatch('size must not be negative');
  return { team, pod, options };
}

test("the API server calls an operator's webhooks, for its target namespaces alone", async () => {
  const { team } = await guarded('guard');
  await expect.poll(async () => (await team.apply(widget('guard', 'plain'))).spec).toEqual({ size: 1 });
  expect(await healthOf(cluster.in('default'), widget('guard', 'bad', { size: -1 }))).toBe('accepted');
});

test('a webhook is registered only once its server runs', async () => {
  cluster.rollOut('early:1.0.0', 'pending');
  const team = await cluster.team([
    bundle('early', '1.0.0', { webhookdefinitions: [webhooksFor('early').validating] }),
  ]);
  await team.subscribe('early');
  await expect
    .poll(() => team.csvStatus('early.v1.0.0'))
    .toMatchObject({ message: 'Deployment early is not available.' });
  expect(await configurations('early')).toEqual([]);
  cluster.rollOut('early:1.0.0', 'available');
  await team.runs('early', '1.0.0');
  expect(await configurations('early')).toHaveLength(1);
});

test('no request fails while a certificate is rotated', async () => {
  const { team, pod } = await guarded('rotated');
  const hashOnPod = async () =>
    (await team.get('Deployment', 'rotated')).spec.template.metadata.annotations.olmcahash;
  const outcomes = new Set();
  let size = 0;
  const request = async () => outcomes.add(await healthOf(team, widget('rotated', 'busy', { size: ++size })));

  const before = await hashOnPod();
  const due = { status: { certsRotateAt: '2020-01-01T00:00:00Z' } };
  await team.patch('ClusterServiceVersion', 'rotated.v1.0.0', due, { subresource: 'status' });
  await expect.poll(() => request().then(hashOnPod), { interval: 0 }).not.toBe(before);
  await team.runs('rotated', '1.0.0');
  await request();
  await pod.reload();
  await request();

  expect([...outcomes]).toEqual(['accepted']);
  await expect
    .poll(async () => Date.parse((await team.csvStatus('rotated.v1.0.0')).certsRotateAt))
    .toBeGreaterThan(Date.now());
});

test('a valid certificate outlasts its Deployment, and one near its end is replaced, for callers too', async () => {
  const { team, pod } = await guarded('ageing');
  const stored = async () => (await team.get('Secret', 'ageing-service-cert')).data;
  const valid = await stored();
  await team.delete('Deployment', 'ageing');
  await expect.poll(() => team.names('Deployment')).toEqual(['ageing']);
  expect(await stored()).toEqual(valid);

  const old = await issue([`ageing-service.${team.name}.svc`], new Date(Date.now() + 60_000));
  const stringData = { 'tls.crt': old.certificate, 'tls.key': old.key, olmCAKey: old.authority };
  await team.patch('Secret', 'ageing-service-cert', { stringData });
  await expect.poll(async () => atob((await stored()).olmCAKey)).not.toBe(old.authority);
  const [{ webhooks }] = await configurations('ageing');
  expect(atob(webhooks[0].clientConfig.caBundle)).toContain(atob((await stored()).olmCAKey));
  await pod.reload();
  await expect.poll(() => healthOf(team, widget('ageing', 'new', { size: 1 }))).toBe('accepted');
});

test('a configuration follows an edit of its definition, and gives way when that is renamed', async () => {
  const { validating } = webhooksFor('edited');
  const team = await cluster.team([bundle('edited', '1.0.0', { webhookdefinitions: [validating] })]);
  await team.install('edited', '1.0.0');
  const webhooks = async () => (await configurations('edited')).flatMap((found) => found.webhooks);
  const edit = (change) =>
    team.patch('ClusterServiceVersion', 'edited.v1.0.0', {
      spec: { webhookdefinitions: [{ ...validating, ...change }] },
    });
  await edit({ timeoutSeconds: 3 });
  await expect.poll(webhooks).toMatchObject([{ name: validating.generateName, timeoutSeconds: 3 }]);
  await edit({ generateName: 'renamed.edited.example.com' });
  await expect.poll(webhooks).toMatchObject([{ name: 'renamed.edited.example.com' }]);
});

test('a deleted certificate is replaced, and the pod that still has the old one stays trusted', async () => {
  const { team, pod } = await guarded('lost');
  await team.delete('Secret', 'lost-service-cert');
  await expect.poll(() => team.get('Secret', 'lost-service-cert')).toBeDefined();
  await team.runs('lost', '1.0.0');
  expect(await healthOf(team, widget('lost', 'old', { size: 1 }))).toBe('accepted');
  await pod.reload();
  await expect.poll(() => healthOf(team, widget('lost', 'new', { size: 1 }))).toBe('accepted');
});

test('an upgrade keeps the certificate, and drops a webhook that the new version lacks', async () => {
  const { team, options } = await guarded('renewed');
  const { data } = await team.get('Secret', 'renewed-service-cert');
  team.publish(
    bundle('renewed', '1.1.0', {
      replaces: '1.0.0',
      webhookdefinitions: options.webhookdefinitions.slice(0, 1),
    }),
  );
  await team.runs('renewed', '1.1.0');

  expect((await team.get('Secret', 'renewed-service-cert')).data).toEqual(data);
  expect(await configurations('renewed')).toHaveLength(1);
  expect(await configurations('renewed', 'MutatingWebhookConfiguration')).toEqual([]);
  expect(await healthOf(team, widget('renewed', 'bad', { size: -1 }))).toMatch('size must not be negative');
});

test('removing an operator leaves no webhook that blocks requests', async () => {
  const { team, pod } = await guarded('gone');
  await team.delete('Subscription', 'gone');
  await team.delete('ClusterServiceVersion', 'gone.v1.0.0');
  pod.stop();
  await expect.poll(() => healthOf(team, widget('gone', 'later', { size: -1 }))).toBe('accepted');
});

test('objects convert between versions, stay readable once the operator is gone, and convert again when it is back', async () => {
  const crds = [
    widgetCrd('convert', { v2: { capacity: { type: 'integer' } }, v1: { size: { type: 'integer' } } }),
  ];
  const options = { crds, modes: ['AllNamespaces'], webhookdefinitions: [webhooksFor('convert').conversion] };
  const team = await cluster.team([bundle('convert', '1.0.0', options)], { group: {} });
  const specIn = (version) =>
    team.get(widget('convert', '', {}, version), 'one').then(({ spec }) => spec, String);
  await team.install('convert', '1.0.0');
  const pod = await serveWebhooks(team, 'convert');
  await team.apply(widget('convert', 'one', { capacity: 7 }, 'v2'));
  expect(await specIn('v1')).toEqual({ size: 7 });

  await team.delete('Subscription', 'convert');
  await team.delete('ClusterServiceVersion', 'convert.v1.0.0');
  pod.stop();
  await expect
    .poll(async () => (await cluster.get('CustomResourceDefinition', crdNameOf('convert'))).spec.conversion)
    .toEqual({ strategy: 'None' });
  expect(await specIn('v1')).toEqual({ size: 7 });
  await expect.poll(() => team.names('Secret')).toEqual([]);

  await team.install('convert', '1.0.0');
  await serveWebhooks(team, 'convert');
  await expect.poll(() => specIn('v2')).toEqual({ capacity: 7 });
});

test('an APIService is registered with its Service and CA, and counts towards health', async () => {
  const api = {
    group: 'metrics.example.com',
    version: 'v1',
    kind: 'Reading',
    name: 'readings',
    deploymentName: 'aggregated',
  };
  const team = await cluster.team([
    bundle('aggregated', '1.0.0', { apiservicedefinitions: { owned: [api] } }),
  ]);
  const apiService = () => cluster.get('APIService', 'v1.metrics.example.com');
  await team.subscribe('aggregated');
  await expect
    .poll(() => team.condition('aggregated', 'Ready'))
    .toMatchObject({
      status: 'False',
      message: expect.stringContaining('APIService v1.metrics.example.com is not available ('),
    });
  expect((await apiService()).spec).toMatchObject({
    service: { name: 'aggregated-service', namespace: team.name, port: 443 },
    caBundle: (await team.get('Secret', 'aggregated-service-cert')).data.olmCAKey,
  });
  expect(await team.can('aggregated', 'create', 'tokenreviews.authentication.k8s.io', null)).toBe(true);

  await team.delete('Subscription', 'aggregated');
  await team.delete('ClusterServiceVersion', 'aggregated.v1.0.0');
  await expect.poll(apiService).toBeUndefined();
  await expect
    .poll(() => cluster.in('kube-system').names('RoleBinding', `olm.owner.namespace=${team.name}`))
    .toEqual([]);
});

test('an APIService is put back, passes to a successor, is refused to others, and goes with its roles', async () => {
  const csvOf = (pkg, version, replaces?) => {
    const api = {
      group: 'gauges.example.com',
      version: 'v1',
      kind: 'Gauge',
      name: 'gauges',
      deploymentName: pkg,
    };
    return bundle(pkg, version, { replaces, crds: [], rules: null, apiservicedefinitions: { owned: [api] } })
      .csv;
  };
  const [team, other] = [await cluster.team(), await cluster.team()];
  const live = async () => (await cluster.get('APIService', 'v1.gauges.example.com'))?.metadata;
  const owner = async () => (await live())?.labels['olm.owner'];
  const roles = async () => (await cluster.names('ClusterRole')).filter((name) => name.startsWith('gauges-'));
  await team.apply(csvOf('gauge', '1.0.0'));
  await expect.poll(owner).toBe('gauge.v1.0.0');
  const { uid } = await live();
  await cluster.delete('APIService', 'v1.gauges.example.com');
  await expect.poll(async () => (await live())?.uid ?? uid).not.toBe(uid);

  await team.apply(csvOf('gauge', '2.0.0', '1.0.0'));
  await expect.poll(owner).toBe('gauge.v2.0.0');
  for (const place of [team, other]) {
    await place.apply(csvOf('usurper', '1.0.0'));
    await expect
      .poll(() => place.csvStatus('usurper.v1.0.0'))
      .toMatchObject({ phase: 'Failed', reason: 'OwnerConflict' });
    await place.delete('ClusterServiceVersion', 'usurper.v1.0.0');
  }
  expect(await owner()).toBe('gauge.v2.0.0');
  expect(await roles()).toHaveLength(3);

  for (const version of ['1.0.0', '2.0.0']) await team.delete('ClusterServiceVersion', `gauge.v${version}`);
  await expect.poll(live).toBeUndefined();
  await expect.poll(roles).toEqual([]);
});
