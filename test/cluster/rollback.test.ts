import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { bundle, crdNameOf, deployment, rule, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { operatorGroup } from '../support/team.ts';
import { serveWebhooks, webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
// The first stops the manager, and the second sets a deadline to the second.
runConcurrently({ first: ['gives way to the last good one', 'a version that comes back and fails too'] });

const FORWARD = { upgradeStrategy: 'TechPreviewUnsafeFailForward' };
const size = { size: { type: 'integer' } };
const next = (pkg, options = {}) => bundle(pkg, '2.0.0', { replaces: '1.0.0', ...options });
const specOf = async (team, pkg, name, version = 'v1') =>
  (await team.get(widget(pkg, name, {}, version), name)).spec;
const liveCrd = (pkg) => cluster.get('CustomResourceDefinition', crdNameOf(pkg));
const plansFor = async (team, csvName) =>
  (await team.events()).filter(
    ({ reason, message }) => reason === 'InstallPlanCreated' && message.includes(csvName),
  ).length;

async function running(pkg, { spec = {}, group = undefined as any, ...options } = {}) {
  const team = await cluster.team([bundle(pkg, '1.0.0', options)], { group });
  await team.install(pkg, '1.0.0', spec);
  await team.apply(widget(pkg, 'one', { size: 1 }));
  return team;
}

/** Publishes version 2.0.0, and waits until its pods are expected. */
async function tryOut(team, pkg, options = {}) {
  cluster.rollOut(`${pkg}:2.0.0`, 'pending');
  team.publish(next(pkg, options));
  await expect.poll(() => team.csvStatus(`${pkg}.v2.0.0`)).toMatchObject({ phase: 'Installing' });
}

async function expectBack(team, pkg, reason = 'Unhealthy') {
  await expect.poll(() => team.condition(pkg, 'RolledBack')).toMatchObject({ status: 'True', reason });
  await team.runs(pkg, '1.0.0');
  expect(await team.names('ClusterServiceVersion')).not.toContain(`${pkg}.v2.0.0`);
  expect((await team.container(pkg)).image).toBe(`${pkg}:1.0.0`);
  expect(await specOf(team, pkg, 'one')).toEqual({ size: 1 });
}

describe('a version that does not become healthy', () => {
  test('gives way to the last good one, is not tried again, and a fix that only replaces it goes ahead', async () => {
    const team = await running('bad');
    await tryOut(team, 'bad', {
      rules: [rule('secrets', 'get')],
      deployments: [deployment('bad', { image: 'bad:2.0.0' }), deployment('extra')],
    });
    expect(await team.can('bad', 'get', 'secrets')).toBe(true);
    cluster.rollOut('bad:2.0.0', 'failed');
    await expectBack(team, 'bad');
    expect((await team.condition('bad', 'RolledBack')).message).toMatch(
      /^bad\.v2\.0\.0 was rolled back to bad\.v1\.0\.0\. Deployment bad did not/,
    );
    expect(await team.names('Deployment')).toEqual(['bad']);
    await expect.poll(() => team.can('bad', 'get', 'secrets')).toBe(false);
    expect(await team.can('bad', 'get', 'configmaps')).toBe(true);

    await cluster.stopManager();
    await team.delete('ClusterServiceVersion', 'bad.v1.0.0');
    await cluster.startManager();
    await expect.poll(() => team.csvStatus('bad.v1.0.0')).toMatchObject({ phase: 'Succeeded' });
    team.publish(bundle('bad', '2.0.1', { replaces: '2.0.0' }));
    await team.runs('bad', '2.0.1');
    expect(await plansFor(team, 'bad.v2.0.0')).toBe(1);
    expect(await team.condition('bad', 'RolledBack')).toBeUndefined();
  });

  test('is rolled back at spec.healthDeadline, and tried again by the command that the condition gives', async () => {
    const team = await running('slow');
    await tryOut(team, 'slow');
    await team.subscribe('slow', { healthDeadline: '1s' });
    await expectBack(team, 'slow');

    cluster.rollOut('slow:2.0.0', 'available');
    await team.install('slow', '1.0.0');
    const [, command] = /kubectl (.*)$/.exec((await team.condition('slow', 'RolledBack')).message)!;
    await cluster.kubectl(command.split(' '));
    await team.runs('slow', '2.0.0');
  });

  test('is tried again when it is published again with other content', async () => {
    const team = await running('redone');
    cluster.rollOut('redone:2.0.0', 'failed');
    team.publish(next('redone'));
    await expectBack(team, 'redone');
    team.publish(next('redone', { image: 'redone:fixed' }));
    await team.runs('redone', '2.0.0');
  });

  test('takes the operators that moved with it back too, and they move again with its fix', async () => {
    const needs = (version) => [{ type: 'olm.package', value: { packageName: 'lib', version } }];
    const team = await cluster.team([
      bundle('app', '1.0.0', { dependencies: needs('>=1.0.0') }),
      bundle('lib', '1.0.0'),
    ]);
    const manual = { installPlanApproval: 'Manual' };
    await team.install('lib', '1.0.0');
    await team.install('app', '1.0.0');
    await team.apply(widget('app', 'one', { size: 1 }), widget('lib', 'one', { size: 1 }));
    await team.install('app', '1.0.0', manual);

    cluster.rollOut('app:2.0.0', 'pending');
    await team.offer(next('lib'), next('app', { dependencies: needs('>=2.0.0') }));
    await team.subscribe('app');
    await team.runs('lib', '2.0.0');
    cluster.rollOut('app:2.0.0', 'failed');
    await expectBack(team, 'app');
    await expectBack(team, 'lib', 'MovedTogether');

    // A new config gives both one more try.
    await team.subscribe('app', { config: { env: [{ name: 'HEAP', value: '2g' }] } });
    const hashOfLast = async () =>
      (await cluster.list('OperatorRevision')).find(({ spec }) => spec.csv === 'app.v2.0.0').spec.rollback
        ?.overrides;
    await expect.poll(hashOfLast).toMatch(/./);
    await expectBack(team, 'app');
    await expectBack(team, 'lib', 'MovedTogether');

    team.publish(bundle('app', '2.0.1', { replaces: '2.0.0', dependencies: needs('>=2.0.0') }));
    await team.runs('app', '2.0.1');
    await team.runs('lib', '2.0.0');
    // Each attempt is a revision, so this shows that there were just two.
    const revisions = await cluster.list('OperatorRevision');
    expect(revisions.find(({ spec }) => spec.csv === 'app.v2.0.0').spec.sequence).toBe(3);
  });

  test('has as long as the startup probe that a patch gives it, though its Deployment gives up', async () => {
    const team = await running('patient');
    const containers = [
      { name: 'manager', startupProbe: { tcpSocket: { port: 8081 }, failureThreshold: 90 } },
    ];
    const patch = JSON.stringify({ spec: { template: { spec: { containers } } } });
    await team.install('patient', '1.0.0', { patches: [{ target: { kind: 'Deployment' }, patch }] });
    cluster.rollOut('patient:2.0.0', 'failed');
    team.publish(next('patient'));
    await expect
      .poll(() => team.csvStatus('patient.v2.0.0'))
      .toMatchObject({
        phase: 'Installing',
        message: expect.stringContaining('Its probes allow it longer'),
        startupBudget: { releaseSeconds: 1020 },
      });
    cluster.rollOut('patient:2.0.0', 'available');
    await team.runs('patient', '2.0.0');
  });

  test.each([
    ['never', { rollback: 'Never' }, {}, { replaces: '2.0.0' }],
    ['forward', {}, FORWARD, { replaces: '1.0.0', skips: ['forward.v2.0.0'] }],
  ])('stays (%s) until a fix replaces it', async (pkg, spec, strategy, edges) => {
    const team = await running(pkg, { spec });
    const group = { targetNamespaces: [team.name] };
    await team.apply(operatorGroup({ ...group, ...strategy }));
    cluster.rollOut(`${pkg}:2.0.0`, 'failed');
    team.publish(next(pkg));
    await expect.poll(() => team.condition(pkg, 'Ready')).toMatchObject({ reason: 'InstallCheckFailed' });

    team.publish(bundle(pkg, '3.0.0', edges));
    await team.runs(pkg, '3.0.0');
    expect((await team.get('ClusterServiceVersion', `${pkg}.v3.0.0`)).spec.replaces).toBe(`${pkg}.v2.0.0`);
    expect(await team.names('ClusterServiceVersion')).toEqual([`${pkg}.v3.0.0`]);
  });
});

describe('with more than one thing wrong', () => {
  test('a fix follows two versions that never ran', async () => {
    for (const version of ['1.0.0', '2.0.0']) cluster.rollOut(`unlucky:${version}`, 'failed');
    const team = await cluster.team([
      bundle('unlucky', '1.0.0'),
      next('unlucky'),
      bundle('unlucky', '3.0.0', { replaces: '2.0.0' }),
    ]);
    await team.install('unlucky', '3.0.0', { startingCSV: 'unlucky.v1.0.0' });
  });

  test('a version that comes back and fails too gives way to the one before it', async () => {
    const team = await running('deep');
    team.publish(next('deep'));
    await team.runs('deep', '2.0.0');
    team.publish(bundle('deep', '3.0.0', { replaces: '2.0.0' }));
    await team.runs('deep', '3.0.0');

    // Its health deadline passes now, with the failure before it.
    const { creationTimestamp } = (await team.get('ClusterServiceVersion', 'deep.v3.0.0')).metadata;
    cluster.rollOut('deep:2.0.0', 'failed');
    cluster.rollOut('deep:3.0.0', 'pending');
    await expect.poll(() => team.csvStatus('deep.v3.0.0')).toMatchObject({ reason: 'ComponentUnhealthy' });
    await team.subscribe('deep', {
      healthDeadline: `${Math.ceil((Date.now() - Date.parse(creationTimestamp)) / 1000)}s`,
    });
    await team.runs('deep', '1.0.0');
    await expectBack(team, 'deep');
  });

  test('an operator goes back alone when the one that moved with it cannot', async () => {
    const needsLib = (version) => ({
      dependencies: [{ type: 'olm.package', value: { packageName: 'root', version } }],
    });
    const team = await cluster.team([
      bundle('leaf', '1.0.0', needsLib('>=1.0.0')),
      bundle('root', '1.0.0'),
      bundle('late', '1.0.0', needsLib('>=2.0.0')),
    ]);
    await team.install('root', '1.0.0');
    await team.install('leaf', '1.0.0');
    await team.apply(widget('leaf', 'one', { size: 1 }));
    await team.install('leaf', '1.0.0', { installPlanApproval: 'Manual' });
    cluster.rollOut('leaf:2.0.0', 'pending');
    await team.offer(next('root'), next('leaf', needsLib('>=2.0.0')));
    await team.subscribe('leaf');
    await team.runs('root', '2.0.0');
    await team.install('late', '1.0.0');

    cluster.rollOut('leaf:2.0.0', 'failed');
    await expectBack(team, 'leaf');
    await team.runs('root', '2.0.0');
  });
});

describe('the CRD', () => {
  test('keeps a field that the bad version added, and the data in it', async () => {
    const team = await running('grown');
    await tryOut(team, 'grown', {
      crds: [widgetCrd('grown', { v1: { ...size, colour: { type: 'string' } } })],
    });
    await team.apply(widget('grown', 'red', { colour: 'red' }));
    cluster.rollOut('grown:2.0.0', 'failed');
    await expectBack(team, 'grown');
    expect(await specOf(team, 'grown', 'red')).toEqual({ colour: 'red' });
  });

  test('goes back when it converts through a webhook that never came up', async () => {
    const team = await running('stranded', { group: {} });
    const crds = [widgetCrd('stranded', { v1: size, v2: { capacity: { type: 'integer' } } })];
    await tryOut(team, 'stranded', {
      crds,
      modes: ['AllNamespaces'],
      webhookdefinitions: [webhooksFor('stranded').conversion],
    });
    cluster.rollOut('stranded:2.0.0', 'failed');
    await expectBack(team, 'stranded');
    expect(await liveCrd('stranded')).toMatchObject({
      spec: { conversion: { strategy: 'None' } },
      status: { storedVersions: ['v1'] },
    });
    expect((await team.apply(widget('stranded', 'two', { size: 2 }))).spec).toEqual({ size: 2 });
  });

  test('stops a rollback that would lose data, says so, and lets a fix go ahead', async () => {
    const team = await running('stuck', { crds: [widgetCrd('stuck', { v2: size, v1: size })] });
    const crds = [widgetCrd('stuck', { v2: { ...size, colour: { type: 'string' } } })];
    await tryOut(team, 'stuck', { crds });
    await team.apply(widget('stuck', 'red', { colour: 'red' }, 'v2'));
    cluster.rollOut('stuck:2.0.0', 'failed');
    await expect
      .poll(() => team.condition('stuck', 'RolledBack'))
      .toMatchObject({
        status: 'False',
        reason: 'RollbackUnsafe',
        message: expect.stringMatching(/^stuck\.v2\.0\.0 cannot be rolled back.*red, spec\.colour/),
      });

    team.publish(bundle('stuck', '2.0.1', { replaces: '2.0.0', crds }));
    await team.runs('stuck', '2.0.1');
    expect(await specOf(team, 'stuck', 'red', 'v2')).toEqual({ colour: 'red' });
  });
});

describe('spec.rollbackTo', () => {
  test('goes back with the catalog gone, webhooks included, and stays until it is cleared', async () => {
    const { validating, mutating } = webhooksFor('asked');
    const team = await cluster.team([bundle('asked', '1.0.0', { webhookdefinitions: [validating] })]);
    const hooks = async (kind) =>
      (await cluster.names(`${kind}WebhookConfiguration`, `olm.owner.namespace=${team.name}`)).length;
    await team.install('asked', '1.0.0');
    await serveWebhooks(team, 'asked');
    await team.apply(widget('asked', 'one', { size: 1 }));
    team.publish(next('asked', { webhookdefinitions: [mutating] }));
    await team.runs('asked', '2.0.0');
    rmSync(`${team.folder}/asked/1.0.0`, { recursive: true });

    await team.subscribe('asked', { rollbackTo: '1.0.0' });
    await expectBack(team, 'asked', 'Requested');
    expect([await hooks('Validating'), await hooks('Mutating')]).toEqual([1, 0]);
    await expect
      .poll(() => team.apply(widget('asked', 'bad', { size: -1 })).catch(String))
      .toMatch('must not be negative');
    await team.install('asked', '2.0.0');
  });

  test('brings back a Secret that the later version dropped, with what the operator had stored in it', async () => {
    const objects = [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'state' }, data: { key: '' } }];
    const team = await running('keyed', { objects } as any);
    await team.patch('Secret', 'state', { data: { key: 'c2VjcmV0' } });
    team.publish(next('keyed'));
    await team.runs('keyed', '2.0.0');
    await team.subscribe('keyed', { rollbackTo: '1.0.0' });
    await expectBack(team, 'keyed', 'Requested');
    expect((await team.get('Secret', 'state')).data).toEqual({ key: 'c2VjcmV0' });
  });

  test('is refused for a version that never ran here, and for one that a dependent cannot work with', async () => {
    const team = await running('base');
    const dependencies = [{ type: 'olm.package', value: { packageName: 'base', version: '>=2.0.0' } }];
    team.publish(next('base'), bundle('user', '1.0.0', { dependencies }));
    await team.runs('base', '2.0.0');
    await team.install('user', '1.0.0');
    const blocker = async () => (await team.condition('base', 'RolledBack'))?.message;

    await team.subscribe('base', { rollbackTo: '0.9.0' });
    await expect.poll(blocker).toContain('No revision of 0.9.0 is kept. Set spec.rollbackTo to 1.0.0.');
    await team.subscribe('base', { rollbackTo: '1.0.0' });
    await expect.poll(blocker).toContain(`${team.name}/user.v1.0.0 requires base >=2.0.0`);
    await team.install('base', '2.0.0');
    await expect.poll(blocker).toBeUndefined();
  });
});
