import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { catalogSources } from '../../src/api/catalog-source.ts';
import { operatorGroups } from '../../src/api/operator-group.ts';
import * as reasons from '../../src/api/reasons.ts';
import { subscriptions } from '../../src/api/subscription.ts';
import { teamPolicies } from '../../src/api/team-policy.ts';
import { Informer } from '../../src/kube/informer.ts';
import { packagePath } from '../../src/package.ts';
import { bundle, widget, widgetCrd, writeBundle } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { argoHealthOf, kstatusOf } from '../support/health-checks.ts';
import { teamPolicy } from '../support/policies.ts';
import { catalogSource, namespace, operatorGroup } from '../support/team.ts';

const cluster = useCluster();
// The tests of one folder depend on how soon one file follows another. The last ones read the whole history.
runConcurrently({ first: ['one folder'], last: ['through all of the above'] });
const MANUAL = { installPlanApproval: 'Manual' };

/** Every state that an object of the users' kinds has been in. */
const history: any[] = [];
const watching = new AbortController();
let argoSettings;

beforeAll(async () => {
  for (const kind of [subscriptions, catalogSources, operatorGroups, teamPolicies]) {
    const informer = new Informer(cluster.client, kind as any, { log: pino({ level: 'silent' }) });
    informer.onChange((current) => current && history.push(current));
    void informer.run(watching.signal);
    await informer.synced;
  }
  await cluster.kubectl(['create', 'configmap', 'argocd-cm']);
  const patch = `--patch-file=${packagePath('deploy/argocd/argocd-cm.yaml')}`;
  await cluster.kubectl(['patch', 'configmap', 'argocd-cm', patch]);
  argoSettings = await cluster.in('default').get('ConfigMap', 'argocd-cm');
});
afterAll(() => watching.abort());

function chain(pkg, ...versions) {
  return versions.map((version, index) => bundle(pkg, version, { replaces: versions[index - 1] }));
}

function healthOf(object) {
  const cause = object.status.conditions?.find(({ type }) => ['Reconciling', 'Stalled'].includes(type));
  return [kstatusOf(object), argoHealthOf(object, argoSettings).status, cause?.reason].join(' ').trim();
}

const expectHealth = (team, name, outcome, kind = 'Subscription') =>
  expect.poll(async () => healthOf(await team.get(kind, name))).toBe(outcome);

/** Changes the spec. The first moment at which Flux would go on must be one at which this version runs. */
async function expectInstalled(team, pkg, spec, version) {
  const { uid, generation } = (await team.subscribe(pkg, spec)).metadata;
  const firstCurrent = () =>
    history.find(
      (seen) =>
        seen.metadata.uid === uid && seen.metadata.generation === generation && kstatusOf(seen) === 'Current',
    );
  await expect.poll(firstCurrent).toBeDefined();
  expect(firstCurrent().status.installedCSV).toBe(`${pkg}.v${version}`);
  expect(healthOf(firstCurrent())).toBe('Current Healthy');
}

describe('one folder', () => {
  function manifestsOf(name) {
    const [app, lib] = [`${name}-app`, `${name}-lib`];
    const dependencies = [{ type: 'olm.package', value: { packageName: lib, version: '<2.0.0' } }];
    for (const release of [bundle(app, '1.0.0', { dependencies }), ...chain(lib, '1.0.0', '2.0.0')])
      writeBundle(join(cluster.catalogRoot, name), release);
    const inside = (object, home = name) => ({
      ...object,
      metadata: { ...object.metadata, namespace: home },
    });
    const subscription = (pkg, spec = {}) =>
      inside({
        apiVersion: subscriptions.apiVersion,
        kind: 'Subscription',
        metadata: { name: pkg },
        spec: { name: pkg, source: name, sourceNamespace: 'olm', ...spec },
      });
    return [
      namespace(name, { team: name }),
      namespace(`${name}-data`, { team: name }),
      teamPolicy(name),
      inside(catalogSource(name, name), 'olm'),
      inside(operatorGroup({ targetNamespaces: [name, `${name}-data`] })),
      subscription(app),
      subscription(lib, { version: '1.0.0' }),
    ];
  }

  const places = [0, 1, 2, 3, 4, 5, 6];
  const shuffles = fc.sample(fc.shuffledSubarray(places, { minLength: 7 }), { seed: 9, numRuns: 4 });

  test.each([places.toReversed(), ...shuffles].map((order) => [order.join('')]))(
    'converges when its files are in the order %s',
    async (order) => {
      const name = `order-${order}`;
      const folder = join(cluster.folder, name);
      mkdirSync(folder);
      const manifests = manifestsOf(name);
      for (const [place, manifest] of manifests.entries())
        writeFileSync(join(folder, `${order.indexOf(String(place))}.json`), JSON.stringify(manifest));

      // Kubernetes itself refuses an object that comes before its namespace. Flux and Argo CD sort those first.
      const apply = () => cluster.kubectl(['apply', '--server-side', '-f', folder]);
      const { stderr } = await apply();
      expect(stderr.replace(/.*namespaces "[^"]+" not found\n/g, '')).toBe('');
      if (stderr) await apply();

      const team = cluster.in(name);
      const live = ({ kind, metadata }) => cluster.in(metadata.namespace).get(kind, metadata.name);
      await expect
        .poll(async () => (await Promise.all(manifests.slice(2).map(live))).map(healthOf))
        .toEqual(Array(5).fill('Current Healthy'));
      expect(await team.names('ClusterServiceVersion')).toEqual([`${name}-app.v1.0.0`, `${name}-lib.v1.0.0`]);
      expect(await team.names('Subscription')).toEqual([`${name}-app`, `${name}-lib`]);
      expect(await team.names('OperatorGroup')).toEqual(['group']);
      // Flux gives up at the first sight of this.
      const ours = history.filter(({ metadata }) => [metadata.name, metadata.namespace].includes(name));
      expect(
        ours.flatMap(({ status }) => status.conditions ?? []).filter(({ type }) => type === 'Stalled'),
      ).toEqual([]);
    },
  );

  test("a dependency's pin counts, though its file follows its dependent's", async () => {
    const team = await cluster.team([bundle('first', '1.0.0', { requires: ['second'] })]);
    await team.offer(...chain('second', '1.0.0', '2.0.0'));
    await team.subscribe('first');
    await team.install('second', '1.0.0', { version: '1.0.0' });
    await team.runs('first', '1.0.0');
  });

  test('a Subscription that comes much later takes the place of the one made for a dependency', async () => {
    const team = await cluster.team([
      bundle('shop', '1.0.0', { requires: ['till'] }),
      bundle('till', '1.0.0'),
    ]);
    await team.install('shop', '1.0.0');
    const { uid } = (await team.get('Deployment', 'till')).metadata;
    await team.install('till', '1.0.0', { version: '1.0.0' });
    expect(await team.names('Subscription')).toEqual(['shop', 'till']);
    expect((await team.get('Deployment', 'till')).metadata).toMatchObject({ uid, generation: 1 });
  });
});

describe('spec.version', () => {
  test('drives a Manual Subscription through several steps, back, and out', async () => {
    const team = await cluster.team(chain('pinned', '1.0.0', '1.1.0', '2.0.0', '3.0.0'));
    await expectInstalled(team, 'pinned', { ...MANUAL, version: '1.0.0' }, '1.0.0');
    await expectInstalled(team, 'pinned', { ...MANUAL, version: '2.0.0' }, '2.0.0');

    // A range names no release, so it approves none.
    await team.subscribe('pinned', { ...MANUAL, version: '^3' });
    await expectHealth(team, 'pinned', 'InProgress Progressing RequiresApproval');
    await team.subscribe('pinned', { ...MANUAL, version: '>=2' });
    await team.pendingPlan('pinned.v3.0.0');
    await expectHealth(team, 'pinned', 'Current Healthy');
    await expectInstalled(team, 'pinned', { ...MANUAL, version: '3.0.0' }, '3.0.0');

    await team.subscribe('pinned', { ...MANUAL, version: '2.0.0' });
    await expectHealth(team, 'pinned', 'Failed Degraded ConstraintsNotSatisfiable');
    await expectInstalled(team, 'pinned', { rollbackTo: '2.0.0', deletionPolicy: 'Uninstall' }, '2.0.0');
    await team.delete('Subscription', 'pinned');
    await expect.poll(() => team.names('Subscription')).toEqual([]);
  });

  test('approves nothing for a Manual operator that is tied to it', async () => {
    const team = await cluster.team([
      bundle('front', '1.0.0', { requires: ['back'] }),
      ...chain('back', '1.0.0', '2.0.0'),
    ]);
    await team.install('back', '1.0.0', { version: '1.0.0' });
    await team.install('front', '1.0.0', { ...MANUAL, version: '1.0.0' });
    // The dependency moves by itself, and no one has asked for that version.
    await team.subscribe('back');
    await team.pendingPlan('back.v2.0.0');
    await team.install('front', '1.0.0', MANUAL);
    await team.subscribe('back', { ...MANUAL, version: '2.0.0' });
    await expectHealth(team, 'back', 'InProgress Progressing RequiresApproval');
    await team.subscribe('front', { ...MANUAL, version: '1.0.0' });
    await team.runs('back', '2.0.0');
  });

  test('fails the wait when its version is blocked or rolled back, though the operator runs', async () => {
    const lossy = {
      replaces: '2.0.0',
      skips: ['risky.v1.0.0'],
      crds: [widgetCrd('risky', { v1: { name: { type: 'string' } } })],
    };
    const team = await cluster.team([...chain('risky', '1.0.0', '2.0.0')]);
    await team.install('risky', '1.0.0', { version: '1.0.0' });
    await team.apply(widget('risky', 'one', { size: 1 }));
    cluster.rollOut('risky:2.0.0', 'failed');
    await team.subscribe('risky', { version: '2.0.0' });
    await expectHealth(team, 'risky', 'Failed Degraded VersionNotReached');
    expect(await team.condition('risky', 'Ready')).toMatchObject({ status: 'True' });

    await team.offer(bundle('risky', '3.0.0', lossy));
    await team.subscribe('risky', { version: '3.0.0' });
    await expectHealth(team, 'risky', 'Failed Degraded CRDUpgradeUnsafe');
    await team.subscribe('risky');
    await expectHealth(team, 'risky', 'Current Healthy');
    expect(argoHealthOf(await team.get('Subscription', 'risky'), argoSettings).message).toMatch(
      /^risky.v1.0.0 is running. risky.v2.0.0 was rolled back/,
    );
    await team.subscribe('risky', { suspend: true });
    await expectHealth(team, 'risky', 'Current Suspended');
  });
});

test('every kind tells a wait from a fault', async () => {
  const team = await cluster.team([], { group: { selector: { matchLabels: { is: 'nowhere' } } } });
  await expectHealth(team, 'group', 'InProgress Progressing NoTargetNamespaces', 'OperatorGroup');
  await team.apply(operatorGroup({ targetNamespaces: [''] }));
  await expectHealth(team, 'group', 'Failed Degraded UnsupportedOperatorGroup', 'OperatorGroup');

  await team.apply({ ...catalogSource('odd', ''), spec: { sourceType: 'configmap', configMap: 'absent' } });
  await expectHealth(team, 'odd', 'InProgress Progressing ConfigMapError', 'CatalogSource');
  await team.apply({ ...catalogSource('odd', ''), spec: { sourceType: 'git' } });
  await expectHealth(team, 'odd', 'Failed Degraded SpecInvalidError', 'CatalogSource');

  await cluster.apply(teamPolicy('odd', { packages: [{ name: 'any', version: 'newest' }] }));
  await expectHealth(cluster, 'odd', 'Failed Degraded Invalid', 'TeamPolicy');
});

test('an image template shows in the status, and leaves spec.image alone', async () => {
  const team = await cluster.team();
  const annotations = { 'olm.catalogImageTemplate': '127.0.0.1:1/catalog:v{kube_major_version}' };
  const spec = { sourceType: 'grpc', image: '127.0.0.1:1/catalog:latest' };
  await team.apply({ ...catalogSource('', ''), metadata: { name: 'templated', annotations }, spec });
  await expect
    .poll(() => team.get('CatalogSource', 'templated'))
    .toMatchObject({
      metadata: { generation: 1 },
      spec,
      status: { connectionState: { address: '127.0.0.1:1/catalog:v1' } },
    });
});

describe('through all of the above', () => {
  const isStewards = ({ metadata }) =>
    metadata.annotations?.['olm.generated-by'] || metadata.name === 'steward-team';

  test('nothing was taken for done before Steward had seen it', () => {
    const unseen = history.filter(({ status }) => !status?.conditions);
    expect(new Set(unseen.map(({ kind }) => kind)).size).toBe(4);
    expect(new Set(unseen.map(healthOf))).toEqual(new Set(['InProgress Progressing']));
  });

  test("Steward wrote to no user's spec", () => {
    const writers = history
      .filter((seen) => !isStewards(seen))
      .flatMap(({ metadata }) => metadata.managedFields)
      .filter(({ fieldsV1 }) => 'f:spec' in fieldsV1);
    expect(new Set(writers.map(({ manager }) => manager))).toEqual(new Set(['admin', 'kubectl']));

    // Removing a field would leave no such trace, but would raise the generation.
    const fromFolders = history.filter(({ metadata }) =>
      metadata.managedFields.some(({ manager }) => manager === 'kubectl'),
    );
    expect(new Set(fromFolders.map(({ metadata }) => metadata.generation))).toEqual(new Set([1]));
  });

  test('every reason came from the closed sets', () => {
    const known = Object.values(reasons).filter(Array.isArray).flat();
    const given = history.flatMap(({ status }) => status.conditions ?? []).map(({ reason }) => reason);
    expect([...new Set(given)].filter((reason) => !known.includes(reason))).toEqual([]);
  });
});
