import { expect, test } from 'vitest';
import { bundle, crdNameOf, rule, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { commandLine } from '../support/command-line.ts';
import { operatorGroup } from '../support/team.ts';

const cluster = useCluster();

const owner = {
  'olm.owner': 'gone.v1.0.0',
  'olm.owner.namespace': 'default',
  'olm.owner.kind': 'ClusterServiceVersion',
};
const webhooks = (name, labels?) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name, labels },
  webhooks: [
    {
      name: 'a.example.com',
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      clientConfig: { service: { namespace: 'default', name: 'gone' } },
    },
  ],
});

test('a healthy cluster has no findings', async () => {
  const team = await cluster.team([
    bundle('base', '1.0.0'),
    bundle('busy', '1.0.0', { requires: ['base'], clusterRules: [rule('nodes', 'get')] }),
  ]);
  await team.install('busy', '1.0.0');
  await team.apply(widget('busy', 'work'));
  expect(await commandLine(cluster)('doctor --idle-after 0')).toEqual({
    code: 0,
    stdout: '',
    stderr: 'Nothing was found.\n',
  });
});

test('each kind of finding appears, with nothing changed, and the fixes work', async () => {
  const steward = commandLine(cluster);
  const size = { size: { type: 'integer' } };
  // The API server warns of this one as it does of a built-in version that is going.
  const fading = widgetCrd('fading', { v1beta1: size }, { group: 'fading.k8s.io' });
  Object.assign(fading.metadata, {
    name: 'widgets.fading.k8s.io',
    annotations: { 'api-approved.kubernetes.io': 'unapproved' },
  });
  Object.assign(fading.spec.versions[0], {
    deprecated: true,
    deprecationWarning: 'is deprecated in v1.1+, unavailable in v1.99+',
  });
  await cluster.apply(fading);
  const team = await cluster.team(
    [
      bundle('left', '1.0.0'),
      bundle('moved', '1.0.0'),
      bundle('moved', '2.0.0', { replaces: '1.0.0', crds: [widgetCrd('moved', { v1: size, v2: size })] }),
      bundle('dated', '1.0.0', {
        crds: [],
        annotations: { 'operatorhub.io/ui-metadata-max-k8s-version': '1.26' },
      }),
      bundle('beta', '1.0.0', {
        crds: [],
        nativeAPIs: [{ group: 'fading.k8s.io', version: 'v1beta1', kind: 'Widget' }],
      }),
      bundle('twin', '1.0.0'),
    ],
    { name: 'ward' },
  );
  const other = await cluster.team([bundle('twin', '1.0.0')], { name: 'annex' });
  await Promise.all([
    ...['left', 'dated', 'beta', 'twin'].map((pkg) => team.install(pkg, '1.0.0')),
    team.install('moved', '2.0.0', { startingCSV: 'moved.v1.0.0' }),
    other.install('twin', '1.0.0'),
  ]);
  await team.apply(widget('left', 'data'), widget('moved', 'data'), widget('twin', 'data'));
  expect(await steward('uninstall left -n ward --yes')).toMatchObject({ code: 0 });
  await cluster.stopManager();
  await other.patch('ClusterServiceVersion', 'twin.v1.0.0', {
    metadata: { annotations: { 'olm.targetNamespaces': 'annex,ward' } },
  });
  await cluster.in('default').apply(operatorGroup({}, 'one'), operatorGroup({}, 'two'));
  const role = {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: "it's $(gone)", labels: owner },
  };
  await cluster.apply(role, webhooks('marked', owner), webhooks('unmarked'));
  const versions = async () => {
    const kinds = [
      'Subscription',
      'ClusterServiceVersion',
      'CustomResourceDefinition',
      'ValidatingWebhookConfiguration',
    ];
    return (await Promise.all(kinds.map((kind) => cluster.list(kind))))
      .flat()
      .map(({ metadata }) => metadata.resourceVersion);
  };
  const before = await versions();

  const report = await steward('doctor --kube-version 1.99 -o json');
  const { findings } = JSON.parse(report.stdout);
  expect(report.code).toBe(1);
  expect(findings.map(({ check, subject }) => `${check}: ${subject}`)).toEqual([
    'KubernetesUpgrade: Operator ward/beta',
    'KubernetesUpgrade: Operator ward/dated',
    'Leftover: Leftovers of default/gone.v1.0.0',
    'Leftover: ValidatingWebhookConfiguration unmarked',
    `OrphanedCRD: CRD ${crdNameOf('left')}`,
    'Overlap: Namespace default',
    expect.stringMatching(/^Overlap: Operator (ward|annex)\/twin$/),
    `StoredVersions: CRD ${crdNameOf('moved')}`,
  ]);
  await cluster.in('ward').delete(widget('twin', ''), 'data');
  const idle = await steward.json('doctor -n ward --idle-after 0');
  expect(idle.findings.map(({ check, subject }) => `${check}: ${subject}`)).toEqual([
    'KubernetesUpgrade: Operator ward/dated',
    expect.stringMatching(/^Overlap/),
    'Idle: Operator ward/twin',
  ]);
  expect(await versions()).toEqual(before);

  const fixable = findings.filter(({ check }) =>
    ['Leftover', 'OrphanedCRD', 'StoredVersions'].includes(check),
  );
  const commands = fixable.map(({ fix }) => fix.slice(fix.indexOf('kubectl'))).join('\n');
  const kubectl = `kubectl() { '${cluster.kubectlProgram}' --cache-dir '${cluster.folder}/kubectl-cache' "$@"; }`;
  expect(await steward.shell(`set -e; ${kubectl}\n${commands}`)).toMatchObject({ code: 0 });
  expect([...new Set((await steward.json('doctor')).findings.map(({ check }) => check))]).toEqual([
    'KubernetesUpgrade',
    'Overlap',
  ]);
});
