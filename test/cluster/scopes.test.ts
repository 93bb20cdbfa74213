import { expect, test } from 'vitest';
import { grant } from '../support/access.ts';
import { bundle, groupOf, rule } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { namespace, operatorGroup } from '../support/team.ts';
import { webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
runConcurrently();

const DEPLOYING = { apiGroups: ['apps'], resources: ['deployments'], verbs: ['*'] };
const targetsOnPod = async (team, name) =>
  (await team.get('Deployment', name)).spec.template.metadata.annotations['olm.targetNamespaces'];

/** Of some namespaces, those in which the operator may read ConfigMaps. */
async function reach(team, account, candidates) {
  const outcomes = await Promise.all(candidates.map((name) => team.can(account, 'get', 'configmaps', name)));
  return candidates.filter((_, index) => outcomes[index]);
}

test.each([
  ['own', ['own'], ['own']],
  ['single', ['red'], ['single', 'red']],
  ['multi', ['blue', 'red'], ['multi', 'red', 'blue']],
  ['all', [], ['all', 'red', 'blue', 'default']],
])(
  'in mode %s, an operator has permissions in its targets and at home, and nowhere else',
  async (name, targets, reached) => {
    await cluster.apply(namespace('red'), namespace('blue'));
    const team = await cluster.team([bundle(name, '1.0.0')], { name, group: { targetNamespaces: targets } });
    await team.install(name, '1.0.0');

    await expect.poll(() => reach(team, name, [name, 'red', 'blue', 'default'])).toEqual(reached);
    expect(await team.can(name, 'list', 'configmaps')).toBe(false);
    expect(await team.can(name, 'list', 'namespaces', null)).toBe(name === 'all');
    expect(await targetsOnPod(team, name)).toBe(targets.join(','));
    expect(await cluster.in('red').names('ClusterServiceVersion')).toEqual([]);
  },
);

test('permissions follow a selector as namespaces come and go', async () => {
  await cluster.apply(namespace('shop-a', { area: 'shop' }));
  const team = await cluster.team([bundle('follower', '1.0.0')], {
    group: { selector: { matchLabels: { area: 'shop' } } },
  });
  await team.install('follower', '1.0.0');

  await cluster.apply(namespace('shop-b', { area: 'shop' }));
  await expect.poll(() => reach(team, 'follower', ['shop-a', 'shop-b'])).toEqual(['shop-a', 'shop-b']);
  await cluster.apply(namespace('shop-a', { area: 'other' }));
  await expect.poll(() => reach(team, 'follower', ['shop-a', 'shop-b'])).toEqual(['shop-b']);
  await expect.poll(() => targetsOnPod(team, 'follower')).toBe('shop-b');
  expect((await team.get('OperatorGroup', 'group')).status.namespaces).toEqual(['shop-b']);
});

test("a group's label follows its targets, whether listed or selected, and a global group has none", async () => {
  await cluster.apply(namespace('north'), namespace('south', { side: 'south' }));
  const team = await cluster.team();
  const label = `olm.operatorgroup.uid/${(await team.get('OperatorGroup', 'group')).metadata.uid}`;
  for (const [spec, labelled] of [
    [{ targetNamespaces: ['north', 'south'] }, ['north', 'south']],
    [{ targetNamespaces: ['north'] }, ['north']],
    [{ selector: { matchLabels: { side: 'south' } } }, ['south']],
    [{}, []],
  ]) {
    await team.apply(operatorGroup(spec));
    await expect.poll(() => cluster.names('Namespace', label)).toEqual(labelled);
  }
});

test('a CSV fails under each mode that it lacks, until it is given that mode', async () => {
  const csvWith = (...modes) => bundle('modal', '1.0.0', { crds: [], rules: null, modes }).csv;
  const team = await cluster.team();
  const expectStatus = () => expect.poll(() => team.csvStatus('modal.v1.0.0'));
  await team.apply(csvWith());
  for (const [mode, targetNamespaces] of Object.entries({
    OwnNamespace: [team.name],
    SingleNamespace: ['default'],
    MultiNamespace: ['default', 'olm'],
    AllNamespaces: [],
  })) {
    await team.apply(operatorGroup({ targetNamespaces }));
    await expectStatus().toMatchObject({
      phase: 'Failed',
      reason: 'UnsupportedOperatorGroup',
      message: expect.stringContaining(`needs install mode ${mode}`),
    });
    await team.apply(csvWith(mode));
    await expectStatus().toMatchObject({ phase: 'Succeeded' });
  }
});

test('narrowing a global group withdraws the promoted permissions, even from an operator that cannot work with less', async () => {
  const team = await cluster.team([bundle('wide', '1.0.0', { modes: ['AllNamespaces'] })], { group: {} });
  await team.install('wide', '1.0.0');
  await team.apply(operatorGroup({ targetNamespaces: [team.name] }));

  await expect
    .poll(() => team.csvStatus('wide.v1.0.0'))
    .toMatchObject({ phase: 'Failed', reason: 'UnsupportedOperatorGroup' });
  await expect.poll(() => reach(team, 'wide', [team.name, 'default'])).toEqual([team.name]);

  await team.apply(operatorGroup({}));
  await team.runs('wide', '1.0.0');
  await expect.poll(() => reach(team, 'wide', ['default'])).toEqual(['default']);
});

test('two teams run one operator side by side, but overlapping scopes are refused and harm nobody', async () => {
  const release = bundle('shared', '1.0.0');
  const [first, second] = [await cluster.team([release]), await cluster.team([release])];
  await Promise.all([first.install('shared', '1.0.0'), second.install('shared', '1.0.0')]);

  const third = await cluster.team([release], { group: { targetNamespaces: [first.name] } });
  await third.subscribe('shared');
  await expect
    .poll(() => third.condition('shared', 'Ready'))
    .toMatchObject({
      status: 'False',
      message: expect.stringContaining(first.name),
    });
  expect(await third.names('ClusterServiceVersion')).toEqual([]);
  await first.runs('shared', '1.0.0');

  await first.delete('Subscription', 'shared');
  const listedApis = async () =>
    (await first.get('OperatorGroup', 'group')).metadata.annotations?.['olm.providedAPIs'];
  await expect.poll(listedApis).toBe('Widget.v1.shared.example.com');
  await first.delete('ClusterServiceVersion', 'shared.v1.0.0');
  await third.runs('shared', '1.0.0');
  await expect.poll(listedApis).toBe('');
});

test('a right that someone adds to the CSV is not granted', async () => {
  const team = await cluster.team([bundle('greedy', '1.0.0')]);
  await team.install('greedy', '1.0.0');
  const added = {
    op: 'add',
    path: '/spec/install/spec/permissions/0/rules/-',
    value: rule('secrets', 'get'),
  };
  await team.patch('ClusterServiceVersion', 'greedy.v1.0.0', [added], { type: 'json' });

  await expect
    .poll(() => team.csvStatus('greedy.v1.0.0'))
    .toMatchObject({ phase: 'Pending', reason: 'RequirementsNotMet' });
  expect(await team.can('greedy', 'get', 'secrets')).toBe(false);
});

test("a namespace's admins may use an operator's API", async () => {
  const team = await cluster.team([bundle('usable', '1.0.0')]);
  await team.install('usable', '1.0.0');
  await cluster.kubectl([
    '-n',
    team.name,
    'create',
    'rolebinding',
    'lead',
    '--clusterrole=admin',
    `--serviceaccount=${team.name}:lead`,
  ]);
  await expect.poll(() => team.can('lead', 'create', `widgets.${groupOf('usable')}`)).toBe(true);
  expect(await team.can('lead', 'create', 'subscriptions.operators.coreos.com')).toBe(false);
});

test('a group with a service account says all that the account lacks at once, and goes on when that is applied', async () => {
  await cluster.apply(namespace('tended'));
  const release = bundle('scoped', '1.0.0', {
    clusterRules: [rule('nodes', 'get')],
    webhookdefinitions: [webhooksFor('scoped').validating],
  });
  const team = await cluster.team([release], {
    name: 'scoped',
    group: { targetNamespaces: ['tended'], serviceAccountName: 'installer' },
  });
  const complaint = async () => (await team.condition('scoped', 'Ready'))?.message;
  const groupStatus = async () => (await team.get('OperatorGroup', 'group')).status;
  await team.subscribe('scoped');
  await expect.poll(complaint).toMatch(/ServiceAccount installer, which does not exist/);
  await expect.poll(groupStatus).toMatchObject({
    conditions: [
      { reason: 'ServiceAccountNotFound' },
      { type: 'Ready', status: 'False' },
      { type: 'Reconciling' },
    ],
  });

  await team.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'installer' } });
  await expect
    .poll(complaint)
    .toMatch(/system:serviceaccount:scoped:installer, lacks \d+ rules cluster-wide/);
  expect(await team.names('ClusterServiceVersion')).toEqual([]);

  const [plan] = await team.list('InstallPlan');
  expect(plan.status.phase).toBe('Failed');
  expect(new Set(plan.status.plan.map(({ status }) => status))).toEqual(new Set(['Unknown']));
  expect((await cluster.kubectl(['apply', '-f=-'], { input: plan.status.missingRights })).stderr).toBe('');
  await team.runs('scoped', '1.0.0');
  await expect
    .poll(() => team.list('InstallPlan'))
    .toMatchObject([{ metadata: { uid: plan.metadata.uid }, status: { phase: 'Complete' } }]);
  expect(await team.can('installer', 'create', 'customresourcedefinitions.apiextensions.k8s.io', null)).toBe(
    false,
  );
  expect(await team.can('installer', 'get', 'secrets', 'tended')).toBe(false);
  await expect.poll(groupStatus).toMatchObject({ serviceAccountRef: { name: 'installer' } });
});

test.each([
  [
    'granted',
    (team) => grant(cluster, team.name, { kind: 'ServiceAccount', name: 'installer' }, [DEPLOYING]),
  ],
  ['relieved', (team) => team.apply(operatorGroup({ targetNamespaces: [team.name] }))],
])("a CSV that failed for its group's account recovers once that is %s", async (name, fix) => {
  const team = await cluster.team([], {
    name,
    group: { targetNamespaces: [name], serviceAccountName: 'installer' },
  });
  await team.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'installer' } },
    bundle(name, '1.0.0', { crds: [], rules: null }).csv,
  );
  const expectStatus = () => expect.poll(() => team.csvStatus(`${name}.v1.0.0`));
  await expectStatus().toMatchObject({
    phase: 'Failed',
    message: expect.stringMatching(/deployments.* forbidden/),
  });
  await fix(team);
  await expectStatus().toMatchObject({ phase: 'Succeeded' });
});
