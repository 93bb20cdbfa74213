import { describe, expect, test } from 'vitest';
import { bundle, crdNameOf, groupOf, rule, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { onTestFinished } from '../support/running-test.ts';
import { catalogSource } from '../support/team.ts';

const cluster = useCluster();
// Every namespace sees this test's global catalogs.
runConcurrently({ first: ['come from the catalog of highest priority'] });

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

    await expect.poll(() => team.list('InstallPlan')).toMatchObject([{ status: { phase: 'Complete' } }]);
    const [plan] = await team.list('InstallPlan');
    expect((await team.get('Subscription', 'first')).status).toMatchObject({
      state: 'AtLatestKnown',
      currentCSV: 'first.v1.0.0',
      installedCSV: 'first.v1.0.0',
      installPlanRef: { name: plan.metadata.name, uid: plan.metadata.uid },
    });
    expect(new Set(plan.status.plan.map(({ resource }) => resource.kind))).toEqual(
      new Set(['ClusterServiceVersion', 'CustomResourceDefinition', 'ServiceAccount', 'Role', 'RoleBinding']),
    );
    const { annotations } = (await team.get('ClusterServiceVersion', 'first.v1.0.0')).metadata;
    expect(JSON.parse(annotations['operatorframework.io/properties']).properties).toContainEqual({
      type: 'olm.package',
      value: { packageName: 'first', version: '1.0.0' },
    });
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
          'ServiceAccount',
          'CustomResourceDefinition',
        ]),
      );

    const label = `operators.coreos.com/listed.${team.name}`;
    const metadata = { name: 'guest', labels: { 'olm.managed': 'true', [label]: '' } };
    await team.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    await cluster.delete('Operator', `listed.${team.name}`);
    await expect.poll(kinds).toContain('ConfigMap');
    await team.patch('ConfigMap', 'guest', { metadata: { labels: { [label]: null } } });
    await expect.poll(kinds).not.toContain('ConfigMap');

    await team.delete('Subscription', 'listed');
    await team.delete('ClusterServiceVersion', 'listed.v1.0.0');
    await expect.poll(() => cluster.get('Operator', `listed.${team.name}`)).toBeUndefined();
  });

  test('serves two Subscriptions to one package, and both notice when the completed plan is deleted', async () => {
    const team = await cluster.team([bundle('other', '1.0.0')]);
    await team.subscribe('twice', { installPlanApproval: 'Manual' });
    await team.subscribe('again', { name: 'twice', channel: 'stable' });
    await expect.poll(() => team.condition('again', 'ResolutionFailed')).toBeDefined();
    team.publish(bundle('twice', '1.0.0'));
    const statuses = async () => (await team.list('Subscription')).map(({ status }) => status);
    await expect.poll(statuses).toMatchObject(Array(2).fill({ currentCSV: 'twice.v1.0.0' }));
    await team.approve('twice.v1.0.0');
    await expect
      .poll(statuses)
      .toMatchObject(Array(2).fill({ installedCSV: 'twice.v1.0.0', state: 'AtLatestKnown' }));
    expect(await plansOf(team)).toEqual([['twice.v1.0.0']]);

    const ofPlans = async () =>
      (await statuses()).flatMap(({ conditions }) =>
        conditions.filter(({ type }) => type.startsWith('InstallPlan')),
      );
    await expect.poll(ofPlans).toEqual([]);
    await team.delete('InstallPlan', (await team.names('InstallPlan'))[0]);
    await expect
      .poll(ofPlans)
      .toMatchObject(Array(2).fill({ type: 'InstallPlanMissing', reason: 'ReferencedInstallPlanNotFound' }));
  });

  test('stays Installing while its CRD is not accepted, and the same plan completes once it is', async () => {
    const competitor = {
      ...widgetCrd('clash', undefined, { names: { kind: 'Widget', plural: 'gadgets' } }),
      metadata: { name: `gadgets.${groupOf('clash')}` },
    };
    await cluster.apply(competitor);
    const team = await cluster.team([bundle('clash', '1.0.0')]);
    await team.subscribe('clash');
    await expect
      .poll(() => team.condition('clash', 'InstallPlanPending'))
      .toMatchObject({ reason: 'Installing', message: expect.stringContaining('is not accepted') });
    const [{ metadata, status }] = await team.list('InstallPlan');
    expect(status.phase).toBe('Installing');

    await cluster.delete('CustomResourceDefinition', competitor.metadata.name);
    await expect.poll(() => team.condition('clash', 'InstallPlanPending')).toBeUndefined();
    expect((await team.get('InstallPlan', metadata.name)).status.phase).toBe('Complete');
  });
});

describe('upgrades', () => {
  test('go step by step from startingCSV, in place, and retire each CSV', async () => {
    const team = await cluster.team(chain('steps', '1.0.0', '1.1.0', '2.0.0'));
    await team.install('steps', '2.0.0', { startingCSV: 'steps.v1.0.0' });

    expect(await plansOf(team)).toEqual([['steps.v1.0.0'], ['steps.v1.1.0'], ['steps.v2.0.0']]);
    expect(await team.names('ClusterServiceVersion')).toEqual(['steps.v2.0.0']);
    expect((await team.get('Deployment', 'steps')).metadata.generation).toBe(3);
    expect(await team.names('Role')).toEqual(['steps.v2.0.0', expect.stringMatching(/^steps\.v2\.0\.0-/)]);
    const { annotations } = (await cluster.get('CustomResourceDefinition', crdNameOf('steps'))).metadata;
    expect(Object.values<string>(annotations).filter((value) => value.startsWith(`${team.name}/`))).toEqual([
      `${team.name}/steps.v2.0.0`,
    ]);
  });

  test('follow a change on disk, by skipRange too', async () => {
    const team = await cluster.team([bundle('leap', '1.0.0')]);
    await team.install('leap', '1.0.0');
    team.publish(bundle('leap', '3.0.0', { annotations: { 'olm.skipRange': '<3.0.0' } }));
    await team.runs('leap', '3.0.0');
    expect((await team.get('ClusterServiceVersion', 'leap.v3.0.0')).spec.replaces).toBe('leap.v1.0.0');
  });

  test('keep the old CSV until the new one runs, and take no further step meanwhile', async () => {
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
    const { ownerReferences } = (await team.get('ServiceAccount', 'steady')).metadata;
    expect(ownerReferences).toMatchObject([{ name: 'steady.v1.0.0' }, { name: 'steady.v1.1.0' }]);

    cluster.rollOut('steady:1.1.0', 'available');
    await team.runs('steady', '1.2.0');
  });

  test('stop at spec.version, say so, and go on when it is widened', async () => {
    const team = await cluster.team(chain('pinned', '1.0.0', '1.1.0', '2.0.0'));
    await team.install('pinned', '1.1.0', { version: '^1' });
    expect((await team.condition('pinned', 'UpgradeBlocked')).message).toMatch(/2\.0\.0.*\^1/s);
    expect(await team.condition('pinned', 'UpgradeAvailable')).toMatchObject({
      reason: 'OutsideVersionRange',
    });
    await team.install('pinned', '2.0.0', { version: '>=1' });
    expect(await team.condition('pinned', 'UpgradeBlocked')).toBeUndefined();
  });
});

describe('manual approval', () => {
  const manual = { installPlanApproval: 'Manual' };

  test('writes nothing before approval, and asks again for each step', async () => {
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
    expect((await team.get('Subscription', 'asked')).status).toMatchObject({
      installedCSV: 'asked.v1.0.0',
      currentCSV: 'asked.v1.1.0',
    });
    expect(await team.condition('asked', 'InstallPlanPending')).toMatchObject({ reason: 'RequiresApproval' });
    await team.approve('asked.v1.1.0');
    await team.runs('asked', '1.1.0');
    expect(await plansOf(team)).toHaveLength(2);
  });

  test('is shown to a second Subscription that comes while the plan waits', async () => {
    const team = await cluster.team([bundle('late', '1.0.0')]);
    await team.subscribe('late', manual);
    const { metadata } = await team.pendingPlan('late.v1.0.0');
    await team.subscribe('later', { name: 'late' });
    await expect.poll(() => team.condition('later', 'Ready')).toMatchObject({ reason: 'RequiresApproval' });
    expect((await team.get('Subscription', 'later')).status.installPlanRef.uid).toBe(metadata.uid);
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

  test('come from the catalog of highest priority and its default channel, and follow that catalog', async () => {
    const offered = (version, options = {}) => bundle('remote', version, { channels: 'main', ...options });
    const global = await cluster.team([
      offered('1.0.0'),
      offered('2.0.0', { replaces: '1.0.0' }),
      offered('3.0.0', { replaces: '2.0.0', crds: [] }),
      bundle('remote', '0.9.0', { channels: 'beta' }),
    ]);
    const olm = cluster.in('olm');
    for (const [name, priority] of Object.entries({ copy: 0, preferred: 1 })) {
      const source = catalogSource(name, global.name);
      await olm.apply({ ...source, spec: { ...source.spec, priority } });
      onTestFinished(() => olm.delete('CatalogSource', name));
    }
    const team = await cluster.team([bundle('local', '1.0.0', { requires: ['remote'] })]);
    await team.install('local', '1.0.0');

    const [plan, ...others] = await team.list('InstallPlan');
    expect(others).toEqual([]);
    const origins = plan.status.plan.map(({ resolving, resource }) => `${resolving} ${resource.sourceName}`);
    expect(new Set(origins)).toEqual(new Set(['local.v1.0.0 catalog', 'remote.v2.0.0 preferred']));
    expect((await team.get('Subscription', 'remote-main-preferred-olm')).spec).toMatchObject({
      source: 'preferred',
      sourceNamespace: 'olm',
      channel: 'main',
      startingCSV: 'remote.v2.0.0',
    });

    global.publish(offered('4.0.0', { replaces: '3.0.0', annotations: { 'olm.skipRange': '<4.0.0' } }));
    await expect.poll(() => team.names('ClusterServiceVersion')).toEqual(['local.v1.0.0', 'remote.v4.0.0']);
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
    expect(await plansOf(team)).toEqual([['lib.v1.0.0'], ['app.v1.0.0']]);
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

  test('a CSV that was applied by hand waits for its CRD and permissions, and a Subscription can upgrade it', async () => {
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

describe('a CSV that is applied by hand', () => {
  /** Needs nothing but what the options ask for. */
  const csvOf = (pkg, options = {}, version = '1.0.0') =>
    bundle(pkg, version, { crds: [], rules: null, ...options }).csv;
  const expectStatus = (team, name) => expect.poll(() => team.csvStatus(name));
  const absent = { group: 'absent.example.com', version: 'v1', kind: 'Thing' };

  test.each([
    ['kubernetes', { minKubeVersion: '9.0.0' }, 'PresentNotSatisfied'],
    ['aggregated', { apiservicedefinitions: { required: [{ ...absent, name: 'things' }] } }, 'NotPresent'],
    ['native', { nativeAPIs: [absent] }, 'NotPresent'],
    ['permissions', { rules: [rule('secrets', 'get')] }, 'PresentNotSatisfied'],
  ])('starts nothing while a requirement is unmet (%s)', async (pkg, options, status) => {
    const team = await cluster.team();
    await team.apply(
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: pkg } },
      csvOf(pkg, options),
    );
    await expectStatus(team, `${pkg}.v1.0.0`).toMatchObject({
      phase: 'Pending',
      reason: 'RequirementsNotMet',
      requirementStatus: [{ status }],
    });
    expect(await team.names('Deployment')).toEqual([]);
  });

  test('runs only while the CRD that it requires serves its version, and Events tell of each turn', async () => {
    const team = await cluster.team();
    const waiting = {
      phase: 'Pending',
      requirementStatus: [{ name: crdNameOf('fickle'), status: 'NotPresent' }],
    };
    await team.apply(widgetCrd('fickle', { v2: {} }), csvOf('reliant', { requires: ['fickle'] }));
    await expectStatus(team, 'reliant.v1.0.0').toMatchObject(waiting);
    await team.apply(widgetCrd('fickle', { v1: {}, v2: {} }));
    await expectStatus(team, 'reliant.v1.0.0').toMatchObject({ phase: 'Succeeded' });
    await expect
      .poll(async () => (await team.events()).map(({ reason }) => reason))
      .toEqual(expect.arrayContaining(['RequirementsNotMet', 'InstallSucceeded']));

    await team.delete('CustomResourceDefinition', crdNameOf('fickle'));
    await expectStatus(team, 'reliant.v1.0.0').toMatchObject(waiting);
    await team.apply(widgetCrd('fickle'));
    await expectStatus(team, 'reliant.v1.0.0').toMatchObject({ phase: 'Succeeded' });
  });

  test('may use an account that something else owns', async () => {
    const team = await cluster.team();
    const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'owner' };
    const { uid } = (await team.apply({ ...owner, name: undefined, metadata: { name: 'owner' } })).metadata;
    const metadata = { name: 'lodger', ownerReferences: [{ ...owner, uid }] };
    await team.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata }, csvOf('lodger', { rules: [] }));
    await expectStatus(team, 'lodger.v1.0.0').toMatchObject({
      phase: 'Succeeded',
      requirementStatus: [{ kind: 'ServiceAccount', status: 'Present' }],
    });
  });

  test('waits for a predecessor that is not Upgradeable, until an admin overrides that', async () => {
    const team = await cluster.team();
    const says = (status) => [
      {
        type: 'Upgradeable',
        status,
        reason: 'Said',
        message: '',
        lastTransitionTime: '2026-01-01T00:00:00Z',
      },
    ];
    await team.apply(csvOf('successor'));
    await expectStatus(team, 'successor.v1.0.0').toMatchObject({ phase: 'Succeeded' });
    await team.patch('OperatorCondition', 'successor.v1.0.0', { spec: { conditions: says('False') } });
    await expect
      .poll(async () => (await team.get('OperatorCondition', 'successor.v1.0.0')).status)
      .toBeDefined();

    await team.apply(csvOf('successor', { replaces: '1.0.0' }, '2.0.0'));
    await expectStatus(team, 'successor.v2.0.0').toMatchObject({
      phase: 'Pending',
      reason: 'OperatorConditionNotUpgradeable',
    });
    expect((await team.container('successor')).image).toBe('successor:1.0.0');
    await team.patch('OperatorCondition', 'successor.v1.0.0', { spec: { overrides: says('True') } });
    await expect.poll(() => team.names('ClusterServiceVersion')).toEqual(['successor.v2.0.0']);
  });
});
