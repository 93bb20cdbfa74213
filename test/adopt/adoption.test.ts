// Running operators that have no revision, as after a takeover, and whose bundle images are slow to come.
// Each test goes on from where the one before it ended.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bundle, groupOf } from '../support/bundles.ts';
import { blobsOf, bundleFiles, jsonLines } from '../support/catalog-images.ts';
import { useCluster } from '../support/cluster.ts';
import { tools, useRegistry } from '../support/registry.ts';

const cluster = useCluster();
const registry = useRegistry();
/** More than a catalog pulls at once. */
const PACKAGES = Array.from({ length: 8 }, (_, index) => `slow-${index}`);
const apiOf = (pkg) => `Widget.v1.${groupOf(pkg)}`;
const from = { source: 'images', sourceNamespace: 'olm' };

describe.skipIf(!tools)('while bundle images are being pulled', () => {
  let global, team, rolesBefore, answer;

  const groupRoles = async () =>
    (await cluster.list('ClusterRole', 'olm.owner.kind=OperatorGroup,olm.owner.namespace=global')).map(
      ({ aggregationRule }) => aggregationRule?.clusterRoleSelectors ?? [],
    );
  const providedApis = async () =>
    (await global.get('OperatorGroup', 'group')).metadata.annotations?.['olm.providedAPIs'];
  const adopted = async () =>
    (await cluster.list('OperatorRevision'))
      .flatMap(({ spec }) => (spec.state === 'Applied' ? (spec.origin?.package ?? []) : []))
      .sort();

  /** Leaves running operators with no revisions, and a new manager whose pulls get no answer. */
  async function startOver() {
    const gate = await registry.gate({ tls: false });
    const releases = PACKAGES.map((pkg) => bundle(pkg, '1.0.0'));
    const blobs = releases.flatMap((release) => blobsOf([release], ({ pkg }) => `${gate.host}/${pkg}:1`));
    await Promise.all(releases.map((release) => registry.push(`${release.pkg}:1`, [bundleFiles(release)])));
    await registry.push('catalog:1', [{ 'configs/catalog.json': jsonLines(blobs) }]);
    await cluster.in('olm').apply({
      apiVersion: 'operators.coreos.com/v1alpha1',
      kind: 'CatalogSource',
      metadata: { name: 'images' },
      spec: { sourceType: 'grpc', image: `${gate.host}/catalog:1` },
    });
    global = await cluster.team([], { name: 'global', group: {} });
    await Promise.all(PACKAGES.map((pkg) => global.install(pkg, '1.0.0', from)));
    // Its own catalog offers the dependency too, so it could have a second one at once.
    team = await cluster.team([bundle('dependent', '1.0.0', { requires: ['slow-0'] }), releases[0]]);
    await team.install('dependent', '1.0.0');
    await expect.poll(async () => (await groupRoles()).map(({ length }) => length)).toEqual([8, 8, 8]);
    rolesBefore = await groupRoles();

    await cluster.stopManager();
    await cluster.kubectl(['delete', 'operatorrevisions', '--all']);
    await cluster.kubectl(['-n=olm', 'delete', 'secrets', '-l=operator-steward.io/archive']);
    rmSync(join(cluster.folder, 'cache'), { recursive: true });
    const answering = new Promise((resolve) => (answer = () => resolve(false)));
    gate.intercept = ({ url }) => url.includes('/slow-') && answering;
    await cluster.startManager();
  }

  test("the group's roles keep the APIs that they had, and a CSV that claims another adds nothing", async () => {
    await startOver();
    const { csv } = bundle('forged', '1.0.0', { modes: ['OwnNamespace'] });
    await global.apply(csv);
    await global.patch('OperatorGroup', 'group', {
      metadata: { annotations: { 'olm.providedAPIs': [...PACKAGES, 'forged'].map(apiOf).join() } },
    });
    await expect.poll(() => global.csvStatus('forged.v1.0.0')).toMatchObject({ phase: 'Failed' });
    await expect.poll(providedApis).toBe(PACKAGES.map(apiOf).join());
    expect(await groupRoles()).toEqual(rolesBefore);
  });

  test('a dependent in another namespace does not install a second provider', async () => {
    await expect.poll(adopted).toEqual(['dependent']);
    // The new generation shows when the namespace has been resolved again.
    await team.install('dependent', '1.0.0', { channel: 'stable' });
    expect((await team.list('InstallPlan')).flatMap(({ spec }) => spec.clusterServiceVersionNames)).toEqual([
      'dependent.v1.0.0',
    ]);
  });

  test('every operator is adopted once its image has come, with no other event', async () => {
    // A new Subscription says so when a pull has outlasted the time for which a reconcile waits.
    const late = await cluster.team([], { name: 'late' });
    await late.subscribe('slow-7', from);
    await expect.poll(() => late.condition('slow-7', 'BundleUnpacking')).toBeDefined();
    await late.delete('Subscription', 'slow-7');
    expect(await adopted()).toEqual(['dependent']);

    answer();
    await expect.poll(adopted).toEqual(['dependent', ...PACKAGES]);
    expect(await groupRoles()).toEqual(rolesBefore);
  });
});
