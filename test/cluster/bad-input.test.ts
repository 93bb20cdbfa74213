// Each mistake is named on the object concerned, and work goes on by itself once it is fixed.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bundle, crdNameOf, deployment, writeBundle } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { onTestFinished } from '../support/running-test.ts';
import { catalogSource, operatorGroup } from '../support/team.ts';

const cluster = useCluster();
// Every namespace sees a global catalog.
runConcurrently({ first: ['a broken global catalog'] });

const expectComplaint = (team, pkg, pattern) =>
  expect
    .poll(() => team.condition(pkg, 'Ready'))
    .toMatchObject({ status: 'False', message: expect.stringMatching(pattern) });
const catalogStatus = async (team, name = 'catalog') => (await team.get('CatalogSource', name)).status;

test.each([
  ['channel', { channel: 'stabel' }, /stabel.*set spec.channel to stable/s],
  ['source', { source: 'katalog' }, /katalog.*set spec.source to catalog/s],
])('a misspelt %s', async (pkg, mistake, pattern) => {
  const team = await cluster.team([bundle(pkg, '1.0.0')]);
  await team.subscribe(pkg, mistake);
  await expectComplaint(team, pkg, pattern);
  expect(await team.condition(pkg, 'ResolutionFailed')).toMatchObject({ status: 'True' });
  const isUnhealthy = async () => (await team.condition(pkg, 'CatalogSourcesUnhealthy')).status === 'True';
  expect(await isUnhealthy()).toBe('source' in mistake);

  await team.install(pkg, '1.0.0');
  expect(await team.condition(pkg, 'ResolutionFailed')).toBeUndefined();
  expect(await isUnhealthy()).toBe(false);
});

test('a namespace with no OperatorGroup, and then with two', async () => {
  const team = await cluster.team([bundle('homeless', '1.0.0')], { group: null });
  await team.subscribe('homeless');
  await expectComplaint(team, 'homeless', /has no OperatorGroup.*Create one/);
  expect(await team.names('InstallPlan')).toEqual([]);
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
  expect(await team.condition('needy', 'ResolutionFailed')).toMatchObject({
    reason: 'ConstraintsNotSatisfiable',
  });
  team.publish(bundle('late', '1.0.0'));
  await team.runs('needy', '1.0.0');
  expect(await team.condition('needy', 'ResolutionFailed')).toBeUndefined();
});

test("a catalog in another team's namespace", async () => {
  const [owners, team] = [await cluster.team([bundle('theirs', '1.0.0')]), await cluster.team()];
  await team.subscribe('theirs', { sourceNamespace: owners.name });
  await expectComplaint(team, 'theirs', /No catalog .* is visible/);
  expect(await team.names('InstallPlan')).toEqual([]);
});

test('a broken global catalog holds up only what it could change, until the namespace opts out', async () => {
  const broken = catalogSource('broken', 'never');
  await cluster.in('olm').apply({ ...broken, spec: { ...broken.spec, priority: 1 } });
  onTestFinished(() => cluster.in('olm').delete('CatalogSource', 'broken'));
  const spares = await cluster.team([bundle('spare', '1.0.0')]);
  const team = await cluster.team([
    bundle('plain', '1.0.0'),
    bundle('picky', '1.0.0', { requires: ['spare'] }),
  ]);
  await team.apply(catalogSource('spares', spares.name));
  await team.subscribe('picky');
  await team.install('plain', '1.0.0');
  await expect
    .poll(() => team.condition('picky', 'ResolutionFailed'))
    .toMatchObject({ reason: 'ErrorPreventedResolution', message: expect.stringContaining('olm/broken') });

  const annotations = { 'olm.operatorframework.io/exclude-global-namespace-resolution': 'true' };
  await team.patch('OperatorGroup', 'group', { metadata: { annotations } });
  await team.runs('picky', '1.0.0');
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
  // This condition follows the CatalogSource's own status, which is written after the reading.
  await expect
    .poll(() => team.condition('awaited', 'CatalogSourcesUnhealthy'))
    .toMatchObject({ status: 'True' });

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

test.each([
  ['skips', { replaces: '3.0.0', skips: ['skips.v1.0.0'] }],
  ['spans', { replaces: '3.0.0', annotations: { 'olm.skipRange': '<4.0.0' } }],
])('upgrades whose plans fail give way only to a fix that %s the installed version', async (pkg, edges) => {
  const team = await cluster.team([bundle(pkg, '1.0.0')]);
  await team.install(pkg, '1.0.0');
  const flawed = (version, more) => bundle(pkg, version, { objects: [droppedApi], ...more });
  const expectFailure = (version) =>
    expect
      .poll(() => team.condition(pkg, 'InstallPlanFailed'))
      .toMatchObject({
        reason: 'RequirementsNotMet',
        message: expect.stringContaining(`${pkg}.v${version} cannot`),
      });
  team.publish(flawed('2.0.0', { replaces: '1.0.0' }));
  await expectFailure('2.0.0');

  const plans = await team.names('InstallPlan');
  await team.offer(bundle(pkg, '2.1.0', { replaces: '2.0.0' }));
  // Once a new spec has been seen, so has the catalog that came before it.
  await team.install(pkg, '1.0.0', { channel: 'stable' });
  expect(await team.names('InstallPlan')).toEqual(plans);

  team.publish(flawed('3.0.0', { replaces: '2.1.0', annotations: { 'olm.skipRange': '<3.0.0' } }));
  await expectFailure('3.0.0');
  team.publish(bundle(pkg, '4.0.0', edges));
  await team.runs(pkg, '4.0.0');
  expect(await team.condition(pkg, 'InstallPlanFailed')).toBeUndefined();
});
