// Each member here may do anything in the team's namespace, as one who can use an operator's account there might.
import { describe, expect, test } from 'vitest';
import { replaceWord } from '../../src/meta/strings.ts';
import { bundle, deployment, rule, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { governedTeam, mightyTeam } from '../support/policies.ts';
import { namespace, operatorGroup } from '../support/team.ts';
import { webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
runConcurrently();

const denied = { stderr: expect.stringMatching(/forbidden/i) };
const patch = (target, change) => ({ target, patch: JSON.stringify(change) });

describe('a member cannot', () => {
  test('take the namespace out of its policy, or into another', async () => {
    const { member } = await mightyTeam(cluster, 'labelled');
    for (const flags of [[], ['--subresource=status']]) {
      expect(
        await member.patch('namespace/labelled', { metadata: { labels: { team: 'other' } } }, ...flags),
      ).toMatchObject(denied);
    }
    expect(
      (await member.patch('namespace/labelled', { metadata: { labels: { note: 'fine' } } })).stderr,
    ).toBe('');
  });

  test("forge a CSV, a plan, a status or a revision, nor touch the team's policy", async () => {
    const team = await mightyTeam(cluster, 'forger');
    const { member } = team;
    await team.install('forger', '1.0.0');
    const [plan] = await team.list('InstallPlan');
    const [revision] = (await cluster.list('OperatorRevision')).filter(
      ({ spec }) => spec.namespace === 'forger',
    );
    const attempts = await Promise.all([
      member.apply(bundle('fake', '1.0.0').csv),
      member.patch('csv/forger.v1.0.0', { metadata: { annotations: { 'olm.targetNamespaces': '' } } }),
      member.patch('csv/forger.v1.0.0', { status: { phase: 'Failed' } }, '--subresource=status'),
      member.apply({ ...plan, metadata: { name: 'fake', annotations: plan.metadata.annotations } }),
      member.patch(`installplan/${plan.metadata.name}`, {
        metadata: { annotations: { 'operator-steward.io/intent': '{}' } },
      }),
      member.patch(
        `installplan/${plan.metadata.name}`,
        { status: { phase: 'Installing' } },
        '--subresource=status',
      ),
      member.patch('subscription/forger', { status: { installedCSV: 'other' } }, '--subresource=status'),
      member.patch(`operatorrevision/${revision.metadata.name}`, { spec: { state: 'Superseded' } }),
      member.patch('teampolicy/forger', { spec: { maxOperators: 99 } }),
    ]);
    expect(attempts).toMatchObject(attempts.map(() => denied));
  });

  test.each([
    ['listed', { targetNamespaces: ['listed', 'kube-system'] }],
    [
      'selected',
      {
        targetNamespaces: null,
        selector: { matchExpressions: [{ key: 'nothing', operator: 'DoesNotExist' }] },
      },
    ],
    ['global', { targetNamespaces: null }],
  ])('widen the OperatorGroup beyond the team (%s)', async (name, spec) => {
    const team = await mightyTeam(cluster, name, [
      bundle(name, '1.0.0', { webhookdefinitions: [webhooksFor(name).validating] }),
    ]);
    await team.install(name, '1.0.0');
    await team.member.patch('operatorgroup/steward-team', { spec });
    await team.expectRejection(name, /beyond TeamPolicy .* The OperatorGroup targets/);

    const label = `olm.operatorgroup.uid/${(await team.get('OperatorGroup', 'steward-team')).metadata.uid}`;
    const [{ webhooks }] = await cluster.list(
      'ValidatingWebhookConfiguration',
      `olm.owner.namespace=${name}`,
    );
    expect(await team.can(name, 'get', 'configmaps', 'kube-system')).toBe(false);
    expect(webhooks[0].namespaceSelector).toEqual({ matchLabels: { [label]: '' } });
    expect(await cluster.names('Namespace', label)).not.toContain('kube-system');
  });

  test('keep the permissions in a namespace that has left the scope by suspending', async () => {
    const team = await mightyTeam(cluster, 'clinging');
    await cluster.apply(namespace('lent', { team: 'clinging' }));
    await team.apply(operatorGroup({ targetNamespaces: ['clinging', 'lent'] }, 'steward-team'));
    await team.install('clinging', '1.0.0');
    await expect.poll(() => team.can('clinging', 'get', 'configmaps', 'lent')).toBe(true);
    await team.install('clinging', '1.0.0', { suspend: true });
    await team.apply(operatorGroup({ targetNamespaces: ['clinging'] }, 'steward-team'));
    await expect.poll(() => team.can('clinging', 'get', 'configmaps', 'lent')).toBe(false);
  });

  test('gain permissions through patches', async () => {
    const nodes = rule('nodes', 'get');
    const releases = [
      bundle('patcher', '1.0.0', {
        clusterRules: [nodes],
        webhookdefinitions: [webhooksFor('patcher').mutating],
      }),
    ];
    const team = await mightyTeam(cluster, 'patcher', releases, {
      permissions: { namespaced: [rule('configmaps', 'get')], cluster: [nodes] },
    });
    await team.install('patcher', '1.0.0');
    const ownApi = { apiGroups: ['patcher.example.com'], resources: ['widgets'], verbs: ['*'] };
    const [groupRole] = await cluster.names(
      'ClusterRole',
      'olm.owner.kind=OperatorGroup,olm.owner.namespace=patcher',
    );
    for (const [attempt, pattern] of [
      [patch({ kind: 'ClusterRole' }, { rules: [rule('secrets', 'get')] }), /cluster: .*"secrets"/],
      [patch({ kind: 'Role' }, { rules: [rule('secrets', 'list')] }), /namespaced: .*"secrets"/],
      [
        patch({ kind: 'ClusterRoleBinding', name: 'patcher.*' }, { roleRef: { name: 'cluster-admin' } }),
        /cluster: .*"\*"/,
      ],
      [
        patch({ kind: 'ClusterRoleBinding', name: 'patcher.*' }, { roleRef: { name: 'to-come' } }),
        /cluster: .*"\*"/,
      ],
      [
        patch(
          { kind: 'ClusterRole' },
          {
            metadata: { labels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } },
            rules: [ownApi],
          },
        ),
        /clusterObjects: \[ClusterRole\]/,
      ],
      [
        patch({ kind: 'MutatingWebhookConfiguration' }, [
          { op: 'replace', path: '/webhooks/0/rules/0/apiGroups', value: ['rbac.authorization.k8s.io'] },
        ]),
        /could change what Steward writes/,
      ],
      [
        patch({ kind: 'ClusterRoleBinding', name: 'patcher.*' }, { roleRef: { name: groupRole } }),
        /cluster: .*"\*"/,
      ],
      [patch({ kind: 'ClusterRole' }, { Rules: [rule('secrets', 'get')] }), /differ only in case/],
      [
        patch({ kind: 'ClusterRole' }, { aggregationRule: { clusterRoleSelectors: [{}] } }),
        /cluster: .*"\*"/,
      ],
      [
        patch({ kind: 'MutatingWebhookConfiguration' }, [
          { op: 'remove', path: '/webhooks/0/namespaceSelector' },
        ]),
        /"widgets".*"update"/,
      ],
    ]) {
      await team.member.patch('subscription/patcher', { spec: { patches: [attempt] } });
      await expect
        .poll(async () => (await team.condition('patcher', 'PolicyViolated'))?.message)
        .toMatch(pattern);
      expect(await team.can('patcher', 'list', 'secrets')).toBe(false);
      expect(await team.can('patcher', 'get', 'secrets', 'default')).toBe(false);
    }
    const [{ webhooks }] = await cluster.list('MutatingWebhookConfiguration', 'olm.owner.namespace=patcher');
    expect(Object.keys(webhooks[0].namespaceSelector.matchLabels)).toHaveLength(1);
  });

  test('keep permissions past an uninstall by labelling them to be kept', async () => {
    const nodes = rule('nodes', 'get');
    const team = await mightyTeam(
      cluster,
      'hoarder',
      [bundle('hoarder', '1.0.0', { clusterRules: [nodes] })],
      {
        permissions: { namespaced: [rule('configmaps', 'get')], cluster: [nodes] },
      },
    );
    await team.install('hoarder', '1.0.0', { deletionPolicy: 'Uninstall' });
    const kept = { metadata: { labels: { 'operator-steward.io/keep': 'true' } } };
    await team.member.patch('subscription/hoarder', {
      spec: { patches: ['ClusterRole', 'ClusterRoleBinding'].map((kind) => patch({ kind }, kept)) },
    });
    await expect
      .poll(async () => (await team.condition('hoarder', 'PolicyViolated'))?.message)
      .toMatch(/would outlive the operator/);
    await team.member.kubectl(['delete', 'subscription/hoarder']);
    await expect.poll(() => team.can('hoarder', 'get', 'nodes', null)).toBe(false);
  });

  test("intercept everyone's objects of a cluster-scoped CRD because it is the bundle's own", async () => {
    const crds = [widgetCrd('wide', undefined, { scope: 'Cluster' })];
    const team = await mightyTeam(cluster, 'wide', [
      bundle('wide', '1.0.0', { crds, webhookdefinitions: [webhooksFor('wide').mutating] }),
    ]);
    await team.member.subscribe('wide');
    await team.expectRejection('wide', /cluster: .*"widgets".*"update"/);
    expect(await cluster.names('MutatingWebhookConfiguration', 'olm.owner.namespace=wide')).toEqual([]);
  });

  test('adopt what is outside the namespace, even once the policy is gone', async () => {
    const settings = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } };
    const priority = {
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'platform' },
      value: 9,
    };
    const team = await mightyTeam(
      cluster,
      'adopter',
      [bundle('near', '1.0.0', { objects: [settings] }), bundle('far', '1.0.0', { objects: [priority] })],
      { clusterObjects: ['PriorityClass'] },
    );
    await team.member.apply(settings);
    const platforms = await cluster.apply(priority);
    for (const pkg of ['near', 'far']) await team.member.subscribe(pkg, { adopt: true });
    await team.runs('near', '1.0.0');
    await team.expectRejection('far', /PriorityClass platform exists and is not Steward's/);

    await cluster.delete('TeamPolicy', 'adopter');
    await expect.poll(() => team.names('RoleBinding')).not.toContain('steward-team-adopter-member');
    const [plan] = (await team.list('InstallPlan')).filter(({ status }) => status.phase === 'Failed');
    await team.patch('InstallPlan', plan.metadata.name, { status: null }, { subresource: 'status' });
    await expect
      .poll(async () => (await team.get('InstallPlan', plan.metadata.name)).status?.phase)
      .toBe('Failed');
    expect(await cluster.get(priority, 'platform')).toEqual(platforms);
  });

  test('leave a refused patch to come true when the policy goes', async () => {
    const nodes = rule('nodes', 'get');
    const team = await mightyTeam(
      cluster,
      'patient',
      [bundle('patient', '1.0.0', { clusterRules: [nodes] })],
      {
        permissions: { namespaced: [rule('configmaps', 'get')], cluster: [nodes] },
      },
    );
    const violation = async () => (await team.condition('patient', 'PolicyViolated'))?.message;
    await team.install('patient', '1.0.0');
    await team.member.patch('subscription/patient', {
      spec: { patches: [patch({ kind: 'ClusterRole' }, { rules: [rule('secrets', 'get')] })] },
    });
    await expect.poll(violation).toMatch(/beyond TeamPolicy patient/);

    await cluster.delete('TeamPolicy', 'patient');
    await expect.poll(violation).toMatch(/No TeamPolicy selects/);
    expect(await team.can('patient', 'get', 'secrets', null)).toBe(false);
    await cluster.kubectl(/kubectl (.*)$/.exec(await violation())![1].split(' '));
    await expect.poll(() => team.can('patient', 'get', 'secrets', null)).toBe(true);
  });

  test('reach into a namespace that has gone to another team with its webhooks', async () => {
    const team = await mightyTeam(cluster, 'former', [
      bundle('former', '1.0.0', { webhookdefinitions: [webhooksFor('former').validating] }),
    ]);
    await cluster.apply(namespace('moved', { team: 'former' }));
    await team.apply(operatorGroup({ targetNamespaces: ['former', 'moved'] }, 'steward-team'));
    await team.install('former', '1.0.0');
    await cluster.apply(namespace('moved', { team: 'someone-else' }));
    await expect.poll(() => team.condition('former', 'PolicyViolated')).toBeDefined();

    const label = `olm.operatorgroup.uid/${(await team.get('OperatorGroup', 'steward-team')).metadata.uid}`;
    const [{ webhooks }] = await cluster.list('ValidatingWebhookConfiguration', 'olm.owner.namespace=former');
    expect(webhooks[0].namespaceSelector).toEqual({ matchLabels: { [label]: '' } });
    await expect.poll(() => cluster.names('Namespace', label)).toEqual(['former']);
  });

  test("keep an operator's cluster permissions by orphaning it or forging a co-owner, or have another team's objects deleted by a label", async () => {
    const nodes = rule('nodes', 'get');
    const team = await mightyTeam(cluster, 'orphan', [bundle('orphan', '1.0.0', { clusterRules: [nodes] })], {
      permissions: { namespaced: [rule('configmaps', 'get')], cluster: [nodes] },
    });
    const victim = await cluster.team([bundle('victim', '1.0.0', { clusterRules: [nodes] })]);
    const annotations = { 'operatorframework.io/installed-alongside-0': `${victim.name}/victim.v1.0.0` };
    const patches = [patch({ kind: 'ClusterRoleBinding' }, { metadata: { annotations } })];
    await Promise.all([team.install('orphan', '1.0.0', { patches }), victim.install('victim', '1.0.0')]);
    const labels = {
      'olm.owner': 'victim.v1.0.0',
      'olm.owner.namespace': victim.name,
      [`operators.coreos.com/victim.${victim.name}`]: '',
    };
    await team.member.patch('deployment/orphan', { metadata: { labels } });

    await team.member.kubectl(['delete', 'subscription/orphan']);
    await team.member.kubectl(['delete', 'csv/orphan.v1.0.0', '--cascade=orphan', '--wait=false']);
    await expect.poll(() => cluster.names('ClusterRoleBinding', 'olm.owner.namespace=orphan')).toEqual([]);
    await victim.runs('victim', '1.0.0');
    expect(await victim.can('victim', 'get', 'nodes', null)).toBe(true);
  });
});

describe('without the guards, which an admin passes', () => {
  test('an edit of the CSV still gains nothing', async () => {
    const team = await governedTeam(cluster, 'edited', [bundle('edited', '1.0.0')]);
    await team.install('edited', '1.0.0');
    const api = {
      group: 'metrics.k8s.io',
      version: 'v1beta1',
      kind: 'PodMetrics',
      name: 'pods',
      deploymentName: 'edited',
    };
    const owned = [{ name: 'installplans.operators.coreos.com', kind: 'InstallPlan', version: 'v1alpha1' }];
    await team.patch('ClusterServiceVersion', 'edited.v1.0.0', {
      spec: { apiservicedefinitions: { owned: [api] }, customresourcedefinitions: { owned } },
    });
    await team.expectRejection('edited', /"installplans".*clusterObjects: \[APIService, ClusterRole\]/);
    expect(await cluster.get('APIService', 'v1beta1.metrics.k8s.io')).toBeUndefined();
    expect(
      await cluster.get('ClusterRole', 'installplans.operators.coreos.com-v1alpha1-admin'),
    ).toBeUndefined();
  });

  test('a forged plan or CSV still installs nothing', async () => {
    const releases = [bundle('allowed', '1.0.0'), bundle('barred', '1.0.0')];
    const team = await governedTeam(cluster, 'planned', releases, { packages: [{ name: 'allowed' }] });
    const free = await cluster.team();
    await free.subscribe('barred', {
      source: 'planned',
      sourceNamespace: 'olm',
      installPlanApproval: 'Manual',
    });
    const { metadata, spec, apiVersion, kind } = await free.pendingPlan('barred.v1.0.0');
    const owner = await team.subscribe('barred');
    const { annotations, ownerReferences } = replaceWord(
      metadata,
      metadata.ownerReferences[0].uid,
      owner.metadata.uid,
    );
    await team.apply({
      apiVersion,
      kind,
      metadata: { name: 'forged', annotations, ownerReferences },
      spec: { ...spec, approved: true },
    });
    await expect
      .poll(async () => (await team.get('InstallPlan', 'forged')).status?.message)
      .toMatch(/allows only packages allowed/);

    await team.apply(
      bundle('handmade', '1.0.0', { crds: [], rules: [], deployments: [deployment('handmade')] }).csv,
    );
    await expect.poll(() => team.csvStatus('handmade.v1.0.0')).toMatchObject({ reason: 'PolicyViolation' });
    expect(await team.names('Deployment')).toEqual([]);
  });
});
