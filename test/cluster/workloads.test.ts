// A running operator stays running and repaired, whatever the cluster refuses.
import { rmSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { folderWith, importInto } from '../import/importing.ts';
import { bundle, deployment, rule } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { forbid, governedTeam, teamPolicy } from '../support/policies.ts';
import { catalogSource, namespace, operatorGroup } from '../support/team.ts';
import { webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
// The first ones stop the manager. The slow ones wait for it to retry.
runConcurrently({
  first: ['that an uninstall cuts short', 'without its bundle'],
  slow: ['waits while a policy denies'],
});

const RBAC = 'rbac.authorization.k8s.io';
const object = (apiVersion, kind, name, rest = {}) => ({ apiVersion, kind, metadata: { name }, ...rest });
const roleBinding = (name, role, account) =>
  object(`${RBAC}/v1`, 'RoleBinding', name, {
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [{ kind: 'ServiceAccount', name: account }],
  });
const uidOf = async (team, kind, name) => (await team.get(kind, name))?.metadata.uid;

/** Deletes an object, and gives the one that Steward makes in its place. */
async function repaired(team, kind, name) {
  const uid = await uidOf(team, kind, name);
  await team.delete(kind, name);
  await expect.poll(async () => (await uidOf(team, kind, name)) ?? uid).not.toBe(uid);
  return team.get(kind, name);
}

const REPLICA_SET = { apiVersion: 'apps/v1', kind: 'ReplicaSet' };
const relabelled = (pkg, options = {}) =>
  bundle(pkg, '2.0.0', {
    replaces: '1.0.0',
    deployments: [deployment(pkg, { image: `${pkg}:2`, labels: { name: pkg } })],
    ...options,
  });
const controlledBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
  { apiVersion, kind, name, uid, controller: true },
];
const blocker = async (team, pkg) => (await team.condition(pkg, 'UpgradeBlocked'))?.message;

/** Plays Kubernetes' controllers, which the test control plane does not run. */
async function addPod(team, owner, name) {
  const { metadata } = owner.spec.template;
  const pod = { ...object('v1', 'Pod', name), spec: { containers: [{ name: 'main', image: 'old' }] } };
  const owned = { name, labels: metadata.labels, ownerReferences: controlledBy(owner) };
  await expect.poll(() => team.get('ServiceAccount', 'default')).toBeDefined();
  return team.apply({ ...pod, metadata: owned });
}

async function addReplicaSet(team, name) {
  const owner = await team.get('Deployment', name);
  const { selector, template } = owner.spec;
  const metadata = {
    name: `${name}-old`,
    labels: selector.matchLabels,
    ownerReferences: controlledBy(owner),
  };
  return addPod(
    team,
    await team.apply({ ...REPLICA_SET, metadata, spec: { selector, template } }),
    `${name}-old-1`,
  );
}

describe('a replacement', () => {
  test('is in the plan, and leaves the old pods running until the new ones are available', async () => {
    const webhookdefinitions = [webhooksFor('moving').validating];
    const serving = (selector, externalName) => ({
      webhookdefinitions,
      objects: [
        object('v1', 'Service', 'api', { spec: { selector, ports: [{ port: 80 }] } }),
        object('v1', 'Service', 'upstream', { spec: { type: 'ExternalName', externalName } }),
      ],
    });
    const team = await cluster.team([
      bundle('moving', '1.0.0', serving({ app: 'moving' }, 'old.example.com')),
    ]);
    const served = async () =>
      (await team.list('Service')).map(({ spec }) => spec.selector ?? spec.externalName);
    await team.install('moving', '1.0.0');
    const pod = await addReplicaSet(team, 'moving');
    cluster.rollOut('moving:2', 'pending');
    await team.install('moving', '1.0.0', { installPlanApproval: 'Manual' });
    team.publish(relabelled('moving', serving({ name: 'moving' }, 'new.example.com')));
    expect((await team.pendingPlan('moving.v2.0.0')).status.changes[0].replaced).toEqual([
      expect.stringMatching(
        /^Deployment .*moving: spec.selector cannot .* run until the new ones are available/,
      ),
    ]);
    await team.approve('moving.v2.0.0');
    await expect
      .poll(async () => (await team.csvStatus('moving.v2.0.0'))?.message)
      .toMatch(/is not available/);
    expect((await team.get('Deployment', 'moving')).spec.selector.matchLabels).toEqual({ name: 'moving' });
    expect(await team.get('Pod', 'moving-old-1')).toEqual(pod);
    expect(await served()).toEqual([{ app: 'moving' }, { app: 'moving' }, 'new.example.com']);

    // The first version's Deployment comes back, and adopts its ReplicaSet.
    cluster.rollOut('moving:1.0.0', 'pending');
    await team.subscribe('moving', { rollbackTo: '1.0.0' });
    await expect.poll(async () => (await team.container('moving'))?.image).toBe('moving:1.0.0');
    const ownerReferences = controlledBy(await team.get('Deployment', 'moving'));
    await team.patch(REPLICA_SET, 'moving-old', { metadata: { ownerReferences } });
    cluster.rollOut('moving:1.0.0', 'available');
    await expect.poll(() => team.names('ClusterServiceVersion')).toEqual(['moving.v1.0.0']);
    expect((await team.get(REPLICA_SET, 'moving-old')).metadata.labels).toEqual({ app: 'moving' });
    expect(await team.get('Pod', 'moving-old-1')).toEqual(pod);

    cluster.rollOut('moving:2', 'available');
    await team.install('moving', '2.0.0');
    await expect.poll(async () => [await team.names(REPLICA_SET), await team.names('Pod')]).toEqual([[], []]);
    expect(await served()).toEqual([{ name: 'moving' }, { name: 'moving' }, 'new.example.com']);
  });

  test.concurrent.each([
    ['UPDATE', 'deployments', 'object.spec.template == oldObject.spec.template'],
    ['CREATE', 'deployments', 'false'],
    ['DELETE', 'deployments', 'false'],
    ['CREATE', 'pods', 'false'],
  ])('waits while a policy denies %s of %s', async (operation, resource, expression) => {
    const pkg = `${operation}-${resource}`.toLowerCase();
    const team = await cluster.team([bundle(pkg, '1.0.0')]);
    await team.install(pkg, '1.0.0');
    const uid = await uidOf(team, 'Deployment', pkg);
    const allow = await forbid(cluster, team.name, operation, resource, expression);
    const probe = {
      'update-deployments': ['set', 'image', `deployment/${pkg}`, 'manager=other'],
      'create-deployments': ['create', 'deployment', 'probe', '--image=other'],
      'delete-deployments': ['delete', 'deployment', pkg],
      'create-pods': ['run', 'probe', '--image=other'],
    }[pkg]!;
    await vi.waitUntil(
      async () =>
        (await cluster.kubectl([...probe, '-n', team.name, '--dry-run=server'])).stderr.includes('immutable'),
      { timeout: 45_000 },
    );

    team.publish(relabelled(pkg));
    await expect.poll(() => blocker(team, pkg)).toContain(`no ${operation} of ${resource}`);
    expect(await uidOf(team, 'Deployment', pkg)).toBe(uid);
    await allow();
    await team.runs(pkg, '2.0.0');
  });

  test.concurrent('is not blocked by a policy against pods that no controller owns', async () => {
    const team = await cluster.team([bundle('owned', '1.0.0')]);
    await team.install('owned', '1.0.0');
    await forbid(cluster, team.name, 'CREATE', 'pods', 'has(object.metadata.ownerReferences)');
    const probe = ['run', 'probe', '--image=other', '-n', team.name, '--dry-run=server'];
    await expect.poll(async () => (await cluster.kubectl(probe)).stderr).toContain('no CREATE of pods');
    team.publish(relabelled('owned'));
    await team.runs('owned', '2.0.0');
  });

  test('keeps the pods of a StatefulSet, and is blocked if the new one could not adopt them', async () => {
    const team = await cluster.team();
    const publish = (version, storage, labels) => {
      const template = {
        metadata: { labels },
        spec: {
          containers: [{ name: 'db', image: 'db:1', volumeMounts: [{ name: 'data', mountPath: '/data' }] }],
        },
      };
      const claim = {
        metadata: { name: 'data' },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } },
      };
      const spec = {
        serviceName: 'db',
        selector: { matchLabels: labels },
        template,
        volumeClaimTemplates: [claim],
      };
      const operator = {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name: 'store' },
        spec: deployment('store', { account: 'default' }).spec,
      };
      const manifests = [operator, object('apps/v1', 'StatefulSet', 'db', { spec })];
      return importInto(team.folder, folderWith({ 'all.yaml': manifests }), { package: 'store', version });
    };
    await publish('1.0.0', '1Gi', { app: 'db' });
    await team.apply(catalogSource('catalog', team.name));
    await team.install('store', '1.0.0');
    const pod = await addPod(team, await team.get('StatefulSet', 'db'), 'db-0');

    await publish('2.0.0', '2Gi', { app: 'db' });
    await team.runs('store', '2.0.0');
    const { metadata, spec } = await team.get('StatefulSet', 'db');
    expect(spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe('2Gi');
    await publish('3.0.0', '2Gi', { name: 'db' });
    await expect.poll(() => blocker(team, 'store')).toMatch(/selector does not match its pods/);
    expect([await uidOf(team, 'StatefulSet', 'db'), await uidOf(team, 'Pod', 'db-0')]).toEqual([
      metadata.uid,
      pod.metadata.uid,
    ]);
  });

  test('that an uninstall cuts short leaves no pods behind', async () => {
    const team = await cluster.team();
    const { spec } = deployment('agent', { account: 'default' });
    const { selector, template } = spec;
    const manifests = [
      object('apps/v1', 'Deployment', 'agent', { spec }),
      object('apps/v1', 'DaemonSet', 'node', { spec: { selector, template } }),
    ];
    await importInto(team.folder, folderWith({ 'all.yaml': manifests }), {
      package: 'agent',
      version: '1.0.0',
    });
    await team.apply(catalogSource('catalog', team.name));
    await team.install('agent', '1.0.0', { deletionPolicy: 'Uninstall' });
    for (const generateName of ['node-', 'node-other-']) {
      const metadata = {
        name: `${generateName}1`,
        generateName,
        labels: { 'controller-revision-hash': '1' },
      };
      await team.apply({ apiVersion: 'v1', kind: 'Pod', metadata, spec: template.spec });
    }

    await cluster.stopManager();
    await cluster.kubectl(['delete', 'daemonset', 'node', '-n', team.name]);
    await cluster.kubectl(['delete', 'subscription,csv', '--all', '--wait=false', '-n', team.name]);
    await cluster.startManager();
    await expect.poll(() => team.names('ClusterServiceVersion')).toEqual([]);
    expect(await team.names('Pod')).toEqual(['node-other-1']);
  });

  test('is not needed for a change of strategy', async () => {
    const team = await cluster.team([bundle('single', '1.0.0')]);
    await team.install('single', '1.0.0');
    const uid = await uidOf(team, 'Deployment', 'single');
    const { name, spec } = deployment('single');
    team.publish(
      bundle('single', '2.0.0', {
        replaces: '1.0.0',
        deployments: [{ name, spec: { ...spec, strategy: { type: 'Recreate' } } }],
      }),
    );
    await team.runs('single', '2.0.0');
    expect(await team.get('Deployment', name)).toMatchObject({
      metadata: { uid },
      spec: { strategy: { type: 'Recreate' } },
    });
  });
});

test('Pod Security blocks an upgrade and a change of config for as long as it is enforced', async () => {
  const level = (mode) => ({ [`pod-security.kubernetes.io/${mode}`]: 'baseline' });
  const team = await cluster.team([bundle('rooted', '1.0.0')], { labels: level('enforce') });
  await team.install('rooted', '1.0.0');
  const { spec } = await team.get('Deployment', 'rooted');
  const config = { volumes: [{ name: 'host', hostPath: { path: '/data' } }] };
  await team.subscribe('rooted', { config });
  await expect
    .poll(async () => (await team.csvStatus('rooted.v1.0.0')).message)
    .toMatch(/PodSecurity "baseline.*hostPath/);
  await team.install('rooted', '1.0.0');

  const deployments = [deployment('rooted', { account: 'newcomer', securityContext: { privileged: true } })];
  team.publish(bundle('rooted', '2.0.0', { replaces: '1.0.0', deployments }));
  await expect.poll(() => blocker(team, 'rooted')).toMatch(/PodSecurity "baseline.*privileged/);
  expect((await team.get('Deployment', 'rooted')).spec).toEqual(spec);
  await cluster.apply(namespace(team.name, level('warn')));
  await team.runs('rooted', '2.0.0');
});

describe('while its scope is refused', () => {
  test('an operator is repaired as it was, gains no namespace, and loses those that leave', async () => {
    await cluster.apply(namespace('kept'), namespace('leaving'), namespace('wanted'));
    const webhookdefinitions = [webhooksFor('steady').validating];
    const release = bundle('steady', '1.0.0', { modes: ['MultiNamespace'], webhookdefinitions });
    const team = await cluster.team([release], { group: { targetNamespaces: ['kept', 'leaving'] } });
    await team.install('steady', '1.0.0');
    const { template } = (await team.get('Deployment', 'steady')).spec;
    const [role] = await cluster.in('kept').names('Role');
    const webhookTargets = async () =>
      (await cluster.list('ValidatingWebhookConfiguration', `olm.owner.namespace=${team.name}`))[0]
        .webhooks[0].namespaceSelector.matchExpressions?.[0].values;

    const steps: [string, () => Promise<unknown>][] = [
      [
        'UnsupportedOperatorGroup',
        () => team.apply(operatorGroup({ targetNamespaces: ['kept', 'wanted', team.name] })),
      ],
      ['TooManyOperatorGroups', () => team.apply(operatorGroup({}, 'second'))],
      [
        'NoOperatorGroup',
        () => team.delete('OperatorGroup', 'second').then(() => team.delete('OperatorGroup', 'group')),
      ],
    ];
    for (const [reason, change] of steps) {
      await change();
      await expect.poll(() => team.csvStatus('steady.v1.0.0')).toMatchObject({ phase: 'Failed', reason });
      expect((await repaired(team, 'Deployment', 'steady')).spec.template).toEqual(template);
      await repaired(cluster.in('kept'), 'Role', role);
      expect([await cluster.in('leaving').names('Role'), await cluster.in('wanted').names('Role')]).toEqual([
        [],
        [],
      ]);
      expect(await webhookTargets()).toEqual(['kept']);
    }

    const forged = { metadata: { annotations: { 'olm.targetNamespaces': 'kept,wanted' } } };
    await team.patch('ClusterServiceVersion', 'steady.v1.0.0', forged);
    await expect
      .poll(async () => (await team.get('Deployment', 'steady')).spec.template.metadata.annotations)
      .toMatchObject(forged.metadata.annotations);
    expect(await cluster.in('wanted').names('Role')).toEqual([]);
  });

  test('a scoped install is repaired only as its ServiceAccount', async () => {
    const team = await cluster.team([bundle('scoped', '1.0.0')], {
      name: 'scoped',
      group: { targetNamespaces: ['scoped'], serviceAccountName: 'installer' },
    });
    const binding = roleBinding('installer', 'cluster-admin', 'installer');
    await team.apply(object('v1', 'ServiceAccount', 'installer'), binding);
    await team.install('scoped', '1.0.0');
    await team.delete('OperatorGroup', 'group');
    await team.delete('RoleBinding', 'installer');
    await expect.poll(() => team.can('installer', 'patch', 'deployments.apps')).toBe(false);
    await team.delete('Deployment', 'scoped');
    await expect
      .poll(() => team.csvStatus('scoped.v1.0.0'))
      .toMatchObject({
        reason: 'NoOperatorGroup',
        message: expect.stringMatching(/repaired.*scoped:installer/),
      });
    expect(await team.names('Deployment')).toEqual([]);
    await team.apply(binding);
    await expect.poll(() => team.names('Deployment')).toEqual(['scoped']);
  });
});

test('a namespace that leaves the team is closed to its operators, also to suspended ones', async () => {
  const team = await governedTeam(cluster, 'first', [bundle('first', '1.0.0')]);
  await cluster.apply(namespace('given', { team: 'first' }), namespace('dropped', { team: 'first' }));
  await team.apply(operatorGroup({ targetNamespaces: ['dropped', 'first', 'given'] }, 'steward-team'));
  await team.install('first', '1.0.0');
  const label = `olm.operatorgroup.uid/${await uidOf(team, 'OperatorGroup', 'steward-team')}`;
  await expect.poll(() => cluster.names('Namespace', label)).toEqual(['dropped', 'first', 'given']);

  await cluster.apply(namespace('given', { team: 'second' }));
  await expect.poll(() => team.can('first', 'get', 'configmaps', 'given')).toBe(false);
  await expect
    .poll(() => team.condition('first', 'PolicyViolated'))
    .toMatchObject({ message: expect.stringContaining('no longer selects given') });
  const { template } = (await repaired(team, 'Deployment', 'first')).spec;
  expect(template.metadata.annotations['olm.targetNamespaces']).toBe('dropped,first');
  expect(await team.can('first', 'get', 'configmaps', 'dropped')).toBe(true);

  await team.install('first', '1.0.0', { suspend: true });
  await cluster.apply(namespace('dropped'));
  await expect.poll(() => team.can('first', 'get', 'configmaps', 'dropped')).toBe(false);
  await expect.poll(() => cluster.names('Namespace', label)).toEqual(['first']);
  expect(await team.can('first', 'get', 'configmaps')).toBe(true);
});

test('without its bundle, an operator is repaired from its CSV, which grants nothing new', async () => {
  const objects = [object('v1', 'ConfigMap', 'shipped'), roleBinding('shipped', 'view', 'bare')];
  const team = await cluster.team([
    bundle('bare', '1.0.0', { objects, clusterRules: [rule('nodes', 'get')] }),
  ]);
  await team.install('bare', '1.0.0');
  const { template } = (await team.get('Deployment', 'bare')).spec;
  const [role] = await team.names('Role', 'olm.owner=bare.v1.0.0');
  const policyOfImported = await importWithWebhook(team);
  await cluster.stopManager();
  rmSync(team.folder, { recursive: true });
  await team.delete('CatalogSource', 'catalog');
  for (const name of await cluster.in('olm').names('Secret', 'operator-steward.io/archive'))
    await cluster.in('olm').delete('Secret', name);
  await cluster.startManager();
  await expect.poll(() => team.condition('bare', 'Warnings')).toMatchObject({ reason: 'ContentUnavailable' });

  const secrets = {
    op: 'add',
    path: '/spec/install/spec/clusterPermissions/0/rules/-',
    value: rule('secrets', 'get'),
  };
  await team.patch('ClusterServiceVersion', 'bare.v1.0.0', [secrets], { type: 'json' });
  await repaired(team, 'ServiceAccount', 'bare');
  await repaired(team, 'Role', role);
  expect((await repaired(team, 'Deployment', 'bare')).spec.template).toEqual(template);
  expect([
    await team.can('bare', 'get', 'nodes', null),
    await team.can('bare', 'get', 'secrets', null),
  ]).toEqual([true, false]);
  for (const shipped of objects)
    expect((await team.get(shipped, 'shipped')).metadata.deletionTimestamp).toBeUndefined();
  await expect
    .poll(() => team.condition('hooked', 'Warnings'))
    .toMatchObject({ reason: 'ContentUnavailable' });
  expect(await policyOfImported()).toBe('Fail');
});

/** Installs an imported operator that fills in its own webhook's CA. Gives a function that reads the failure policy. */
async function importWithWebhook(team) {
  const { name, spec } = deployment('hooked', { image: 'hooked:1.0.0', account: 'default' });
  const { admissionReviewVersions, sideEffects, rules } = webhooksFor(name).validating;
  const clientConfig = { service: { name, namespace: 'default' } };
  const webhooks = [
    { name: 'a.hooked.example.com', admissionReviewVersions, sideEffects, rules, clientConfig },
  ];
  const configuration = object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', name, {
    webhooks,
  });
  const service = object('v1', 'Service', name, {
    spec: { selector: { app: name }, ports: [{ port: 443 }] },
  });
  const source = folderWith({
    'all.json': [object('apps/v1', 'Deployment', name, { spec }), service, configuration],
  });
  const policy = async () => (await cluster.get(configuration, name))?.webhooks[0].failurePolicy;

  cluster.rollOut('hooked:1.0.0', 'pending');
  await importInto(team.folder, source, { package: name, version: '1.0.0' });
  await team.subscribe(name);
  await expect.poll(policy).toBe('Ignore');
  cluster.rollOut('hooked:1.0.0', 'available');
  await team.runs(name, '1.0.0');
  return policy;
}

test("a further policy for an operator's own namespace takes none of its team's namespaces from it", async () => {
  const team = await governedTeam(cluster, 'layered', [bundle('layered', '1.0.0')]);
  await cluster.apply(namespace('layered-apps', { team: 'layered' }));
  await team.apply(operatorGroup({ targetNamespaces: ['layered', 'layered-apps'] }));
  await team.install('layered', '1.0.0');
  const { template } = (await team.get('Deployment', 'layered')).spec;

  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': 'layered' } };
  await cluster.apply(teamPolicy('further', { namespaceSelector }));
  await expect.poll(() => team.condition('layered', 'PolicyViolated')).toBeDefined();
  expect(await team.can('layered', 'get', 'configmaps', 'layered-apps')).toBe(true);
  expect((await team.get('Deployment', 'layered')).spec.template).toEqual(template);
});
