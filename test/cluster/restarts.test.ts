import { writeFileSync } from 'node:fs';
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

/** Each life of the manager lasts this many writes longer than the one before. 1 tries the most places. */
const STRIDE = Number(process.env.STEWARD_TEST_STRIDE ?? 5);

const isWrite = ({ method, path, query }) =>
  method !== 'GET' && !query.has('dryRun') && !/\/(leases|events)\b/.test(path);

/** From here on, the manager's requests pass through a proxy. */
async function proxied() {
  const proxy = await startFaultProxy(await loadConnection({ kubeconfig: cluster.managerKubeconfig }));
  const kubeconfig = join(cluster.folder, 'proxied.json');
  const clusters = [
    { name: 'proxy', cluster: { server: proxy.connection.server, 'insecure-skip-tls-verify': true } },
  ];
  const contexts = [{ name: 'proxy', context: { cluster: 'proxy' } }];
  writeFileSync(kubeconfig, JSON.stringify({ clusters, contexts, 'current-context': 'proxy' }));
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

test(
  'an install, a migration, a rollback and a removal each finish though the manager keeps being killed',
  { timeout: 900_000 },
  async () => {
    const size = { size: { type: 'integer' } };
    const common = { requires: ['needed'], clusterRules: [rule('nodes', 'get')] };
    const second = { ...common, crds: [widgetCrd('hardy', { v2: size })] };
    const team = await cluster.team([
      bundle('hardy', '1.0.0', { ...common, crds: [widgetCrd('hardy', { v2: size, v1: size })] }),
      bundle('needed', '1.0.0'),
    ]);
    const { proxy, start } = await proxied();

    // Its last write reaches the API server, and the manager never learns of that.
    let [writes, lifespan, deaths] = [0, STRIDE, 0];
    let living: Promise<unknown> = start();
    proxy.inject((request) => isWrite(request) && writes >= lifespan, 'reset');
    proxy.inject((request) => isWrite(request) && ++writes === lifespan, 'lose-reply');
    async function eventually(probe, expected) {
      const reviveAndProbe = async () => {
        await living;
        if (writes >= lifespan) {
          await cluster.stopManager('SIGKILL');
          [writes, lifespan, deaths] = [0, lifespan + STRIDE, deaths + 1];
          living = start();
        }
        return probe();
      };
      await expect.poll(reviveAndProbe, { timeout: 60_000 + 200_000 / STRIDE }).toEqual(expected);
      lifespan = writes < lifespan ? writes + STRIDE : lifespan;
    }
    const readiness = async () => (await team.condition('hardy', 'Ready'))?.message;

    await team.subscribe('hardy', { deletionPolicy: 'Uninstall' });
    await eventually(readiness, 'hardy.v1.0.0 is running.');
    await team.apply(widget('hardy', 'one', { size: 1 }));

    team.publish(bundle('hardy', '2.0.0', { ...second, replaces: '1.0.0' }));
    await eventually(readiness, 'hardy.v2.0.0 is running.');

    cluster.rollOut('hardy:3.0.0', 'failed');
    team.publish(bundle('hardy', '3.0.0', { ...second, replaces: '2.0.0' }));
    const outcome = async () => [
      (await team.condition('hardy', 'RolledBack'))?.status,
      await readiness(),
      (await team.container('hardy')).image,
    ];
    await eventually(outcome, ['True', 'hardy.v2.0.0 is running.', 'hardy:2.0.0']);

    await team.delete('Subscription', 'hardy');
    const remains = async () => [
      ...(
        await Promise.all(
          ['Subscription', 'ClusterServiceVersion', 'Deployment', 'Role'].map((kind) => team.names(kind)),
        )
      ).flat(),
      ...(await cluster.names(
        'ClusterRole',
        `olm.owner.kind=ClusterServiceVersion,olm.owner.namespace=${team.name}`,
      )),
      ...(await cluster.names('OperatorRevision')).filter((name) => name.startsWith(`${team.name}.`)),
    ];
    await eventually(remains, []);

    await living;

    expect(deaths).toBeGreaterThan(4);
    expect((await cluster.get('CustomResourceDefinition', crdNameOf('hardy'))).status.storedVersions).toEqual(
      ['v2'],
    );
    expect((await team.get(widget('hardy', '', {}, 'v2'), 'one')).spec).toEqual({ size: 1 });
  },
);
