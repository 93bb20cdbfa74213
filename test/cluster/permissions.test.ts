// An operator's permissions change only through its own Subscription or OperatorGroup, and within its TeamPolicy.
import { describe, expect, test } from 'vitest';
import { bundle, rule } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { ANYTHING, governedTeam, mightyTeam, teamPolicy } from '../support/policies.ts';
import { namespace } from '../support/team.ts';

const cluster = useCluster();
// This test stops the manager.
runConcurrently({ first: ['while the manager is down'] });

const LIFT = 'operator-steward.io/governed-';
const patch = (kind, change, name?) => ({ target: { kind, name }, patch: JSON.stringify(change) });
const rbac = (kind, name, body) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  metadata: { name },
  ...body,
});
const violation = (team, pkg) => async () => (await team.condition(pkg, 'PolicyViolated'))?.message ?? '';

describe('when a policy lapses', () => {
  test('by deletion, what it refused stays out and what runs is repaired, until an admin lifts the limits', async () => {
    const greedy = bundle('greedy', '1.0.0', { clusterRules: [rule('secrets', 'get')] });
    const releases = [greedy, bundle('modest', '1.0.0'), bundle('modest', '2.0.0', { replaces: '1.0.0' })];
    const packages = [{ name: 'greedy' }, { name: 'modest', version: '^1' }];
    const team = await mightyTeam(cluster, 'deleted', releases, { packages });
    await team.install('modest', '1.0.0');
    await team.subscribe('greedy');
    await team.expectRejection('greedy', /"secrets"/);

    await cluster.delete('TeamPolicy', 'deleted');
    await team.expectRejection('greedy', new RegExp(`kubectl annotate namespace deleted ${LIFT}`));
    await expect.poll(violation(team, 'modest')).toMatch(LIFT);
    const [role] = await team.names('Role', 'olm.permissions.hash');
    await team.delete('Role', role);
    await expect.poll(() => team.names('Role')).toContain(role);
    expect((await team.member.kubectl(['annotate', 'namespace', 'deleted', LIFT])).stderr).toMatch(
      /only the platform team/,
    );
    expect(await team.names('ClusterServiceVersion')).toEqual(['modest.v1.0.0']);

    await cluster.kubectl(['annotate', 'namespace', 'deleted', LIFT]);
    await team.runs('greedy', '1.0.0');
    await team.runs('modest', '2.0.0');
  });

  test('a policy with the same limits takes its place, and a laxer one does not', async () => {
    const greedy = bundle('renamed', '1.0.0', { clusterRules: [rule('secrets', 'get')] });
    const team = await governedTeam(cluster, 'renamed', [greedy]);
    const beside = (name, limits = {}) => ({ ...teamPolicy('renamed', limits), metadata: { name } });
    await team.subscribe('renamed');
    await cluster.apply(beside('same'), beside('laxer', { permissions: { cluster: ANYTHING } }));
    await cluster.delete('TeamPolicy', 'renamed');
    await team.expectRejection('renamed', /^(?!.*TeamPolicy renamed).*TeamPolicy same.*"secrets"/s);

    await cluster.delete('TeamPolicy', 'same');
    await team.expectRejection('renamed', /TeamPolicy same, which no longer selects/);
    expect(await team.names('ClusterServiceVersion')).toEqual([]);
    await cluster.kubectl(['annotate', 'namespace', 'renamed', LIFT]);
    await team.runs('renamed', '1.0.0');
  });

  test('while the manager is down, what it refused stays out', async () => {
    const greedy = bundle('unseen', '1.0.0', { clusterRules: [rule('secrets', 'get')] });
    const team = await governedTeam(cluster, 'unseen', [greedy]);
    await team.subscribe('unseen');
    await team.expectRejection('unseen', /"secrets"/);

    await cluster.stopManager();
    await cluster.delete('TeamPolicy', 'unseen');
    await cluster.startManager();
    await team.expectRejection('unseen', new RegExp(`kubectl annotate namespace unseen ${LIFT}`));
    expect(await team.names('ClusterServiceVersion')).toEqual([]);
    expect(await team.can('unseen', 'get', 'secrets', null)).toBe(false);
  });

  test('by a mistyped label, what it withheld is not put back, and its operators still count', async () => {
    const nodes = rule('nodes', 'get');
    const releases = [bundle('first', '1.0.0', { clusterRules: [nodes] }), bundle('second', '1.0.0')];
    const limits = { maxOperators: 1, permissions: { namespaced: ANYTHING, cluster: [nodes] } };
    const team = await governedTeam(cluster, 'typo', releases, limits);
    await team.install('first', '1.0.0');
    await team.limit({ maxOperators: 1 });
    await expect.poll(violation(team, 'first')).toMatch(/"nodes"/);
    const bindings = () => cluster.names('ClusterRoleBinding', 'olm.owner.namespace=typo');
    await cluster.delete('ClusterRoleBinding', (await bindings())[0]);

    await cluster.apply(namespace('typo', { team: 'tpyo' }));
    await expect.poll(violation(team, 'first')).toMatch(LIFT);
    expect(await bindings()).toEqual([]);
    const sibling = await cluster.team([], { group: null, labels: { team: 'typo' } });
    await sibling.subscribe('second', { source: 'typo', sourceNamespace: 'olm' });
    await expect
      .poll(async () => (await sibling.condition('second', 'Ready'))?.message)
      .toMatch(/allows 1 operator/);

    await cluster.apply(teamPolicy('tpyo', limits));
    await expect.poll(bindings).toHaveLength(1);
    await sibling.runs('second', '1.0.0');
  });
});

describe('two installs that ship one role', () => {
  const RESOURCES = ['nodes', 'secrets', 'pods'];
  const held = async (team, pkg) => {
    const answers = await Promise.all(RESOURCES.map((resource) => team.can(pkg, 'get', resource, null)));
    return RESOURCES.filter((_, at) => answers[at]).join();
  };
  const bound = (pkg) =>
    rbac('ClusterRoleBinding', pkg, {
      roleRef: { kind: 'ClusterRole', name: pkg },
      subjects: [{ kind: 'ServiceAccount', name: pkg }],
    });
  const line = (pkg, rolesFor) => [
    bundle(pkg, '1.0.0', { objects: [...rolesFor('nodes'), bound(pkg)] }),
    bundle(pkg, '2.0.0', { objects: [...rolesFor('secrets'), bound(pkg)], replaces: '1.0.0' }),
  ];

  test("each have their own release's permissions, through upgrade, rollback, patch and uninstall", async () => {
    const releases = line('split', (resource) => [
      rbac('ClusterRole', 'split', { rules: [rule(resource, 'get')] }),
    ]);
    const [a, b] = [await cluster.team(releases), await cluster.team(releases)];
    const both = () => Promise.all([held(a, 'split'), held(b, 'split')]);
    const named = async () => (await cluster.get('ClusterRole', 'split'))?.rules[0].resources;
    const spec = { version: '1.0.0', deletionPolicy: 'Uninstall' };
    for (const team of [a, b]) await team.install('split', '1.0.0', spec);

    await b.install('split', '2.0.0', { ...spec, version: '2.0.0' });
    await expect.poll(both).toEqual(['nodes', 'secrets']);
    await b.install('split', '1.0.0', { ...spec, rollbackTo: '1.0.0' });
    await expect.poll(both).toEqual(['nodes', 'nodes']);
    const patches = [patch('ClusterRole', { rules: [rule('pods', 'get')] }, 'split')];
    await b.patch('Subscription', 'split', { spec: { patches } });
    await expect.poll(both).toEqual(['nodes', 'pods']);
    expect(await named()).toEqual(['nodes']);

    await a.delete('Subscription', 'split');
    await expect.poll(named).toEqual(['pods']);
    await expect.poll(both).toEqual(['', 'pods']);
    await b.delete('Subscription', 'split');
    await expect
      .poll(async () => (await cluster.names('ClusterRole')).filter((name) => name.startsWith('split')))
      .toEqual([]);
  });

  test("keep an aggregate's parts apart though they come at once, and both gather an admin's", async () => {
    const labels = { 'part-of-sum': 'yes' };
    const part = (resource) =>
      rbac('ClusterRole', '', {
        metadata: { name: `sum-${resource}`, labels },
        rules: [rule(resource, 'get')],
      });
    const releases = line('sum', (resource) => [
      rbac('ClusterRole', 'sum', { aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] } }),
      part(resource),
    ]);
    const [a, b] = [await cluster.team(releases), await cluster.team(releases)];
    await cluster.apply(part('pods'));
    await Promise.all([a.install('sum', '1.0.0', { version: '1.0.0' }), b.install('sum', '2.0.0')]);
    await expect
      .poll(() => Promise.all([held(a, 'sum'), held(b, 'sum')]))
      .toEqual(['nodes,pods', 'secrets,pods']);
  });

  test('stay apart though one has dropped the role and only binds it', async () => {
    const releases = line('lent', (resource) => [
      rbac('ClusterRole', 'lent', { rules: [rule(resource, 'get')] }),
    ]);
    const platform = await cluster.team(releases);
    await platform.install('lent', '1.0.0', { version: '1.0.0' });
    const team = await governedTeam(cluster, 'lent', releases, {
      permissions: { namespaced: ANYTHING, cluster: [rule('nodes', 'get')] },
    });
    await team.install('lent', '1.0.0', {
      version: '1.0.0',
      patches: [patch('ClusterRole', { $patch: 'delete' }, 'lent')],
    });
    await platform.install('lent', '2.0.0', { version: '2.0.0' });
    await expect
      .poll(() => Promise.all([held(team, 'lent'), held(platform, 'lent')]))
      .toEqual(['nodes', 'secrets']);
  });

  test('are checked by what is really bound, so a team may join an install that has more', async () => {
    const releases = line('checked', (resource) => [
      rbac('ClusterRole', 'checked', { rules: [rule(resource, 'get')] }),
    ]);
    const platform = await cluster.team(releases);
    await platform.install('checked', '2.0.0');
    const team = await governedTeam(cluster, 'checked', releases, {
      permissions: { namespaced: ANYTHING, cluster: [rule('nodes', 'get')] },
    });
    await team.install('checked', '1.0.0', {
      version: '1.0.0',
      patches: [patch('Deployment', { spec: { replicas: 2 } })],
    });
    expect([await held(team, 'checked'), await held(platform, 'checked')]).toEqual(['nodes', 'secrets']);
    expect(await team.condition('checked', 'Warnings')).toBeUndefined();
    expect(await team.condition('checked', 'PolicyViolated')).toBeUndefined();
  });
});

test("a team's patches and config reach no account that is beyond its policy, now or later", async () => {
  const team = await governedTeam(cluster, 'borrow', [bundle('borrow', '1.0.0')], {
    permissions: { namespaced: [rule('configmaps', 'get')] },
  });
  const promote = (account) =>
    cluster.kubectl([
      'create',
      'clusterrolebinding',
      `admin-${account}`,
      '--clusterrole=cluster-admin',
      `--serviceaccount=borrow:${account}`,
    ]);
  await team.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'deployer' } });
  await team.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/service-account-token',
    metadata: { name: 'token', annotations: { 'kubernetes.io/service-account.name': 'deployer' } },
  });
  await promote('deployer');
  const config = { env: [{ name: 'LEVEL', value: 'debug' }] };
  await team.install('borrow', '1.0.0', { config });
  const template = async () => (await team.get('Deployment', 'borrow')).spec.template;
  const before = await template();

  const runAs = (serviceAccountName) => ({
    patches: [patch('Deployment', { spec: { template: { spec: { serviceAccountName } } } })],
  });
  for (const [spec, message] of [
    [runAs('deployer'), /borrow\/deployer, whose permissions are beyond/],
    [runAs('to-come'), /borrow\/to-come, which does not exist/],
    [{ config: { envFrom: [{ secretRef: { name: 'token' } }] } }, /borrow\/deployer/],
    [{ config }, /^$/],
  ] as const) {
    await team.subscribe('borrow', spec);
    await expect.poll(violation(team, 'borrow')).toMatch(message);
    expect(await template()).toEqual(before);
  }
  await promote('borrow');
  await expect.poll(violation(team, 'borrow')).toMatch(/borrow\/borrow, whose permissions are beyond/);
});

test('a change that would reach the node is refused, and the operator repaired without it, until an admin allows it', async () => {
  const team = await governedTeam(cluster, 'node', [bundle('node', '1.0.0')], {
    permissions: { namespaced: [rule('configmaps', 'get')] },
  });
  const env = [{ name: 'LEVEL', value: 'debug' }];
  await team.install('node', '1.0.0', { config: { env } });
  const pod = async () => (await team.get('Deployment', 'node'))?.spec.template.spec;
  const before = await pod();
  const expectRepair = async () => {
    await team.delete('Deployment', 'node');
    await expect.poll(pod).toEqual(before);
  };

  await team.subscribe('node', { patches: [patch('Deployment', [{ op: 'remove', path: '/absent' }])] });
  await team.expectRejection('node', /cannot be applied/);
  await expectRepair();

  await team.subscribe('node', { patches: [patch('Deployment', { spec: { replicas: -1 } })] });
  await team.expectRejection('node', /spec.replicas/);
  await expectRepair();

  const volumes = [{ name: 'root', hostPath: { path: '/data' } }];
  await team.subscribe('node', { config: { volumes } });
  await expect.poll(violation(team, 'node')).toMatch(/Deployment node\/node has hostPath/);
  await expectRepair();
  expect(await violation(team, 'node')()).toMatch('hostPath');

  await cluster.kubectl(['label', 'namespace', 'node', 'pod-security.kubernetes.io/enforce=privileged']);
  await expect.poll(pod).toMatchObject({ volumes });
  await expect.poll(violation(team, 'node')).toBe('');
});
