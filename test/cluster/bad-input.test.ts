// Each mistake is named on the object concerned, and work goes on by itself once it is mended.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bundle, crdNameOf, deployment, writeBundle } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { catalogSource, operatorGroup } from '../support/team.ts';

const cluster = useCluster();

const expectComplaint = (team, pkg, pattern) =>
  expect
    .poll(() => team.condition(pkg, 'Ready'))
    .toMatchObject({ status: 'False', message: expect.stringMatching(pattern) });
const catalogStatus = async (team, name = 'catalog') => (await team.get('CatalogSource', name)).status;

test.each([
  ['package', { name: 'pakage' }, /pakage.*\bpackage\b/s],
  ['channel', { channel: 'stabel' }, /stabel.*set spec.channel to stable/s],
  ['source', { source: 'katalog' }, /katalog.*set spec.source to catalog/s],
  ['start', { startingCSV: 'start.v1.0.1' }, /start\.v1\.0\.1.*start\.v1\.0\.0/s],
  ['range', { version: 'one' }, /"one".*range/s],
])('a misspelt %s', async (pkg, mistake, pattern) => {
  const team = await cluster.team([bundle(pkg, '1.0.0')]);
  await team.subscribe(pkg, mistake);
  await expectComplaint(team, pkg, pattern);
  expect(await team.condition(pkg, 'ResolutionFailed')).toMatchObject({ status: 'True' });

  await team.install(pkg, '1.0.0');
  expect(await team.condition(pkg, 'ResolutionFailed')).toBeUndefined();
});

test('a namespace with no OperatorGroup, and then with two', async () => {
  const team = await cluster.team([bundle('homeless', '1.0.0')], { group: null });
  await team.subscribe('homeless');
  await expectComplaint(team, 'homeless', /has no OperatorGroup.*Create one/);
  await team.apply(operatorGroup({}, 'one'));
  await team.runs('homeless', '1.0.0');

  await team.apply(operatorGroup({}, 'two'));
  await expectComplaint(team, 'homeless', /has 2 OperatorGroups, one and two.*Delete all but one/);
  expect(await team.names('Deployment')).toEqual(['homeless']);
  await team.delete('OperatorGroup', 'two');
  await team.runs('homeless', '1.0.0');
});

test('a dependency that no catalog offers yet', async () => {
  const team = await cluster.team([bundle('needy', '1.0.0', { requires: ['late'] })]);
  await team.subscribe('needy');
  await expectComplaint(team, 'needy', /late\.example\.com/);
  team.publish(bundle('late', '1.0.0'));
  await team.runs('needy', '1.0.0');
});

test('an unreadable file sets its package aside, and no other', async () => {
  const team = await cluster.team([bundle('sound', '1.0.0'), bundle('torn', '1.0.0')]);
  const file = join(team.folder, 'torn/1.0.0/manifests/extra.yaml');
  writeFileSync(file, 'kind: ConfigMap\ndata: {unclosed\n');
  await expect
    .poll(() => catalogStatus(team))
    .toMatchObject({
      message: expect.stringMatching(/torn\/1\.0\.0\/manifests\/extra\.yaml:\d/),
    });
  await team.subscribe('torn');
  await expectComplaint(team, 'torn', /extra\.yaml/);
  await team.install('sound', '1.0.0');

  rmSync(file);
  await team.runs('torn', '1.0.0');
});

test('a catalog folder that is not there yet', async () => {
  const team = await cluster.team();
  await team.apply(catalogSource('catalog', 'to-come'));
  await team.subscribe('awaited');
  await expectComplaint(team, 'awaited', /to-come/);
  expect(await team.condition('awaited', 'CatalogSourcesUnhealthy')).toMatchObject({ status: 'True' });

  mkdirSync(join(cluster.catalogRoot, 'to-come'));
  writeBundle(join(cluster.catalogRoot, 'to-come'), bundle('awaited', '1.0.0'));
  await team.runs('awaited', '1.0.0');
});

test.each(['..', '/etc'])('a catalog path of %s, outside the root', async (path) => {
  const team = await cluster.team();
  await team.apply(catalogSource('catalog', path));
  await expect
    .poll(() => catalogStatus(team))
    .toMatchObject({
      connectionState: { lastObservedState: 'TRANSIENT_FAILURE' },
      message: expect.stringMatching(/outside the catalog root/),
    });
});

const droppedApi = { apiVersion: 'policy/v1beta1', kind: 'PodDisruptionBudget', metadata: { name: 'old' } };

test.each([
  ['dropped', { objects: [droppedApi] }, /policy\/v1beta1, which Kubernetes .* does not serve/],
  [
    'invalid',
    { deployments: [deployment('invalid', { ports: [{ containerPort: 70000 }] })] },
    /refuses Deployment.*containerPort/,
  ],
  ['futuristic', { minKubeVersion: '9.0.0' }, /Kubernetes 9\.0\.0/],
  [
    'native',
    { nativeAPIs: [{ group: 'route.openshift.io', version: 'v1', kind: 'Route' }] },
    /does not serve route\.openshift\.io\/v1 Route/,
  ],
  ['modes', { modes: ['AllNamespaces'] }, /OwnNamespace/],
])(
  'a bundle that cannot work (%s) is refused before anything is written, until a good one comes',
  async (pkg, flaw, pattern) => {
    const team = await cluster.team([bundle(pkg, '1.0.0', flaw)]);
    await team.subscribe(pkg);
    await expectComplaint(team, pkg, pattern);
    expect(await cluster.get('CustomResourceDefinition', crdNameOf(pkg))).toBeUndefined();
    expect(await team.names('ClusterServiceVersion')).toEqual([]);
    expect(await team.names('Role')).toEqual([]);

    team.publish(bundle(pkg, '1.0.1', { replaces: '1.0.0' }));
    await team.runs(pkg, '1.0.1');
  },
);
