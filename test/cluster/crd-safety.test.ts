// Each test stores custom resources first, and compares them afterwards.
import { describe, expect, test } from 'vitest';
import { bundle, crdNameOf, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { serveWebhooks, webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
runConcurrently();

const size = { size: { type: 'integer' } };
const colour = { colour: { type: 'string' } };
const release = (pkg, version, replaces, versions, more = {}) =>
  bundle(pkg, version, { replaces, crds: [widgetCrd(pkg, versions)], ...more });
const liveCrd = (pkg) => cluster.get('CustomResourceDefinition', crdNameOf(pkg));
const specOf = async (team, pkg, name, version = 'v1') =>
  (await team.get(widget(pkg, name, {}, version), name)).spec;

/** Version 1.0.0 runs, and has one red Widget. */
async function running(pkg) {
  const team = await cluster.team([release(pkg, '1.0.0', undefined, { v1: { ...size, ...colour } })]);
  await team.install(pkg, '1.0.0');
  await team.apply(widget(pkg, 'red', { size: 3, colour: 'red' }));
  return team;
}

async function expectHold(team, pkg, pattern) {
  await expect
    .poll(() => team.condition(pkg, 'UpgradeBlocked'))
    .toMatchObject({ reason: 'CRDUpgradeUnsafe', message: expect.stringMatching(pattern) });
  expect(await team.names('ClusterServiceVersion')).toEqual([`${pkg}.v1.0.0`]);
  await team.runs(pkg, '1.0.0');
}

describe('a schema that', () => {
  test('drops a field in use blocks the upgrade before any write, until the object changes', async () => {
    const team = await running('pruning');
    team.publish(release('pruning', '2.0.0', '1.0.0', { v1: size }));
    await expectHold(
      team,
      'pruning',
      new RegExp(`in ${team.name}/red, spec\\.colour .*acceptDataLoss to "2\\.0\\.0"`),
    );
    expect((await liveCrd('pruning')).metadata.generation).toBe(1);
    expect(await specOf(team, 'pruning', 'red')).toEqual({ size: 3, colour: 'red' });

    await team.apply(widget('pruning', 'red', { size: 3 }));
    await team.runs('pruning', '2.0.0');
    expect(await specOf(team, 'pruning', 'red')).toEqual({ size: 3 });
    await expect
      .poll(async () => (await team.events()).find(({ reason }) => reason === 'CRDChanged'))
      .toMatchObject({
        message: expect.stringContaining('harms none that is stored'),
      });
  });

  test('makes an object invalid blocks the upgrade, until the object is deleted', async () => {
    const team = await running('strict');
    const even = { type: 'integer', 'x-kubernetes-validations': [{ rule: 'self % 2 == 0' }] };
    team.publish(release('strict', '2.0.0', '1.0.0', { v1: { ...colour, size: even } }));
    await expectHold(team, 'strict', /red, spec\.size/);
    expect(await team.condition('strict', 'InstallPlanFailed')).toMatchObject({ reason: 'CRDUpgradeUnsafe' });
    await team.delete(widget('strict', ''), 'red');
    await team.runs('strict', '2.0.0');
  });

  test('changes the scope blocks the upgrade, whatever is accepted, until the CRD is deleted', async () => {
    const team = await running('scope');
    await team.install('scope', '1.0.0', { acceptDataLoss: '2.0.0' });
    team.publish(
      bundle('scope', '2.0.0', {
        replaces: '1.0.0',
        crds: [widgetCrd('scope', undefined, { scope: 'Cluster' })],
      }),
    );
    await expectHold(team, 'scope', /scope from Namespaced to Cluster.*delete the CRD/);
    expect(await specOf(team, 'scope', 'red')).toEqual({ size: 3, colour: 'red' });

    await cluster.delete('CustomResourceDefinition', crdNameOf('scope'));
    await team.runs('scope', '2.0.0');
  });

  test('would harm what a removed operator left blocks a first install too', async () => {
    const team = await running('leftover');
    await team.delete('Subscription', 'leftover');
    await team.delete('ClusterServiceVersion', 'leftover.v1.0.0');
    // A Subscription that came before the removal had ended would bring the deleted CSV back.
    const revisions = async () => (await cluster.list('OperatorRevision')).map(({ spec }) => spec.csv);
    await expect.poll(revisions).not.toContain('leftover.v1.0.0');
    team.publish(release('leftover', '2.0.0', '1.0.0', { v1: size }));
    await team.subscribe('leftover', { startingCSV: 'leftover.v2.0.0' });
    await expect
      .poll(() => team.condition('leftover', 'Ready'))
      .toMatchObject({ reason: 'CRDUpgradeUnsafe' });
    expect(await specOf(team, 'leftover', 'red')).toEqual({ size: 3, colour: 'red' });
  });

  test('an admin has changed is not repaired at the cost of data', async () => {
    const team = await running('extended');
    await team.install('extended', '1.0.0', { suspend: true });
    await cluster.apply(widgetCrd('extended', { v1: { ...colour, size: { type: 'string' } } }));
    await expect
      .poll(() => team.apply(widget('extended', 'heavy', { size: 'large' })).catch(String))
      .toMatchObject({ spec: { size: 'large' } });
    await team.install('extended', '1.0.0');
    await expect.poll(() => team.condition('extended', 'Warnings')).toMatchObject({ reason: 'RepairUnsafe' });
    expect(await specOf(team, 'extended', 'heavy')).toEqual({ size: 'large' });
  });
});

test('a CRD that was there before follows each release, as versions come, go and take over storage', async () => {
  const crdOf = (...versions) => {
    const crd = widgetCrd(
      'shifting',
      Object.fromEntries(versions.map((name) => [name.replace('?', ''), size])),
    );
    crd.spec.versions.forEach((version, index) => (version.served = !versions[index].endsWith('?')));
    return crd;
  };
  await cluster.apply(crdOf('v1'));
  const team = await cluster.team([bundle('other', '1.0.0')]);
  await team.apply(widget('shifting', 'one', { size: 1 }));

  // The last of each is the storage version, and "?" is not served.
  const steps = [
    ['v1beta1', 'v1'],
    ['v2?', 'v1'],
    ['v1', 'v2'],
    ['v1?', 'v2', 'v3'],
  ].map((names) => crdOf(...names));
  for (const [index, crd] of steps.entries()) {
    const [version, replaces] = [`1.${index}.0`, index > 0 ? `1.${index - 1}.0` : undefined];
    team.publish(bundle('shifting', version, { replaces, crds: [crd] }));
    await team.install('shifting', version);
    expect((await liveCrd('shifting')).spec.versions).toEqual(crd.spec.versions);
  }
  expect(await specOf(team, 'shifting', 'one', 'v3')).toEqual({ size: 1 });
});

test("an override is for one version, and for the team's own objects", async () => {
  const team = await running('forced');
  await cluster.in('default').apply(widget('forced', 'theirs', { colour: 'blue' }));
  await team.install('forced', '1.0.0', { acceptDataLoss: '1.5.0' });
  team.publish(release('forced', '2.0.0', '1.0.0', { v1: size }));
  await expectHold(team, 'forced', /harm 2 objects/);

  await team.subscribe('forced', { acceptDataLoss: '2.0.0' });
  await expectHold(team, 'forced', /harm 1 object: in default\/theirs/);
  await cluster.in('default').delete(widget('forced', ''), 'theirs');
  await team.runs('forced', '2.0.0');
});

test('a Manual plan says what would block it, and is checked again when it is approved', async () => {
  const team = await running('asked');
  await team.install('asked', '1.0.0', { installPlanApproval: 'Manual' });
  team.publish(release('asked', '2.0.0', '1.0.0', { v1: size }));
  await expectHold(team, 'asked', /spec\.colour/);
  await team.apply(widget('asked', 'red', { size: 3 }));
  await expect.poll(() => team.condition('asked', 'UpgradeBlocked')).toBeUndefined();

  await team.apply(widget('asked', 'late', { colour: 'green' }));
  await team.approve('asked.v2.0.0');
  await expectHold(team, 'asked', /late, spec\.colour/);
  expect(await specOf(team, 'asked', 'late')).toEqual({ colour: 'green' });
});

test('a version that another operator needs stays, and a shared CRD never goes backwards', async () => {
  const first = release('shared', '1.0.0', undefined, { v1: size });
  const second = release('shared', '2.0.0', '1.0.0', { v1: size, v2: size });
  const third = release('shared', '3.0.0', '2.0.0', { v2: size });
  const [eager, slow] = [await cluster.team([first, second]), await cluster.team([first, second])];
  await eager.install('shared', '2.0.0');
  await slow.install('shared', '1.0.0', { version: '1.0.0' });
  await slow.apply(widget('shared', 'old', { size: 1 }));
  expect((await liveCrd('shared')).spec.versions).toHaveLength(2);

  eager.publish(third);
  await expect
    .poll(() => eager.condition('shared', 'UpgradeBlocked'))
    .toMatchObject({
      message: expect.stringContaining(`stop serving v1, which is needed by ${slow.name}/shared.v1.0.0`),
    });
  await slow.install('shared', '2.0.0');
  await eager.runs('shared', '3.0.0');
  await slow.runs('shared', '2.0.0');
  expect((await liveCrd('shared')).spec.versions).toMatchObject([{ name: 'v2' }]);
  expect(await specOf(slow, 'shared', 'old', 'v2')).toEqual({ size: 1 });
});

describe('a dropped stored version', () => {
  test('is migrated through the conversion webhook, and the upgrade goes on', async () => {
    const capacity = { capacity: { type: 'integer' } };
    const converting = { modes: ['AllNamespaces'], webhookdefinitions: [webhooksFor('moved').conversion] };
    const team = await cluster.team(
      [release('moved', '1.0.0', undefined, { v2: capacity, v1: size }, converting)],
      { group: {} },
    );
    await team.install('moved', '1.0.0');
    await serveWebhooks(team, 'moved');
    const stored = await Promise.all(
      [1, 2, 3].map((count) => team.apply(widget('moved', `w${count}`, { size: count }))),
    );

    team.publish(release('moved', '2.0.0', '1.0.0', { v2: capacity }));
    await team.runs('moved', '2.0.0');
    expect((await liveCrd('moved')).status.storedVersions).toEqual(['v2']);
    expect(await team.list(widget('moved', '', {}, 'v2'))).toMatchObject(
      stored.map(({ metadata: { uid }, spec }) => ({ metadata: { uid }, spec: { capacity: spec.size } })),
    );
    expect((await team.apply(widget('moved', 'w1', { capacity: 5 }, 'v2'))).spec).toEqual({ capacity: 5 });
    await expect.poll(() => cluster.get('ClusterRole', `${crdNameOf('moved')}-v1-admin`)).toBeUndefined();
  });

  test('with none in common names the release to pass through', async () => {
    const team = await running('leaping');
    const both = { ...size, ...colour };
    await team.install('leaping', '1.0.0', { suspend: true });
    await team.offer(
      release('leaping', '2.0.0', '1.0.0', { v1: both, v2: both }),
      release('leaping', '3.0.0', '2.0.0', { v2: both }, { annotations: { 'olm.skipRange': '<3.0.0' } }),
    );
    await team.subscribe('leaping');
    await expectHold(team, 'leaping', /leaping\.v2\.0\.0 serves both: set spec\.version to "2\.0\.0"/);
    await team.install('leaping', '2.0.0', { version: '2.0.0' });
    await team.install('leaping', '3.0.0');
    expect(await specOf(team, 'leaping', 'red', 'v2')).toEqual({ size: 3, colour: 'red' });
  });
});
