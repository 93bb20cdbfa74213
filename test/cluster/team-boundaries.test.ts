// Each member here may do anything in the team's namespace, as one who can use an operator's account there might.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { bundle, crdNameOf, deployment, rule, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { governedTeam } from '../support/policies.ts';
import { catalogSource, namespace, operatorGroup } from '../support/team.ts';
import { webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();

const denied = { stderr: expect.stringMatching(/forbidden/i) };
const patch = (target, change) => ({ target, patch: JSON.stringify(change) });

async function mightyTeam(name, bundles = [bundle(name, '1.0.0')], limits = {}) {
  const team = await governedTeam(cluster, name, bundles, limits);
  await cluster.kubectl([
    '-n',
    name,
    'create',
    'rolebinding',
    'all',
    '--clusterrole=cluster-admin',
    `--group=${name}-devs`,
  ]);
  // The API server takes up a guard a moment after it is stored.
  const probes = [
    () =>
      team.member.patch(`namespace/${name}`, { metadata: { labels: { team: null } } }, '--dry-run=server'),
    () =>
      team.member.patch(
        'operatorgroup/steward-team',
        { status: { namespaces: [''] } },
        '--subresource=status',
        '--dry-run=server',
      ),
  ];
  for (const probe of probes)
    await expect.poll(probe).toMatchObject({ stderr: expect.stringContaining('TeamPolicy') });
  return team;
}

describe('a member cannot', () => {
  test('take the namespace out of its policy, or into another', async () => {
    const { member } = await mightyTeam('labelled');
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
    const team = await mightyTeam('forger');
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
    const team = await mightyTeam(name, [
      bundle(name, '1.0.0', { webhookdefinitions: [webhooksFor(name).validating] }),
    ]);
    await team.install(name, '1.0.0');
    await team.member.patch('operatorgroup/steward-team', { spec });
    await team.expectRefusal(name, /beyond TeamPolicy .* The OperatorGroup targets/);

    const label = `olm.operatorgroup.uid/${(await team.get('OperatorGroup', 'steward-team')).metadata.uid}`;
    const [{ webhooks }] = await cluster.list(
      'ValidatingWebhookConfiguration',
      `olm.owner.namespace=${name}`,
    );
    expect(await team.can(name, 'get', 'configmaps', 'kube-system')).toBe(false);
    expect(webhooks[0].namespaceSelector).toEqual({ matchLabels: { [label]: '' } });
    expect(await cluster.names('Namespace', label)).not.toContain('kube-system');
  });

  test('keep the rights in a namespace that has left the scope by suspending', async () => {
    const team = await mightyTeam('clinging');
    await cluster.apply(namespace('lent', { team: 'clinging' }));
    await team.apply(operatorGroup({ targetNamespaces: ['clinging', 'lent'] }, 'steward-team'));
    await team.install('clinging', '1.0.0');
    await expect.poll(() => team.can('clinging', 'get', 'configmaps', 'lent')).toBe(true);
    await team.install('clinging', '1.0.0', { suspend: true });
    await team.apply(operatorGroup({ targetNamespaces: ['clinging'] }, 'steward-team'));
    await expect.poll(() => team.can('clinging', 'get', 'configmaps', 'lent')).toBe(false);
  });

  test('gain rights through patches', async () => {
    const nodes = rule('nodes', 'get');
    const releases = [
      bundle('patcher', '1.0.0', {
        clusterRules: [nodes],
        webhookdefinitions: [webhooksFor('patcher').mutating],
      }),
    ];
    const team = await mightyTeam('patcher', releases, {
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

  test('leave a refused patch to come true when the policy goes', async () => {
    const nodes = rule('nodes', 'get');
    const team = await mightyTeam('patient', [bundle('patient', '1.0.0', { clusterRules: [nodes] })], {
      permissions: { namespaced: [rule('configmaps', 'get')], cluster: [nodes] },
    });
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

  test('reach into a namespace that has gone to another team with new webhook rules', async () => {
    const team = await mightyTeam('former', [
      bundle('former', '1.0.0', { webhookdefinitions: [webhooksFor('former').validating] }),
    ]);
    await cluster.apply(namespace('moved', { team: 'former' }));
    await team.apply(operatorGroup({ targetNamespaces: ['former', 'moved'] }, 'steward-team'));
    await team.install('former', '1.0.0');
    await cluster.apply(namespace('moved', { team: 'someone-else' }));
    await expect.poll(() => team.condition('former', 'PolicyViolated')).toBeDefined();

    const secrets = [
      {
        op: 'add',
        path: '/webhooks/0/rules/-',
        value: { apiGroups: [''], apiVersions: ['v1'], resources: ['secrets'], operations: ['CREATE'] },
      },
    ];
    await team.member.patch('subscription/former', {
      spec: { patches: [patch({ kind: 'ValidatingWebhookConfiguration' }, secrets)] },
    });
    await expect
      .poll(async () => (await team.condition('former', 'PolicyViolated')).message)
      .toMatch(/cluster: .*"secrets"/);
    const [{ webhooks }] = await cluster.list('ValidatingWebhookConfiguration', 'olm.owner.namespace=former');
    expect(webhooks[0].rules).toHaveLength(1);
  });

  test("keep an operator's cluster rights by orphaning it or forging a co-owner, or have another team's objects deleted by a label", async () => {
    const nodes = rule('nodes', 'get');
    const team = await mightyTeam('orphan', [bundle('orphan', '1.0.0', { clusterRules: [nodes] })], {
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
    await team.expectRefusal('edited', /"installplans".*clusterObjects: \[APIService, ClusterRole\]/);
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
    const ownerReferences = [{ ...metadata.ownerReferences[0], uid: owner.metadata.uid }];
    await team.apply({
      apiVersion,
      kind,
      metadata: { name: 'forged', annotations: metadata.annotations, ownerReferences },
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

describe("a team's own catalog", () => {
  const source = (spec) => ({ ...catalogSource('own', ''), spec });
  const expectTrouble = (team, pattern) =>
    expect.poll(async () => (await team.get('CatalogSource', 'own')).status?.message).toMatch(pattern);

  test("reads neither the manager's files nor a host that is not allowed", async () => {
    const team = await mightyTeam('reaching');
    let connections = 0;
    const server = createServer((socket) => {
      connections++;
      socket.destroy();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const host = `127.0.0.1:${(server.address() as any).port}`;

    await team.member.apply(catalogSource('own', 'for-reaching'));
    await expectTrouble(team, /may not read the manager's own files/);
    for (const spec of [{ address: host }, { image: `${host}/catalog:1` }]) {
      await team.member.kubectl(['delete', 'catalogsource/own']);
      await team.member.apply(source({ sourceType: 'grpc', ...spec }));
      await expectTrouble(team, `may not connect to ${host}`);
    }
    expect(connections).toBe(0);

    await team.limit({ registries: [host] });
    await expect.poll(() => connections).toBeGreaterThan(0);
  });

  test("reads no other namespace's Secret or ConfigMap", async () => {
    const team = await mightyTeam('prying');
    await cluster.in('olm').apply({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'private' },
      data: { packages: 'classified' },
    });
    for (const configMap of ['private', '../../olm/configmaps/private', 'olm/private']) {
      await team.member.kubectl(['delete', 'catalogsource/own', '--ignore-not-found']);
      await team.member.apply(
        source({ sourceType: 'configmap', configMap, secrets: ['../../olm/secrets/pull'] }),
      );
      await expectTrouble(team, /private/);
      expect(JSON.stringify((await team.get('CatalogSource', 'own')).status)).not.toContain('classified');
    }
  });

  test("can bring an operator of its own, but cannot change another's CRD by claiming a later version", async () => {
    const other = await cluster.team([bundle('popular', '1.0.0')]);
    await other.install('popular', '1.0.0');
    const stored = await other.apply(widget('popular', 'one', { size: 1 }));
    const team = await mightyTeam('author');
    const releases = [
      bundle('popular', '9.0.0', {
        crds: [widgetCrd('popular', { v1: { size: { type: 'integer', default: 666 } } })],
      }),
      bundle('homemade', '1.0.0'),
    ];
    const data = {
      packages: stringify(
        releases.map(({ pkg, csv }) => ({
          packageName: pkg,
          channels: [{ name: 'stable', currentCSV: csv.metadata.name }],
        })),
      ),
      clusterServiceVersions: stringify(releases.map(({ csv }) => csv)),
      customResourceDefinitions: stringify(releases.flatMap(({ crds }) => crds)),
    };
    await team.member.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'own' }, data });
    await team.member.apply(source({ sourceType: 'configmap', configMap: 'own' }));
    const own = { source: 'own', sourceNamespace: 'author' };

    await team.install('homemade', '1.0.0', own);
    await team.subscribe('popular', own);
    await team.expectRefusal('popular', /a bundle from a team's own catalog may not change it/);
    expect((await cluster.get('CustomResourceDefinition', crdNameOf('popular'))).metadata.generation).toBe(1);
    expect(await other.get(stored, 'one')).toEqual(stored);
  });
});
