import { describe, expect, test } from 'vitest';
import { bundle, crdNameOf, widget } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';

const cluster = useCluster();

const chain = (pkg, ...versions) =>
  versions.map((version, index) => bundle(pkg, version, { replaces: versions[index - 1] }));
const needs = (packageName, version) => [{ type: 'olm.package', value: { packageName, version } }];
const plansOf = async (team) =>
  (await team.list('InstallPlan'))
    .sort((a, b) => a.spec.generation - b.spec.generation)
    .map(({ spec }) => spec.clusterServiceVersionNames);

describe('a first install', () => {
  test('goes from a Subscription through a plan to a running operator, and Events tell of it', async () => {
    const team = await cluster.team([bundle('first', '1.0.0')]);
    await team.install('first', '1.0.0');

    const [plan] = await team.list('InstallPlan');
    expect((await team.get('Subscription', 'first')).status).toMatchObject({
      state: 'AtLatestKnown',
      currentCSV: 'first.v1.0.0',
      installedCSV: 'first.v1.0.0',
      installPlanRef: { name: plan.metadata.name, uid: plan.metadata.uid },
    });
    expect(plan.status.phase).toBe('Complete');
    expect(new Set(plan.status.plan.map(({ resource }) => resource.kind))).toEqual(
      new Set(['ClusterServiceVersion', 'CustomResourceDefinition', 'ServiceAccount', 'Role', 'RoleBinding']),
    );
    const { conditions } = await team.csvStatus('first.v1.0.0');
    expect(conditions.map(({ phase }) => phase)).toEqual([
      'Pending',
      'InstallReady',
      'Installing',
      'Succeeded',
    ]);
    expect(await team.apply(widget('first', 'one', { size: 3 }))).toMatchObject({ spec: { size: 3 } });
    await expect
      .poll(async () => (await team.events()).map(({ reason }) => reason))
      .toEqual(expect.arrayContaining(['InstallPlanCreated', 'InstallSucceeded', 'OperatorRunning']));
  });

  test('is Ready for kubectl only once the operator runs', async () => {
    cluster.rollOut('slow:1.0.0', 'pending');
    const team = await cluster.team([bundle('slow', '1.0.0')]);
    const wait = (timeout) =>
      cluster.kubectl([
        'wait',
        '-n',
        team.name,
        '--for=condition=Ready',
        'subscription/slow',
        `--timeout=${timeout}`,
      ]);
    await team.subscribe('slow');
    await expect
      .poll(() => team.condition('slow', 'Ready'))
      .toMatchObject({
        status: 'False',
        message: 'slow.v1.0.0 is Installing. Deployment slow is not available.',
      });
    expect((await wait('0s')).exitCode).toBe(1);

    cluster.rollOut('slow:1.0.0', 'available');
    expect((await wait('60s')).exitCode).toBe(0);
  });

  test('is listed in an Operator object', async () => {
    const team = await cluster.team([bundle('listed', '1.0.0')]);
    await team.install('listed', '1.0.0');
    const kinds = async () =>
      (await cluster.get('Operator', `listed.${team.name}`))?.status?.components.refs.map(({ kind }) => kind);
    await expect
      .poll(kinds)
      .toEqual(
        expect.arrayContaining([
          'Subscription',
          'InstallPlan',
          'ClusterServiceVersion',
          'Deployment',
          'CustomResourceDefinition',
        ]),
      );
  });
});

describe('upgrades', () => {
  test('go hop by hop from startingCSV, in place, and retire each CSV', async () => {
    const team = await cluster.team(chain('hops', '1.0.0', '1.1.0', '2.0.0'));
    await team.install('hops', '2.0.0', { startingCSV: 'hops.v1.0.0' });

    expect(await plansOf(team)).toEqual([['hops.v1.0.0'], ['hops.v1.1.0'], ['hops.v2.0.0']]);
    expect(await team.names('ClusterServiceVersion')).toEqual(['hops.v2.0.0']);
    expect((await team.get('Deployment', 'hops')).metadata.generation).toBe(3);
    expect(await team.names('Role')).toEqual(['hops.v2.0.0', expect.stringMatching(/^hops\.v2\.0\.0-/)]);
  });

  test('follow a change on disk, by skipRange too', async () => {
    const team = await cluster.team([bundle('leap', '1.0.0')]);
    await team.install('leap', '1.0.0');
    team.publish(bundle('leap', '3.0.0', { annotations: { 'olm.skipRange': '<3.0.0' } }));
    await team.runs('leap', '3.0.0');
    expect((await team.get('ClusterServiceVersion', 'leap.v3.0.0')).spec.replaces).toBe('leap.v1.0.0');
  });

  test('keep the old CSV until the new one runs, and take no further hop meanwhile', async () => {
    cluster.rollOut('steady:1.1.0', 'pending');
    const team = await cluster.team(chain('steady', '1.0.0', '1.1.0', '1.2.0'));
    await team.subscribe('steady', { startingCSV: 'steady.v1.0.0' });
    await expect
      .poll(() => team.condition('steady', 'Ready'))
      .toMatchObject({
        message: 'steady.v1.1.0 is Installing. Deployment steady is not available.',
      });
    expect(await team.names('ClusterServiceVersion')).toEqual(['steady.v1.0.0', 'steady.v1.1.0']);
    expect((await team.csvStatus('steady.v1.0.0')).phase).toBe('Replacing');

    cluster.rollOut('steady:1.1.0', 'available');
    await team.runs('steady', '1.2.0');
  });

  test('stop at spec.version, say so, and go on when it is widened', async () => {
    const team = await cluster.team(chain('pinned', '1.0.0', '1.1.0', '2.0.0'));
    await team.install('pinned', '1.1.0', { version: '^1' });
    expect((await team.condition('pinned', 'UpgradeBlocked')).message).toMatch(/2\.0\.0.*\^1/s);
    await team.install('pinned', '2.0.0', { version: '>=1' });
    expect(await team.condition('pinned', 'UpgradeBlocked')).toBeUndefined();
  });
});

describe('manual approval', () => {
  const manual = { installPlanApproval: 'Manual' };

  test('writes nothing before approval, and asks again for each hop', async () => {
    const team = await cluster.team(chain('asked', '1.0.0', '1.1.0'));
    await team.subscribe('asked', { ...manual, startingCSV: 'asked.v1.0.0' });
    await team.pendingPlan('asked.v1.0.0');
    expect(await cluster.get('CustomResourceDefinition', crdNameOf('asked'))).toBeUndefined();

    await team.approve('asked.v1.0.0');
    await team.runs('asked', '1.0.0');
    await expect
      .poll(() => team.condition('asked', 'UpgradeAvailable'))
      .toMatchObject({
        message: expect.stringMatching(/^asked\.v1\.1\.0 awaits approval\..* kubectl /),
      });
    await team.approve('asked.v1.1.0');
    await team.runs('asked', '1.1.0');
    expect(await plansOf(team)).toHaveLength(2);
  });

  test('makes a deleted plan again', async () => {
    const team = await cluster.team([bundle('again', '1.0.0')]);
    await team.subscribe('again', manual);
    const { metadata } = await team.pendingPlan('again.v1.0.0');
    await team.delete('InstallPlan', metadata.name);
    expect((await team.pendingPlan('again.v1.0.0')).metadata.uid).not.toBe(metadata.uid);
  });

  test('replaces a waiting plan when its content changes, so that only what was seen is approved', async () => {
    const team = await cluster.team([bundle('swapped', '1.0.0')]);
    await team.subscribe('swapped', manual);
    const { metadata } = await team.pendingPlan('swapped.v1.0.0');
    team.publish(bundle('swapped', '1.0.0', { image: 'other:1' }));
    await expect.poll(() => team.get('InstallPlan', metadata.name)).toBeUndefined();
    await team.approve('swapped.v1.0.0');
    await team.runs('swapped', '1.0.0');
    expect((await team.container('swapped')).image).toBe('other:1');
  });

  test('holds up no unrelated Subscription, and nor does one that cannot be resolved', async () => {
    const team = await cluster.team([
      bundle('waits', '1.0.0'),
      bundle('lacks', '1.0.0', { requires: ['nowhere'] }),
      bundle('free', '1.0.0'),
    ]);
    await team.subscribe('waits', manual);
    await team.subscribe('lacks');
    await team.install('free', '1.0.0');
    expect(await team.names('ClusterServiceVersion')).toEqual(['free.v1.0.0']);
  });
});

describe('dependencies', () => {
  test('come in one plan, transitively and first, each with a Subscription that upgrades it', async () => {
    const team = await cluster.team([
      bundle('top', '1.0.0', { requires: ['middle'] }),
      bundle('middle', '1.0.0', { dependencies: needs('bottom', '>=1.0.0') }),
      bundle('bottom', '1.0.0'),
    ]);
    await team.install('top', '1.0.0');
    expect(await plansOf(team)).toEqual([['top.v1.0.0', 'middle.v1.0.0', 'bottom.v1.0.0']]);
    const written = async (name) => Number((await team.get('ServiceAccount', name)).metadata.resourceVersion);
    expect(await written('bottom')).toBeLessThan(await written('middle'));
    expect(await written('middle')).toBeLessThan(await written('top'));
    expect(await team.names('Subscription')).toEqual([
      `bottom-stable-catalog-${team.name}`,
      `middle-stable-catalog-${team.name}`,
      'top',
    ]);

    team.publish(bundle('bottom', '1.1.0', { replaces: '1.0.0' }));
    await expect
      .poll(() => team.names('ClusterServiceVersion'))
      .toEqual(['bottom.v1.1.0', 'middle.v1.0.0', 'top.v1.0.0']);
  });

  test('may need each other', async () => {
    const team = await cluster.team([
      bundle('hen', '1.0.0', { requires: ['egg'] }),
      bundle('egg', '1.0.0', { requires: ['hen'] }),
    ]);
    await team.install('hen', '1.0.0');
    await expect.poll(() => team.csvStatus('egg.v1.0.0')).toMatchObject({ phase: 'Succeeded' });
  });

  test('hold back an upgrade that would break a dependent, and then move with it', async () => {
    const team = await cluster.team([
      bundle('app', '1.0.0', { dependencies: needs('lib', '<2.0.0') }),
      bundle('lib', '1.0.0'),
    ]);
    await team.install('lib', '1.0.0');
    await team.install('app', '1.0.0');
    team.publish(bundle('lib', '2.0.0', { replaces: '1.0.0' }));
    await expect
      .poll(() => team.condition('lib', 'UpgradeBlocked'))
      .toMatchObject({
        message: expect.stringContaining('app'),
      });

    team.publish(bundle('app', '2.0.0', { replaces: '1.0.0', dependencies: needs('lib', '>=2.0.0') }));
    await team.runs('app', '2.0.0');
    await team.runs('lib', '2.0.0');
    expect((await plansOf(team)).at(-1)).toEqual(['app.v2.0.0', 'lib.v2.0.0']);
  });

  test('are met by an operator elsewhere whose scope covers the namespace', async () => {
    const platform = await cluster.team([bundle('common', '1.0.0')], { group: {} });
    await platform.install('common', '1.0.0');
    const team = await cluster.team([
      bundle('user', '1.0.0', { requires: ['common'] }),
      bundle('common', '1.0.0'),
    ]);
    await team.install('user', '1.0.0');
    expect(await team.names('ClusterServiceVersion')).toEqual(['user.v1.0.0']);
  });
});

describe('adoption', () => {
  test('a recreated Subscription takes up its CSV with no restart, and upgrades it', async () => {
    const team = await cluster.team([bundle('adopted', '1.0.0')]);
    const config = { env: [{ name: 'LEVEL', value: 'debug' }] };
    await team.install('adopted', '1.0.0', { config });
    await team.delete('Subscription', 'adopted');
    await team.install('adopted', '1.0.0', { config });
    expect((await team.get('Deployment', 'adopted')).metadata.generation).toBe(1);

    team.publish(bundle('adopted', '1.1.0', { replaces: '1.0.0' }));
    await team.runs('adopted', '1.1.0');
  });

  test('a CSV that was applied by hand waits for its CRD and rights, and a Subscription can upgrade it', async () => {
    const { csv, crds } = bundle('handmade', '1.0.0');
    const team = await cluster.team([bundle('handmade', '1.1.0', { replaces: '1.0.0' })]);
    await team.apply(csv);
    await expect
      .poll(() => team.csvStatus('handmade.v1.0.0'))
      .toMatchObject({
        phase: 'Pending',
        message: expect.stringMatching(
          /CRD widgets.handmade.example.com is absent.*ServiceAccount handmade is absent/,
        ),
      });
    expect(await team.names('Deployment')).toEqual([]);

    const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'by-hand' } };
    await team.apply(
      ...crds,
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'handmade' } },
      { ...rbac, kind: 'Role', rules: csv.spec.install.spec.permissions[0].rules },
      {
        ...rbac,
        kind: 'RoleBinding',
        roleRef: { kind: 'Role', name: 'by-hand' },
        subjects: [{ kind: 'ServiceAccount', name: 'handmade' }],
      },
    );
    await expect.poll(() => team.csvStatus('handmade.v1.0.0')).toMatchObject({ phase: 'Succeeded' });

    await team.install('handmade', '1.1.0');
    expect(await team.names('ClusterServiceVersion')).toEqual(['handmade.v1.1.0']);
  });
});
