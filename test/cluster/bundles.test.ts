import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bundle, crdNameOf, deployment, rule, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';

const cluster = useCluster();
// These stop the manager, or count all stored bundles.
runConcurrently({ first: ["a bundle far above etcd's limit", 'the history of revisions'] });

const object = (apiVersion, kind, body = {}) => ({ apiVersion, kind, metadata: { name: 'extra' }, ...body });

test('each built-in kind that a bundle ships is installed whole, and goes with the CSV', async () => {
  const podSelector = { matchLabels: { app: 'shipper' } };
  const objects = [
    object('v1', 'ConfigMap', { data: { on: 'yes' } }),
    object('v1', 'Secret', { data: { key: 'c2VjcmV0' } }),
    object('v1', 'Service', { spec: { ports: [{ port: 8443 }] } }),
    object('v1', 'ServiceAccount'),
    object('policy/v1', 'PodDisruptionBudget', { spec: { minAvailable: 1, selector: podSelector } }),
    object('scheduling.k8s.io/v1', 'PriorityClass', { value: 100 }),
    object('networking.k8s.io/v1', 'NetworkPolicy', {
      spec: { podSelector, ingress: [{ from: [{ podSelector }] }] },
    }),
    object('rbac.authorization.k8s.io/v1', 'ClusterRole', {
      rules: [{ nonResourceURLs: ['/metrics'], verbs: ['get'] }],
    }),
    object('rbac.authorization.k8s.io/v1', 'RoleBinding', {
      roleRef: { kind: 'ClusterRole', name: 'extra' },
      subjects: [{ kind: 'ServiceAccount', name: 'extra' }],
    }),
  ];
  const team = await cluster.team([
    bundle('shipper', '1.0.0', { objects, clusterRules: [rule('nodes', 'get')] }),
  ]);
  const live = () => Promise.all(objects.map((type) => team.get(type, 'extra')));
  await team.install('shipper', '1.0.0');
  expect(await live()).toMatchObject(objects);
  const [{ status }] = await team.list('InstallPlan');
  const stepsFor = (prefix) =>
    status.plan.flatMap(({ resource: { kind, name } }) => (name.startsWith(prefix) ? kind : [])).sort();
  expect(stepsFor('extra')).toEqual(objects.map(({ kind }) => kind).sort());
  expect(stepsFor('shipper').join(' ')).toBe(
    'ClusterRole ClusterRoleBinding ClusterServiceVersion Role RoleBinding ServiceAccount',
  );

  await team.delete('Subscription', 'shipper');
  await team.delete('ClusterServiceVersion', 'shipper.v1.0.0');
  await expect.poll(async () => (await live()).filter(Boolean)).toEqual([]);
});

test('an object whose API is absent is skipped with a warning, and applied when the API appears', async () => {
  const monitor = object('monitoring.coreos.com/v1', 'ServiceMonitor', { spec: { jobLabel: 'app' } });
  const team = await cluster.team([bundle('watched', '1.0.0', { objects: [monitor] })]);
  await team.install('watched', '1.0.0');
  expect(await team.condition('watched', 'Warnings')).toMatchObject({ reason: 'APIAbsent' });

  const names = { kind: 'ServiceMonitor', plural: 'servicemonitors' };
  await cluster.apply({
    ...widgetCrd('', { v1: { jobLabel: { type: 'string' } } }, { group: 'monitoring.coreos.com', names }),
    metadata: { name: 'servicemonitors.monitoring.coreos.com' },
  });
  await expect.poll(() => team.get(monitor, 'extra')).toMatchObject(monitor);
  await expect.poll(() => team.condition('watched', 'Warnings')).toBeUndefined();
});

test("add-ons' kinds are installed where the cluster serves them", async () => {
  const objects = [
    object('monitoring.coreos.com/v1', 'PrometheusRule', { spec: { note: 'alerts' } }),
    object('autoscaling.k8s.io/v1', 'VerticalPodAutoscaler', { spec: { note: 'sizes' } }),
  ];
  for (const { apiVersion, kind } of objects) {
    const [[group], plural] = [apiVersion.split('/'), `${kind.toLowerCase()}s`];
    const annotations = { 'api-approved.kubernetes.io': 'unapproved, for a test' };
    await cluster.apply({
      ...widgetCrd('', { v1: { note: { type: 'string' } } }, { group, names: { kind, plural } }),
      metadata: { name: `${plural}.${group}`, annotations },
    });
  }
  const team = await cluster.team([bundle('tuned', '1.0.0', { objects })]);
  await team.install('tuned', '1.0.0');
  await expect.poll(() => Promise.all(objects.map((type) => team.get(type, 'extra')))).toMatchObject(objects);
});

test("the API server's warning about an object is an Event on the CSV", async () => {
  const item: any = deployment('dated');
  item.spec.template.spec.nodeSelector = { 'beta.kubernetes.io/os': 'linux' };
  const team = await cluster.team([bundle('dated', '1.0.0', { deployments: [item] })]);
  await team.install('dated', '1.0.0');
  await expect
    .poll(async () => (await team.events()).filter(({ reason }) => reason === 'AppliedWithWarnings'))
    .toMatchObject([
      {
        type: 'Warning',
        involvedObject: { name: 'dated.v1.0.0' },
        message: expect.stringMatching(/^Deployment \S*dated: .*beta\.kubernetes\.io\/os.*deprecated/),
      },
    ]);
});

test('an upgrade changes a Service and a ConfigMap in place', async () => {
  const objectsFor = (port) => [
    object('v1', 'Service', { spec: { type: 'ClusterIP', ports: [{ port }] } }),
    object('v1', 'ConfigMap', { data: { port: String(port) } }),
  ];
  const team = await cluster.team([bundle('moving', '1.0.0', { objects: objectsFor(80) })]);
  const live = () => Promise.all([team.get('Service', 'extra'), team.get('ConfigMap', 'extra')]);
  await team.install('moving', '1.0.0');
  const [service, settings] = await live();
  team.publish(bundle('moving', '2.0.0', { replaces: '1.0.0', objects: objectsFor(81) }));
  await team.runs('moving', '2.0.0');
  expect(await live()).toMatchObject([
    {
      metadata: { uid: service.metadata.uid },
      spec: { clusterIP: service.spec.clusterIP, ports: [{ port: 81 }] },
    },
    { metadata: { uid: settings.metadata.uid }, data: { port: '81' } },
  ]);
});

test("a bundle far above etcd's limit installs from a small plan, and is repaired from its stored copy", async () => {
  // Random text does not compress, so the stored copy needs several Secrets too.
  const bulk = () => ({
    v1: { size: { type: 'integer', description: randomBytes(600_000).toString('base64') } },
  });
  const parts = ['large', 'large-b', 'large-c', 'large-d', 'large-e'];
  const crds = parts.map((name) => widgetCrd(name, bulk()));
  const team = await cluster.team([bundle('large', '1.0.0', { crds })]);
  await team.install('large', '1.0.0');
  expect(JSON.stringify(await team.list('InstallPlan')).length).toBeLessThan(10_000);

  await cluster.stopManager();
  rmSync(team.folder, { recursive: true });
  await cluster.delete('CustomResourceDefinition', crdNameOf('large-e'));
  await expect.poll(() => cluster.get('CustomResourceDefinition', crdNameOf('large-e'))).toBeUndefined();
  await cluster.startManager();
  const schemaOf = (crd) => crd?.spec.versions[0].schema;
  await expect
    .poll(async () => schemaOf(await cluster.get('CustomResourceDefinition', crdNameOf('large-e'))))
    .toEqual(schemaOf(crds[4]));
});

test('the history of revisions is bounded, and stored bundles go with their revisions', async () => {
  const versions = ['1.0.0', '2.0.0', '3.0.0', '4.0.0', '5.0.0', '6.0.0'];
  const stored = async () => (await cluster.in('olm').names('Secret')).length;
  const before = await stored();
  const team = await cluster.team(
    versions.map((version, index) => bundle('aged', version, { replaces: versions[index - 1] })),
  );
  const history = async () =>
    (await cluster.list('OperatorRevision'))
      .filter(({ spec }) => spec.namespace === team.name)
      .map(({ spec }) => `${spec.version} ${spec.state}`);
  await team.install('aged', '6.0.0', { startingCSV: 'aged.v1.0.0' });
  expect(await history()).toEqual([
    '3.0.0 Superseded',
    '4.0.0 Superseded',
    '5.0.0 Superseded',
    '6.0.0 Applied',
  ]);
  await expect.poll(stored).toBe(before + 4);

  await team.delete('Subscription', 'aged');
  await team.delete('ClusterServiceVersion', 'aged.v6.0.0');
  await expect.poll(history).toEqual([]);
  await expect.poll(stored).toBe(before);
});
