import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../src/package.ts';
import { bundle, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { teamPolicy } from '../support/policies.ts';
import { hasPromtool, promtool, scrape } from '../support/prometheus.ts';
import { serve } from '../support/registry.ts';
import { catalogSource } from '../support/team.ts';
import { webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
const metrics = () => scrape(cluster.log().find(({ msg }) => msg === 'starting').listen);
const expectSeries = (wanted) => expect.poll(async () => (await metrics()).series).toMatchObject(wanted);
const read = (path) => readFileSync(packagePath(path), 'utf8');

describe('metrics', () => {
  const of = (name, more = '') => `{namespace="shop",name="${name}"${more && `,${more}`}}`;
  const next = (pkg, options = {}) => bundle(pkg, '2.0.0', { replaces: '1.0.0', ...options });
  let shop;

  test("have OLM's names and labels, and count what happened before the first scrape", async () => {
    const served = { webhookdefinitions: [webhooksFor('served').validating] };
    shop = await cluster.team([bundle('up', '1.0.0'), next('up'), bundle('served', '1.0.0', served)], {
      name: 'shop',
    });
    await shop.install('up', '2.0.0', {
      channel: 'stable',
      startingCSV: 'up.v1.0.0',
      installPlanApproval: 'Automatic',
    });
    cluster.rollOut('served:1.0.0', 'failed');
    await shop.subscribe('served');
    await shop.subscribe('absent');
    await expectSeries({
      csv_count: 2,
      install_plan_count: 3,
      subscription_count: 3,
      catalog_source_count: 1,
      csv_upgrade_count: 1,
      [`csv_succeeded${of('up.v2.0.0', 'version="2.0.0"')}`]: 1,
      [`csv_succeeded${of('served.v1.0.0', 'version="1.0.0"')}`]: 0,
      [`csv_abnormal${of('served.v1.0.0', 'version="1.0.0",phase="Failed",reason="InstallCheckFailed"')}`]: 1,
      [`catalogsource_ready${of('catalog')}`]: 1,
      [`catalog_source_snapshots_total${of('catalog')}`]: 1,
      'subscription_sync_total{name="up",installed="up.v2.0.0",channel="stable",package="up",approval="Automatic"}':
        expect.toSatisfy((count) => count > 0),
      'olm_resolution_duration_seconds{quantile="0.95",outcome="succeeded"}': expect.toSatisfy(
        (time) => time > 0,
      ),
      'olm_resolution_duration_seconds_count{outcome="failed"}': expect.toSatisfy((count) => count > 0),
    });
    expect((await metrics()).text).not.toMatch(/up\.v1\.0\.0|InstallWaiting/);
  });

  test('tell of blocked upgrades, rollbacks, approvals, certificates and warnings', async () => {
    // The API server warns of a label that Kubernetes has given up.
    const patches = [
      {
        target: { kind: 'Deployment' },
        patch: 'spec: {template: {spec: {nodeSelector: {beta.kubernetes.io/os: linux}}}}',
      },
    ];
    await shop.offer(...['held', 'back', 'asked'].map((pkg) => bundle(pkg, '1.0.0')));
    await Promise.all([
      shop.install('held', '1.0.0', { patches }),
      shop.install('back', '1.0.0'),
      shop.install('asked', '1.0.0'),
    ]);
    await shop.install('asked', '1.0.0', { installPlanApproval: 'Manual' });
    await shop.apply(widget('held', 'one', { size: 1 }), teamPolicy('none'));
    cluster.rollOut('back:2.0.0', 'failed');
    shop.publish(
      next('held', { crds: [widgetCrd('held', { v1: { name: { type: 'string' } } })] }),
      next('back'),
      next('asked'),
    );

    const { certsRotateAt } = await shop.csvStatus('served.v1.0.0');
    await expectSeries({
      steward_leader: 1,
      [`steward_upgrade_blocked${of('held', 'package="held",reason="CRDUpgradeUnsafe"')}`]: 1,
      [`steward_upgrade_available${of('asked', 'package="asked",reason="AwaitingApproval"')}`]: 1,
      [`steward_rolled_back${of('back', 'package="back",reason="Unhealthy"')}`]: 1,
      'steward_rollbacks_total{cause="Unhealthy"}': 1,
      'steward_rollbacks_total{cause="Requested"}': 0,
      [`steward_subscription_ready${of('absent', 'package="absent",reason="ConstraintsNotSatisfiable"')}`]: 0,
      [`steward_certificate_renewal_timestamp_seconds${of('served.v1.0.0')}`]:
        Date.parse(certsRotateAt) / 1000,
      [`steward_catalog_packages${of('catalog')}`]: 6,
      'steward_policy_violated{name="none"}': 0,
      installplan_warnings_total: expect.toSatisfy((count) => count > 0),
      'steward_api_requests_total{method="WATCH",code="200"}': expect.toSatisfy((count) => count > 10),
    });
  });

  test('are all that the alerts, the dashboard and the manual name', async () => {
    const { text, series } = await metrics();
    const served = Object.keys(series).map((name) => name.replace(/{.*/, ''));
    const queries = [
      ...read('deploy/monitoring/alerts.yaml').match(/(?<=expr: ).*/g)!,
      ...JSON.parse(read('deploy/monitoring/dashboard.json')).panels.map(({ targets }) => targets[0].expr),
    ];
    // Of the words in a query, only metrics and functions have an underscore.
    const named = queries.flatMap((query) => query.match(/\b[a-z]+_\w+\b(?!\()/g));
    expect(named.filter((name) => !served.includes(name))).toEqual([]);

    const [, table] = /## Metrics(.*?)\n## /s.exec(read('docs/operating.md'))!;
    const listed = table
      .match(/(?<=^\| )`[^|]*/gm)!
      .join()
      .match(/\w+/g)!;
    expect(listed.sort()).toEqual(text.match(/(?<=^# TYPE )\w+/gm)!.sort());
  });

  test('keep text as text, and short', async () => {
    await shop.subscribe('odd', { name: `a"\n\\${'b'.repeat(5000)}` });
    await expect.poll(async () => (await metrics()).text).toMatch(/name="odd",package="a\\"\\n\\\\b{248}…"/);
  });

  test.skipIf(!hasPromtool)("pass promtool, but for the suffixes of OLM's names", async () => {
    const { output } = promtool(['check', 'metrics'], (await metrics()).text);
    expect(new Set(output.match(/^\S+/gm))).toEqual(
      new Set([
        'catalog_source_count',
        'csv_count',
        'csv_upgrade_count',
        'install_plan_count',
        'subscription_count',
      ]),
    );
  });

  test('leave no series behind for what is deleted', async () => {
    await cluster.kubectl(['delete', '-n=shop', 'subscriptions,catalogsources,csv', '--all', '--wait=false']);
    await expectSeries({ csv_count: 0, subscription_count: 0, catalog_source_count: 0 });
    expect((await metrics()).text).not.toMatch(/name="(?!none)/);
  });
});

describe('secrets', () => {
  const SECRET = 'hunter2hunter2';
  const secret = (name, fields) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, ...fields });

  /** The lines of the debug log, the Events, the statuses and the metrics that hold one of these. */
  async function leaksOf(...values) {
    const kinds = ['Subscription', 'InstallPlan', 'ClusterServiceVersion', 'CatalogSource', 'Operator'];
    const objects = (await Promise.all(kinds.map((kind) => cluster.list(kind)))).flat();
    const told = [...cluster.log(), ...(await cluster.list('Event')), ...objects.map(({ status }) => status)];
    const lines = [
      ...told.map((entry) => JSON.stringify(entry ?? '')),
      ...(await metrics()).text.split('\n'),
    ];
    const forms = values.flatMap((value) => [value, btoa(value).slice(0, -4)]);
    return lines.filter((line) => forms.some((form) => line.includes(form)));
  }

  test('of an operator stay out of sight, when it installs and when it is refused', async () => {
    const env = [{ name: 'PASSWORD', value: SECRET }];
    const patched = (patch) => ({ config: { env }, patches: [{ target: { kind: 'Deployment' }, patch }] });
    const shipping = (fields) => ({ objects: [secret('shipped', fields)] });
    const cases = {
      fine: [
        {
          ...shipping({ stringData: { key: SECRET } }),
          webhookdefinitions: [webhooksFor('fine').validating],
        },
        { config: { env } },
      ],
      'not-base64': [shipping({ data: { key: `${SECRET}!` } })],
      'not-text': [shipping({ stringData: { key: { password: SECRET } } })],
      'not-json': [
        shipping({ type: 'kubernetes.io/dockerconfigjson', stringData: { '.dockerconfigjson': SECRET } }),
      ],
      'two-values': [
        {},
        { config: { env: [{ ...env[0], valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }] } },
      ],
      'bad-quantity': [{}, { config: { env, resources: { limits: { cpu: 'much' } } } }],
      'bad-yaml': [{}, patched(`spec: { password: ${SECRET} ]`)],
      'bad-test': [{}, patched('[{op: test, path: /spec/template/spec/containers/0/env, value: []}]')],
      'bad-shape': [
        {},
        patched(`[{op: add, path: /spec/template/spec/containers/0/env, value: {PASSWORD: ${SECRET}}}]`),
      ],
    };
    const teams = await Promise.all(
      Object.entries<any>(cases).map(async ([pkg, [options, spec]]) => {
        const team = await cluster.team([bundle(pkg, '1.0.0', options)]);
        await team.subscribe(pkg, spec);
        await expect
          .poll(
            async () =>
              (await team.condition(pkg, 'Stalled')) ?? (await team.condition(pkg, 'Ready'))?.reason,
          )
          .toSatisfy((found) => found === 'OperatorRunning' || typeof found === 'object');
        return team;
      }),
    );

    const { data } = await teams[0].get('Secret', 'fine-service-cert');
    const { token } = JSON.parse(readFileSync(cluster.managerKubeconfig, 'utf8')).users[0].user;
    expect(await leaksOf(SECRET, token, data['tls.key'], atob(data['tls.key']).split('\n')[2])).toEqual([]);
  });

  test('for a registry or a proxy stay out of sight, when they are refused or malformed', async () => {
    const presented: string[] = [];
    const refusing = await serve(
      ({ headers }, response) => {
        presented.push(headers.authorization);
        response.writeHead(401, { 'www-authenticate': 'Basic realm="test"' }).end();
      },
      { tls: false },
    );
    onTestFinished(() => refusing.stop());
    const { host } = refusing;
    refusing.server.on('connect', ({ headers }, socket) => {
      presented.push(headers['proxy-authorization']);
      socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    });
    vi.stubEnv('HTTPS_PROXY', `http://proxied:${SECRET}@${host}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    await cluster.stopManager();
    await cluster.startManager(undefined, [`--plain-http=${host}`]);

    const team = await cluster.team();
    const login = (text) => ({ stringData: { '.dockerconfigjson': text } });
    await team.apply(
      secret('wrong', login(JSON.stringify({ auths: { [host]: { username: 'me', password: SECRET } } }))),
      secret('broken', login(`{"auths": ${SECRET}`)),
    );
    const specs = [
      { image: `${host}/catalog`, secrets: ['wrong'] },
      { image: `${host}/catalog`, secrets: ['broken'] },
      { image: `me:${SECRET}@${host}/catalog` },
      { image: `https://me:${SECRET}@${host}/catalog` },
      { image: 'registry.test/catalog' },
      { address: `me:${SECRET}@${host}` },
    ];
    for (const [index, spec] of specs.entries())
      await team.apply({ ...catalogSource(`catalog-${index}`, ''), spec: { sourceType: 'grpc', ...spec } });
    await team.subscribe('any', { source: 'catalog-2' });
    await expect
      .poll(async () =>
        (await team.list('CatalogSource')).map(({ status }) => status.connectionState?.lastObservedState),
      )
      .toEqual(specs.map(() => 'TRANSIENT_FAILURE'));
    await expect.poll(() => team.condition('any', 'ResolutionFailed')).toBeDefined();

    const logins = [`me:${SECRET}`, `proxied:${SECRET}`];
    expect(presented).toEqual(expect.arrayContaining(logins.map((text) => `Basic ${btoa(text)}`)));
    expect(await leaksOf(SECRET, ...logins)).toEqual([]);
  });
});
