// Restarts and passing faults, one case at a time. test/chaos combines them at random.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadConnection } from '../../src/kube/config.ts';
import { startFaultProxy } from '../kube/fault-proxy.ts';
import { bundle, crdNameOf, rule, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { scrape } from '../support/prometheus.ts';
import { catalogSource } from '../support/team.ts';
import { webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();

const isWrite = ({ method, path, query }) =>
  method !== 'GET' && !query.has('dryRun') && !/\/(leases|events)\b/.test(path);

/** From here on, the manager's requests pass through a proxy. */
async function proxied() {
  const proxy = await startFaultProxy(await loadConnection({ kubeconfig: cluster.managerKubeconfig }));
  const kubeconfig = proxy.kubeconfig(join(cluster.folder, 'proxied.json'));
  onTestFinished(async () => {
    await cluster.stopManager();
    await proxy.stop();
    await cluster.startManager();
  });
  await cluster.stopManager();
  return { proxy, start: () => cluster.startManager(kubeconfig) };
}

test('a manager that restarts with everything installed writes nothing', async () => {
  const webhookdefinitions = [webhooksFor('quiet').validating];
  const objects = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } }];
  const team = await cluster.team([
    bundle('quiet', '1.0.0', {
      requires: ['calm'],
      clusterRules: [rule('nodes', 'get')],
      webhookdefinitions,
      objects,
    }),
    bundle('calm', '1.0.0'),
  ]);
  await team.install('quiet', '1.0.0', {
    deletionPolicy: 'Uninstall',
    config: { nodeSelector: { pool: 'a' } },
  });
  // The Operator object of a later install is written after all that the earlier one left to do.
  const settle = async (pkg) => {
    const witness = await cluster.team([bundle(pkg, '1.0.0')], { name: pkg });
    await witness.install(pkg, '1.0.0');
    const refs = async () => JSON.stringify((await cluster.get('Operator', `${pkg}.${pkg}`))?.status ?? {});
    await expect.poll(refs).toContain('is running');
  };
  await settle('witness-a');

  const { proxy, start } = await proxied();
  await start();
  await settle('witness-b');
  expect(
    proxy.requests.filter((request) => isWrite(request) && /quiet|calm|team-/.test(request.path)),
  ).toEqual([]);
});

test('metrics are rebuilt after a restart, and follow later edits', async () => {
  const team = await cluster.team([bundle('gauged', '1.0.0')], { name: 'gauged' });
  await team.install('gauged', '1.0.0');
  await cluster.stopManager();
  const { listen } = await (await cluster.startManager()).logged('starting');
  const series = async () => (await scrape(listen)).series;
  const ready = 'catalogsource_ready{namespace="gauged",name="catalog"}';
  await expect.poll(series).toMatchObject({
    'csv_succeeded{namespace="gauged",name="gauged.v1.0.0",version="1.0.0"}': 1,
    [ready]: 1,
  });

  await team.install('gauged', '1.0.0', { channel: 'stable' });
  await expect
    .poll(async () =>
      Object.keys(await series()).filter((name) => name.startsWith('subscription_sync_total{name="gauged"')),
    )
    .toEqual([expect.stringContaining('channel="stable"')]);
  await team.apply(catalogSource('catalog', 'nowhere'));
  await expect.poll(series).toMatchObject({ [ready]: 0 });
});

const at = (method, ending) => (request) => request.method === method && request.path.endsWith(ending);

test('an API server that fails for a moment ends no manager, blocks no upgrade, and is not taken for another writer', async () => {
  const crds = [widgetCrd('shaky', { v1: { size: { type: 'integer', maximum: 9 } } })];
  const team = await cluster.team([bundle('shaky', '1.0.0')]);
  await team.install('shaky', '1.0.0');
  await team.apply(widget('shaky', 'one', { size: 1 }));
  const { proxy, start } = await proxied();
  proxy.inject(at('GET', '/version'), { status: 500 }, 1);
  await start();

  proxy.inject(at('PATCH', '/deployments/shaky'), { status: 500 }, 7);
  await team.delete('Deployment', 'shaky');
  await expect.poll(() => team.names('Deployment')).toEqual(['shaky']);

  proxy.inject(at('GET', '/widgets'), { status: 500 }, 2);
  team.publish(bundle('shaky', '2.0.0', { replaces: '1.0.0', crds }));
  await team.runs('shaky', '2.0.0');
  const logged = cluster.log().map(({ reason }) => reason);
  expect(logged).toContain('OperatorRunning');
  expect(logged.filter((reason) => ['FieldContested', 'InstallPlanFailed'].includes(reason))).toEqual([]);
});

test('a CSV that the manager does not know it has made is removed with its Subscription', async () => {
  const team = await cluster.team([bundle('unseen', '1.0.0')]);
  const { proxy, start } = await proxied();
  await start();
  const isCsvs = ({ path }) => path.endsWith('/clusterserviceversions');
  await expect
    .poll(() => proxy.requests.filter((request) => request.isWatch && isCsvs(request)))
    .toHaveLength(2);
  const { resume } = proxy.stallWatches(isCsvs);
  proxy.inject((request) => isCsvs(request) && isWrite(request), 'lose-reply');
  await team.subscribe('unseen', { deletionPolicy: 'Uninstall' });
  await expect.poll(() => team.names('ClusterServiceVersion')).toHaveLength(1);

  await team.delete('Subscription', 'unseen');
  await expect.poll(() => team.condition('unseen', 'Ready')).toMatchObject({ reason: 'Removing' });
  resume();
  await expect.poll(() => team.names('Subscription')).toEqual([]);
  expect(await team.names('ClusterServiceVersion')).toEqual([]);
});

test('the stored bundle of an earlier version is put back', async () => {
  const team = await cluster.team([bundle('past', '1.0.0'), bundle('past', '2.0.0', { replaces: '1.0.0' })]);
  await team.install('past', '2.0.0', { startingCSV: 'past.v1.0.0' });
  const { origin } = (await cluster.list('OperatorRevision')).find(
    ({ spec }) => spec.csv === 'past.v1.0.0',
  ).spec;
  const stored = async () =>
    (await cluster.in('olm').list('Secret')).find(
      ({ metadata }) => metadata.annotations?.['operator-steward.io/digest'] === origin.digest,
    );
  const { metadata, data } = await stored();
  await cluster.in('olm').delete('Secret', metadata.name);
  await expect.poll(async () => (await stored())?.data).toEqual(data);
});

test('the history of a removed operator goes, though the first attempt to drop it fails', async () => {
  const team = await cluster.team([bundle('gone', '1.0.0'), bundle('gone', '2.0.0', { replaces: '1.0.0' })]);
  const { proxy, start } = await proxied();
  await start();
  await team.install('gone', '2.0.0', { startingCSV: 'gone.v1.0.0' });
  const kept = async () =>
    (await cluster.names('OperatorRevision')).filter((name) => name.includes('.gone.'));
  await team.delete('Subscription', 'gone');
  expect(await kept()).toHaveLength(2);

  proxy.inject(
    ({ method, path }) => method === 'DELETE' && path.includes('.gone.v1.0.0-'),
    { status: 500 },
    3,
  );
  await team.delete('ClusterServiceVersion', 'gone.v2.0.0');
  await expect.poll(kept).toEqual([]);
});

test('teams that purge at the same moment leave no CRD behind for each other', async () => {
  const teams = await Promise.all([1, 2, 3].map(() => cluster.team([bundle('common', '1.0.0')])));
  for (const team of teams) await team.install('common', '1.0.0', { deletionPolicy: 'Purge' });
  await cluster.stopManager();
  for (const team of teams) await team.delete('Subscription', 'common');
  await cluster.startManager();
  await expect.poll(() => cluster.get('CustomResourceDefinition', crdNameOf('common'))).toBeUndefined();
});
