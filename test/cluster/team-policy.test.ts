import { describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { EVERYTHING } from '../../src/check/rbac.ts';
import { bundle, crdNameOf, groupOf, rule, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { ANYTHING, governedTeam, teamPolicy } from '../support/policies.ts';
import { namespace, operatorGroup } from '../support/team.ts';
import { serveWebhooks, webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
// These stop the manager, or list every global operator.
runConcurrently({
  first: ['an operator that is bound to an aggregate', 'members see the operators'],
});

const RBAC = 'rbac.authorization.k8s.io';
const nodes = rule('nodes', 'get');
const withCluster = (...rules) => ({ permissions: { namespaced: ANYTHING, cluster: rules } });
const clusterRole = (name, rules, labels?) => ({
  apiVersion: `${RBAC}/v1`,
  kind: 'ClusterRole',
  metadata: { name, labels },
  rules,
});
const binding = (kind, name, role) => ({
  apiVersion: `${RBAC}/v1`,
  kind,
  metadata: { name },
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
  subjects: [{ kind: 'ServiceAccount', name }],
});

test('a policy makes its namespaces ready for its members, and takes their permissions back with its label', async () => {
  const team = await governedTeam(cluster, 'ready', [bundle('tool', '1.0.0')]);
  expect((await team.list('OperatorGroup')).map(({ spec }) => spec.targetNamespaces)).toEqual([['ready']]);
  await team.subscribe('tool', { installPlanApproval: 'Manual' });
  const { metadata } = await team.pendingPlan('tool.v1.0.0');
  await expect.poll(() => team.member.can('create', 'subscriptions')).toBe(true);
  expect((await team.member.patch(`installplan/${metadata.name}`, { spec: { approved: true } })).stderr).toBe(
    '',
  );
  await team.runs('tool', '1.0.0');
  expect(await team.member.can('list', 'subscriptions', '--namespace=default')).toBe(false);
  await expect
    .poll(async () => (await cluster.get('TeamPolicy', 'ready')).status)
    .toMatchObject({ namespaces: 1, operators: 1 });

  await team.apply(operatorGroup({ targetNamespaces: ['ready'] }, 'own'));
  await expect.poll(() => team.names('OperatorGroup')).toEqual(['own']);
  await cluster.apply(namespace('ready'));
  await expect.poll(() => team.member.can('create', 'subscriptions')).toBe(false);
  await team.runs('tool', '1.0.0');
});

test('an operator that binds an aggregated role gains what others add to it only within its policy', async () => {
  const part = (name) => clusterRole(`sum-${name}`, [rule(name, 'get')], { sum: 'yes' });
  const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { sum: 'yes' } }] };
  const gathered = async () => (await cluster.get('ClusterRole', 'sum')).rules;
  await cluster.apply({ ...clusterRole('sum', undefined), aggregationRule }, part('pods'));
  await expect.poll(gathered).toHaveLength(1);
  const allowing = (...names) => {
    const rules = [rule('configmaps', 'get'), ...names.map((name) => rule(name, 'get'))];
    return { permissions: { namespaced: rules, cluster: names.map((name) => rule(name, 'get')) } };
  };
  const objects = [
    binding('RoleBinding', 'adder', 'sum'),
    binding('ClusterRoleBinding', 'adder', 'sum'),
    binding('RoleBinding', 'other', 'sum-pods'),
  ];
  objects[1].subjects[0].namespace = 'adder';
  const team = await governedTeam(
    cluster,
    'adder',
    [bundle('adder', '1.0.0', { objects })],
    allowing('pods', 'services'),
  );
  await team.install('adder', '1.0.0');
  const may = (resource) =>
    Promise.all(['adder', 'default'].map((where) => team.can('adder', 'get', resource, where)));
  await expect.poll(() => may('pods')).toEqual([true, true]);
  await cluster.apply(part('services'));
  await expect.poll(() => may('services')).toEqual([true, true]);

  await cluster.apply(part('secrets'));
  await expect
    .poll(async () => (await team.condition('adder', 'PolicyViolated'))?.message)
    .toMatch(/secrets/);
  expect(await Promise.all(['secrets', 'pods'].map(may))).toEqual([
    [false, false],
    [true, true],
  ]);
  await team.limit(allowing('pods', 'services', 'secrets'));
  await expect.poll(() => may('secrets')).toEqual([true, true]);

  const bound = async () =>
    (await team.list('RoleBinding'))
      .map(({ roleRef }) => roleRef.name)
      .filter((name) => name.startsWith('sum'));
  const patches = [
    {
      target: { kind: 'RoleBinding', name: 'other' },
      patch: '[{op: replace, path: /roleRef/name, value: sum}]',
    },
  ];
  await team.install('adder', '1.0.0', { patches });
  await expect.poll(bound).toEqual(['sum:adder:adder', 'sum:adder:adder']);

  await cluster.delete('TeamPolicy', 'adder');
  await expect
    .poll(async () => (await team.condition('adder', 'PolicyViolated'))?.message)
    .toMatch(/No TeamPolicy/);
  await cluster.kubectl(['annotate', 'namespace', 'adder', 'operator-steward.io/governed-']);
  await expect.poll(bound).toEqual(['sum', 'sum']);
});

test.each([
  { pkg: 'within', allowed: ['pods', 'services'] },
  { pkg: 'beyond', allowed: [] },
  { pkg: 'adopted', allowed: ['pods'] },
  { pkg: 'edited', allowed: [] },
])(
  'an operator that is bound to an aggregate when its policy is tightened keeps what it had, and gains nothing ($pkg)',
  async ({ pkg, allowed }) => {
    const part = (name) => clusterRole(`${pkg}-${name}`, [rule(name, 'get')], { [pkg]: 'yes' });
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { [pkg]: 'yes' } }] };
    const gathered = async () => (await cluster.get('ClusterRole', pkg)).rules;
    await cluster.apply({ ...clusterRole(pkg, undefined), aggregationRule }, part('pods'));
    const team = await governedTeam(cluster, pkg, [
      bundle(pkg, '1.0.0', { objects: [binding('RoleBinding', pkg, pkg)] }),
    ]);
    await team.install(pkg, '1.0.0');
    const may = () => Promise.all(['pods', 'secrets'].map((resource) => team.can(pkg, 'get', resource)));
    await expect.poll(may).toEqual([true, false]);

    /** A finalizer keeps the earlier binding, whose version then tells when it was deleted. */
    async function expectNoGap(earlier, later, change) {
      await team.patch('RoleBinding', earlier, { metadata: { finalizers: ['example.com/test'] } });
      await change();
      const metadataOf = async (name) => (await team.get('RoleBinding', name)).metadata;
      await expect.poll(async () => (await metadataOf(earlier)).deletionTimestamp).toBeDefined();
      const [deleted, created] = await Promise.all([earlier, later].map(metadataOf));
      expect(Number(created.resourceVersion)).toBeLessThan(Number(deleted.resourceVersion));
      await team.patch('RoleBinding', earlier, { metadata: { finalizers: null } });
    }
    const copy = `${pkg}:${pkg}:${pkg}`;
    const namespaced = ['configmaps', ...allowed].map((name) => rule(name, 'get'));
    await expectNoGap(pkg, copy, async () => {
      const tighten = () => team.limit({ permissions: { namespaced } });
      if (pkg === 'within' || pkg === 'beyond') return tighten();
      await cluster.stopManager();
      const subjects = [pkg, 'added'].map((name) => ({ kind: 'ServiceAccount', name }));
      if (pkg === 'edited') await team.patch('RoleBinding', pkg, { subjects });
      for (const { metadata, spec } of await cluster.list('OperatorRevision'))
        if (pkg === 'adopted' && spec.namespace === pkg)
          await cluster.delete('OperatorRevision', metadata.name);
      await tighten();
      await cluster.startManager();
    });

    await cluster.apply(part('secrets'));
    await expect.poll(gathered).toHaveLength(2);
    await expect.poll(async () => (await team.condition(pkg, 'PolicyViolated'))?.message).toMatch(/secrets/);
    expect(await may()).toEqual([true, false]);

    await cluster.delete('TeamPolicy', pkg);
    await expect
      .poll(async () => (await team.condition(pkg, 'PolicyViolated'))?.message)
      .toMatch(/No TeamPolicy/);
    expect(await may()).toEqual([true, false]);
    await expectNoGap(copy, pkg, () =>
      cluster.kubectl(['annotate', 'namespace', pkg, 'operator-steward.io/governed-']),
    );
    await expect.poll(may).toEqual([true, true]);
  },
);

test("the copy of an OperatorGroup's role has only that role's rules, and feeds no other aggregate", async () => {
  const team = await governedTeam(cluster, 'copier', [bundle('first', '1.0.0')], withCluster(...EVERYTHING));
  await team.install('first', '1.0.0');
  const groupRole = async () =>
    (await cluster.list('ClusterRole', 'olm.owner.namespace=copier')).find(
      ({ metadata, rules }) => metadata.name.includes('.view-') && rules?.length,
    );
  await expect.poll(groupRole).toBeDefined();
  const { name } = (await groupRole()).metadata;
  const bound = binding('ClusterRoleBinding', 'copier', name);
  const label = `${RBAC}/aggregate-to-view`;
  Object.assign(bound.metadata, { labels: { [label]: 'true' } });
  Object.assign(bound.subjects[0], { namespace: 'copier' });
  team.publish(bundle('copier', '1.0.0', { objects: [bound] }));
  await team.install('copier', '1.0.0');

  await team.limit({});
  await expect.poll(() => cluster.names('ClusterRoleBinding')).not.toContain('copier');
  const { metadata, rules } = await cluster.get('ClusterRole', `${name}:copier:copier`);
  expect(metadata.labels).not.toHaveProperty([label]);
  expect(rules.flatMap(({ resources }) => resources)).toContain('widgets');
  expect(await team.can('copier', 'get', 'secrets', 'kube-system')).toBe(false);
});

test('webhooks and pods that are beyond a tightened policy still get a renewed certificate', async () => {
  const { validating, conversion } = webhooksFor('aged');
  const crds = [
    widgetCrd('aged', { v2: { capacity: { type: 'integer' } }, v1: { size: { type: 'integer' } } }),
  ];
  const release = bundle('aged', '1.0.0', {
    crds,
    modes: ['AllNamespaces'],
    webhookdefinitions: [validating, conversion],
  });
  const team = await governedTeam(cluster, 'aged', [release], withCluster(...ANYTHING));
  await team.apply(operatorGroup({}, 'all'));
  await expect.poll(() => team.names('OperatorGroup')).toEqual(['all']);
  await team.install('aged', '1.0.0', {
    deletionPolicy: 'Uninstall',
    config: { env: [{ name: 'MODE', value: 'own' }] },
  });
  const pod = await serveWebhooks(team, 'aged');
  const template = async () => (await team.get('Deployment', 'aged')).spec.template;
  const before = await template();
  await cluster.kubectl([
    'create',
    'clusterrolebinding',
    'aged',
    '--clusterrole=cluster-admin',
    '--serviceaccount=aged:aged',
  ]);
  await team.limit(withCluster(rule('namespaces', 'get', 'list', 'watch')));
  await expect.poll(async () => (await team.condition('aged', 'PolicyViolated'))?.message).toMatch(/widgets/);

  // A reconcile that is under way writes the Secret back as it was, so the deletion may have to be repeated.
  const certificate = () =>
    vi.waitUntil(async () => (await team.get('Secret', 'aged-service-cert'))?.data['tls.crt'], 45_000);
  const old = await certificate();
  await expect.poll(() => team.delete('Secret', 'aged-service-cert').then(certificate)).not.toBe(old);
  await expect.poll(template).not.toEqual(before);
  expect((await template()).spec).toEqual(before.spec);
  await pod.reload();
  const write = (size) => team.apply(widget('aged', 'one', { size })).then(({ spec }) => spec, String);
  await expect.poll(() => write(-1)).toMatch('size must not be negative');
  expect(await write(1)).toEqual({ size: 1 });
  await expect
    .poll(async () => (await team.get(widget('aged', '', {}, 'v2'), 'one')).spec)
    .toEqual({ capacity: 1 });
  const { managedFields } = (await cluster.get('CustomResourceDefinition', crdNameOf('aged'))).metadata;
  const owners = managedFields.filter(({ fieldsV1 }) => JSON.stringify(fieldsV1).includes('f:caBundle'));
  expect(owners).toMatchObject([{ manager: 'steward', operation: 'Apply' }]);
  await team.delete('Subscription', 'aged');
  await expect.poll(() => team.names('ClusterServiceVersion')).toEqual([]);
});

test('members see the operators that serve their namespace, wherever those are installed', async () => {
  const team = await governedTeam(cluster, 'curious', [bundle('mine', '1.0.0')]);
  const platform = await cluster.team([bundle('everyones', '2.0.0')], { name: 'platform', group: {} });
  const neighbour = await cluster.team([bundle('theirs', '1.0.0')]);
  await Promise.all([
    team.install('mine', '1.0.0'),
    platform.install('everyones', '2.0.0', { deletionPolicy: 'Uninstall' }),
    neighbour.install('theirs', '1.0.0'),
  ]);
  const listing = async () =>
    (await team.member.kubectl(['get', 'availableoperators', '--no-headers'])).stdout
      .replace(/^\S+ +/gm, '')
      .replace(/ +/g, ' ');
  await expect.poll(listing).toBe('everyones 2.0.0 platform\nmine 1.0.0 curious\n');
  await platform.delete('Subscription', 'everyones');
  await expect.poll(listing).toBe('mine 1.0.0 curious\n');
});

describe('the choice', () => {
  test('stays within the allowed versions and packages, for dependencies too', async () => {
    const packages = [{ name: 'postgres*', version: '^1' }];
    const team = await governedTeam(
      cluster,
      'choosy',
      [
        bundle('postgres', '1.0.0'),
        bundle('postgres', '2.0.0', { replaces: '1.0.0' }),
        bundle('postgres-ui', '1.0.0', { requires: ['miner'] }),
        bundle('miner', '1.0.0'),
      ],
      { packages },
    );
    await team.install('postgres', '1.0.0');
    expect((await team.condition('postgres', 'UpgradeBlocked')).message).toContain(
      'allows only versions ^1 of postgres',
    );
    await team.subscribe('postgres-ui');
    await team.expectRejection(
      'postgres-ui',
      /miner 1\.0\.0 is beyond TeamPolicy choosy, which allows only packages postgres\*/,
    );

    await team.limit({ packages: [{ name: 'postgres*' }, { name: 'miner' }] });
    await team.runs('postgres-ui', '1.0.0');
    await team.runs('postgres', '2.0.0');
  });

  test('stays within the allowed catalogs, by every policy that matches', async () => {
    const team = await governedTeam(cluster, 'doubled', [bundle('picky', '1.0.0')]);
    const second = teamPolicy('baseline', {
      namespaceSelector: { matchLabels: { team: 'doubled' } },
      catalogs: ['olm/approved'],
    });
    await cluster.apply(second);
    await expect.poll(() => team.names('RoleBinding')).toContain('steward-team-baseline-member');
    await team.subscribe('picky');
    await team.expectRejection('picky', /TeamPolicy baseline, which allows only catalogs olm\/approved/);
    await cluster.delete('TeamPolicy', 'baseline');
    await team.expectRejection('picky', /TeamPolicy baseline, which no longer selects this namespace/);
    await cluster.kubectl(['annotate', 'namespace', 'doubled', 'operator-steward.io/governed-']);
    await team.runs('picky', '1.0.0');
  });

  test('stops at maxOperators, though all are asked for at once, and an upgrade is not one more', async () => {
    const names = ['count-a', 'count-b', 'count-c', 'count-d'];
    const team = await governedTeam(
      cluster,
      'few',
      names.map((pkg) => bundle(pkg, '1.0.0')),
      { maxOperators: 2 },
    );
    await Promise.all(names.map((pkg) => team.subscribe(pkg, { deletionPolicy: 'Uninstall' })));
    const reasons = async () =>
      (await Promise.all(names.map((pkg) => team.condition(pkg, 'Ready')))).map((found) => found?.reason);
    await expect
      .poll(async () => (await reasons()).sort())
      .toEqual(['OperatorRunning', 'OperatorRunning', 'PolicyViolation', 'PolicyViolation']);

    const [first] = await team.names('Deployment');
    team.publish(bundle(first, '2.0.0', { replaces: '1.0.0' }));
    await team.runs(first, '2.0.0');
    await team.delete('Subscription', first);
    await expect
      .poll(async () => (await team.names('Deployment')).filter((name) => name !== first))
      .toHaveLength(2);
  });
});

describe('what a bundle would be granted', () => {
  const podHook = (pkg, resource, apiGroup = '') => ({
    webhookdefinitions: [
      {
        ...webhooksFor(pkg).mutating,
        rules: [
          { apiGroups: [apiGroup], apiVersions: ['v1'], resources: [resource], operations: ['CONNECT'] },
        ],
      },
    ],
  });

  const beyond = [
    binding('ClusterRoleBinding', 'needy', 'cluster-admin'),
    { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'top' }, value: 9 },
  ];
  test.each([
    ['needy', { objects: beyond }, /spec\.permissions\.cluster: .*"\*".*clusterObjects: \[PriorityClass\]/],
    ['hooked', podHook('hooked', 'nodes'), /cluster: .*"nodes".*"update"/],
  ])(
    'beyond the policy (%s) is refused with what it needs, and installed once that is added',
    async (pkg, options, pattern) => {
      const team = await governedTeam(cluster, pkg, [bundle(pkg, '1.0.0', options)]);
      await team.subscribe(pkg);
      await team.expectRejection(pkg, pattern);
      expect(await cluster.get('CustomResourceDefinition', crdNameOf(pkg))).toBeUndefined();

      const [plan] = await team.list('InstallPlan');
      const { permissions, clusterObjects } = parse(plan.status.missingRights);
      await team.limit({ ...withCluster(...permissions.cluster), clusterObjects });
      await team.runs(pkg, '1.0.0');
    },
  );

  test('may always include its CRDs, their roles for users and webhooks in its scope, but no spare permissions', async () => {
    const own = { apiGroups: [groupOf('plain')], resources: ['widgets', 'widgets/status'], verbs: ['get'] };
    const objects = [
      clusterRole('plain-viewer', [own], { [`${RBAC}/aggregate-to-view`]: 'true' }),
      binding('ClusterRoleBinding', 'plain', 'never-made'),
      clusterRole('plain-metrics', [{ nonResourceURLs: ['/metrics'], verbs: ['get'] }]),
    ];
    const team = await governedTeam(
      cluster,
      'plain',
      [bundle('plain', '1.0.0', { objects, ...podHook('plain', 'pods/exec') })],
      {
        permissions: { namespaced: [rule('configmaps', 'get')] },
      },
    );
    await team.install('plain', '1.0.0');
    expect(await cluster.names('MutatingWebhookConfiguration', 'olm.owner.namespace=plain')).toHaveLength(1);
    expect(await cluster.names('ClusterRole', 'olm.owner=plain.v1.0.0')).toEqual(['plain-viewer']);
    expect(await team.can('plain', 'create', 'tokenreviews.authentication.k8s.io', null)).toBe(false);
    expect(await team.condition('plain', 'Warnings')).toMatchObject({ reason: 'LeftOutByPolicy' });
  });

  test('may intercept the namespaced objects of a dependency that comes with it', async () => {
    const releases = [
      bundle('guardian', '1.0.0', { requires: ['ward'], ...podHook('guardian', 'widgets', groupOf('ward')) }),
      bundle('ward', '1.0.0'),
    ];
    const team = await governedTeam(cluster, 'guardian', releases);
    await team.install('guardian', '1.0.0');
  });

  test('may intercept an API that is absent, but only such of its objects as are in a namespace', async () => {
    const team = await governedTeam(cluster, 'early', [
      bundle('early', '1.0.0', podHook('early', 'widgets', groupOf('absent'))),
    ]);
    const rules = async () =>
      (await cluster.list('MutatingWebhookConfiguration', 'olm.owner.namespace=early'))[0].webhooks[0].rules;
    await team.member.subscribe('early');
    await team.runs('early', '1.0.0');
    expect(await rules()).toMatchObject([{ scope: 'Namespaced' }]);

    await cluster.apply(widgetCrd('absent', undefined, { scope: 'Cluster' }));
    await expect
      .poll(async () => (await team.condition('early', 'PolicyViolated'))?.message)
      .toMatch(/cluster: .*"widgets"/);
    expect(await rules()).toMatchObject([{ scope: 'Namespaced' }]);
  });

  test('blocks a rollback that asks for more, until the policy is widened', async () => {
    const releases = [bundle('regret', '1.0.0', { clusterRules: [nodes] })];
    const team = await governedTeam(cluster, 'regret', releases, withCluster(nodes));
    await team.install('regret', '1.0.0');
    team.publish(bundle('regret', '2.0.0', { replaces: '1.0.0' }));
    await team.runs('regret', '2.0.0');
    await team.limit({ maxOperators: 0 });
    await expect
      .poll(async () => (await cluster.get('TeamPolicy', 'regret')).status.conditions[1].status)
      .toBe('True');

    await team.member.subscribe('regret', { rollbackTo: '1.0.0' });
    await expect
      .poll(() => team.condition('regret', 'RolledBack'))
      .toMatchObject({ status: 'False', message: expect.stringMatching(/cluster: .*"nodes"/) });
    expect(await team.can('regret', 'get', 'nodes', null)).toBe(false);
    await team.limit(withCluster(nodes));
    await team.runs('regret', '1.0.0');
  });

  test('fails an upgrade that asks for more, in a group that fails forward', async () => {
    const team = await governedTeam(cluster, 'forward', [bundle('forward', '1.0.0')]);
    await team.patch('OperatorGroup', 'steward-team', {
      spec: { upgradeStrategy: 'TechPreviewUnsafeFailForward' },
    });
    await team.install('forward', '1.0.0');
    const state = async () =>
      (await team.member.kubectl(['get', 'subscription/forward', '-o=jsonpath={.status.state}'])).stdout;
    team.publish(bundle('forward', '2.0.0', { replaces: '1.0.0', clusterRules: [nodes] }));
    await expect.poll(state).toBe('UpgradeFailed');
    await team.patch('OperatorGroup', 'steward-team', { spec: { upgradeStrategy: 'Default' } });
    await expect.poll(state).toBe('UpgradePending');
    expect((await team.condition('forward', 'UpgradeBlocked')).message).toContain(
      'spec.permissions.cluster: [{"apiGroups":[""],"resources":["nodes"],"verbs":["get"]}]',
    );
    await team.runs('forward', '1.0.0');
    await team.limit(withCluster(nodes));
    await expect.poll(state).toBe('AtLatestKnown');
  });
});

test('tightening a policy reports violations and removes nothing', async () => {
  const team = await governedTeam(
    cluster,
    'tight',
    [bundle('tight', '1.0.0', { clusterRules: [nodes] })],
    withCluster(nodes),
  );
  await team.install('tight', '1.0.0');
  await team.limit({ packages: [], maxOperators: 0 });

  await expect
    .poll(async () => (await cluster.get('TeamPolicy', 'tight')).status.violations)
    .toEqual([
      {
        namespace: 'tight',
        operator: 'tight.v1.0.0',
        message: expect.stringMatching(/allows no packages.*"nodes"/),
      },
    ]);
  await expect.poll(() => team.condition('tight', 'PolicyViolated')).toMatchObject({ status: 'True' });
  await team.runs('tight', '1.0.0');
  expect(await team.can('tight', 'get', 'nodes', null)).toBe(true);

  await team.limit(withCluster(nodes));
  await expect.poll(() => team.condition('tight', 'PolicyViolated')).toBeUndefined();
});

test('a faulty policy says what is wrong with it', async () => {
  await cluster.apply(
    teamPolicy('faulty', { catalogs: ['community'], packages: [{ name: 'a', version: 'latest' }] }),
  );
  await expect
    .poll(async () => (await cluster.get('TeamPolicy', 'faulty')).status?.conditions[0])
    .toMatchObject({
      status: 'False',
      message:
        'In spec.catalogs, write "community" as namespace/name. In spec.packages, "latest" for a is not a range such as ^1.2.',
    });
});

test('a policy is not charged with the violations of another whose name begins with its own', async () => {
  const team = await governedTeam(cluster, 'pay', [bundle('pay', '1.0.0')]);
  await team.install('pay', '1.0.0');
  await cluster.apply(teamPolicy('pay.eu', { ...teamPolicy('pay').spec, packages: [] }));
  const statusOf = async (name) => (await cluster.get('TeamPolicy', name)).status;
  await expect.poll(() => statusOf('pay.eu')).toMatchObject({ violations: [{ operator: 'pay.v1.0.0' }] });

  await team.limit({ maxOperators: 5 });
  await expect.poll(() => statusOf('pay')).toMatchObject({ observedGeneration: 2 });
  expect((await statusOf('pay')).violations).toBeUndefined();
});
