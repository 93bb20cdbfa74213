// What operators create and store beside their own objects outlasts whatever Steward does to those.
import { beforeAll, describe, expect, test } from 'vitest';
import { planTeardown, runTasks } from '../../src/apply/remove/teardown.ts';
import { previewRemoval } from '../../src/client/queries/removal-preview.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { configMaps } from '../../src/meta/builtin.ts';
import { accessTo } from '../support/access.ts';
import { bundle, crdNameOf, deployment, rule, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { serveWebhooks, webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();
// The first and the last ones stop the manager. The slow one waits for it to retry.
runConcurrently({
  first: [
    'outlasts a CSV that is deleted while no manager runs',
    'with no revision is followed',
    'is put back with a deleted generated Secret',
  ],
  last: ['removing Steward'],
  slow: ['has its operator repaired while a dead webhook'],
});

const CSV = 'ClusterServiceVersion';
const uninstall = { deletionPolicy: 'Uninstall' };
const base64 = (text) => Buffer.from(text).toString('base64');
const object = (kind, name, rest = {}, apiVersion = 'v1') => ({
  apiVersion,
  kind,
  metadata: { name },
  ...rest,
});
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }, dependent, controller?) => ({
  ...dependent,
  metadata: { ...dependent.metadata, ownerReferences: [{ apiVersion, kind, name, uid, controller }] },
});
const claim = (name) =>
  object('PersistentVolumeClaim', name, {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });
const webhook = (name, service) => ({
  ...object('ValidatingWebhookConfiguration', name, {}, 'admissionregistration.k8s.io/v1'),
  webhooks: [
    {
      name: 'a.example.com',
      clientConfig: { service },
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    },
  ],
});
const RBAC = 'rbac.authorization.k8s.io';
const adminBinding = (name, subject) =>
  object(
    'ClusterRoleBinding',
    name,
    { subjects: [subject], roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' } },
    `${RBAC}/v1`,
  );

beforeAll(() => cluster.apply(widgetCrd('global', undefined, { scope: 'Cluster' })));

/** Plays the operator: one object for each owner, in kinds that are not its own. */
async function createOwned(team, pkg, version) {
  const [role] = await cluster.list('ClusterRole', `olm.owner=${pkg}.v${version}`);
  const created = [
    ownedBy(await team.get('Deployment', pkg), claim('of-deployment')),
    ownedBy(await team.get(CSV, `${pkg}.v${version}`), object('Secret', 'of-csv')),
    ownedBy(await team.get('ServiceAccount', pkg), object('ConfigMap', 'of-account')),
    ownedBy(await team.get('OperatorCondition', `${pkg}.v${version}`), widget(pkg, 'of-condition')),
    ownedBy(role, widget('global', pkg)),
    ownedBy(role, object('StorageClass', pkg, { provisioner: 'example.com/disk' }, 'storage.k8s.io/v1')),
  ];
  const applied: any[] = [];
  for (const dependent of created) applied.push(await team.apply(dependent));
  return applied;
}

/** An object whose owners are all there, or that has none, is safe from the garbage collector for good. */
async function expectSafe(team, created) {
  const stateOf = async (made) => {
    const { metadata } = (await team.get(made, made.metadata.name)) ?? { metadata: {} };
    const owners = await Promise.all(
      (metadata.ownerReferences ?? []).map(async (owner) => {
        const live = (await team.get(owner, owner.name))?.metadata;
        return live?.uid === owner.uid && !live.deletionTimestamp;
      }),
    );
    return [made.metadata.name, metadata.uid, metadata.deletionTimestamp, owners.every(Boolean)];
  };
  await expect
    .poll(() => Promise.all(created.map(stateOf)))
    .toEqual(created.map(({ metadata }) => [metadata.name, metadata.uid, undefined, true]));
}

async function deleteAndAwaitCsv(team, name) {
  const uidOf = async () => (await team.get(CSV, name))?.metadata.uid;
  const before = await uidOf();
  await team.delete(CSV, name);
  await expect.poll(async () => (await uidOf()) ?? before).not.toBe(before);
  await expect.poll(() => team.csvStatus(name)).toMatchObject({ phase: 'Succeeded' });
}

async function unsubscribe(team, pkg) {
  await team.delete('Subscription', pkg);
  await expect.poll(() => team.get('Subscription', pkg)).toBeUndefined();
}

describe('what the operator created', () => {
  const clusterRules = [rule('nodes', 'get')];

  test('outlasts an upgrade that drops its owners, though their ReplicaSets and pods go', async () => {
    const team = await cluster.team([bundle('moved', '1.0.0', { clusterRules })]);
    await team.install('moved', '1.0.0');
    const created = await createOwned(team, 'moved', '1.0.0');
    const { spec } = deployment('moved');
    const labelled = (made) => ({ ...made, metadata: { ...made.metadata, labels: { app: 'moved' } } });
    const replicaSet = await team.apply(
      ownedBy(
        await team.get('Deployment', 'moved'),
        labelled(object('ReplicaSet', 'moved-1', { spec }, 'apps/v1')),
        true,
      ),
    );
    const pod = (name) => labelled(object('Pod', name, { spec: spec.template.spec }));
    await team.apply(ownedBy(replicaSet, pod('moved-1-a'), true), pod('debug'));
    created.push(await team.apply(ownedBy(replicaSet, object('Secret', 'of-replica-set'))));

    const deployments = [deployment('renamed', { account: 'moved' })];
    team.publish(bundle('moved', '2.0.0', { replaces: '1.0.0', deployments }));
    await team.runs('moved', '2.0.0');
    await expect.poll(() => team.names('Deployment')).toEqual(['renamed']);
    await expect.poll(() => team.names('ReplicaSet')).toEqual([]);
    expect(await team.names('Pod')).toEqual(['debug']);
    await expectSafe(team, created);
  });

  test('outlasts an uninstall, but for what would call it or grant to its account', async () => {
    const team = await cluster.team([bundle('gone', '1.0.0', { clusterRules })]);
    await team.install('gone', '1.0.0', uninstall);
    const created = await createOwned(team, 'gone', '1.0.0');
    const [role] = await cluster.list('ClusterRole', 'olm.owner=gone.v1.0.0');
    const service = (name, app) =>
      object('Service', name, { spec: { selector: { app }, ports: [{ port: 443 }] } });
    await team.apply(
      service('own', 'gone'),
      service('other', 'other'),
      object('Deployment', 'other', { spec: deployment('other').spec }, 'apps/v1'),
      ownedBy(
        role,
        adminBinding('gone-account', { kind: 'ServiceAccount', name: 'gone', namespace: team.name }),
      ),
      ownedBy(
        role,
        adminBinding('gone-operand', { kind: 'ServiceAccount', name: 'operand', namespace: team.name }),
      ),
      ownedBy(role, webhook('gone-owned', { name: 'absent', namespace: team.name })),
      webhook('gone-unowned', { name: 'own', namespace: team.name }),
      webhook('gone-unrelated', { name: 'other', namespace: team.name }),
    );

    await unsubscribe(team, 'gone');
    expect(await team.names('Deployment')).toEqual(['other']);
    expect(await cluster.names('ClusterRole', 'olm.owner=gone.v1.0.0')).toEqual([]);
    const hooks = async () =>
      (await cluster.names('ValidatingWebhookConfiguration')).filter((name) => name.startsWith('gone-'));
    await expect.poll(hooks).toEqual(['gone-unrelated']);
    await expect.poll(() => team.can('gone', 'get', 'secrets', null)).toBe(false);
    expect(await team.can('operand', 'get', 'secrets', null)).toBe(true);
    await expectSafe(team, created);
  });

  test('keeps what its pods need through an uninstall, but no permission', async () => {
    const priority = object('PriorityClass', 'operand', { value: 1 }, 'scheduling.k8s.io/v1');
    const objects = [
      object('ConfigMap', 'script'),
      object('ConfigMap', 'spare'),
      object('Secret', 'pull'),
      priority,
    ];
    const team = await cluster.team([bundle('host', '1.0.0', { objects, clusterRules })]);
    await team.install('host', '1.0.0', uninstall);
    const { selector, template } = deployment('operand', { account: 'host' }).spec;
    Object.assign(template.spec, {
      volumes: [{ name: 'script', configMap: { name: 'script' } }],
      imagePullSecrets: [{ name: 'pull' }],
      priorityClassName: 'operand',
    });
    await team.apply(object('StatefulSet', 'operand', { spec: { selector, template } }, 'apps/v1'));
    const needed = await Promise.all(
      [object('ServiceAccount', 'host'), objects[0], objects[2], priority].map((one) =>
        team.get(one, one.metadata.name),
      ),
    );
    const { keptObjects } = await previewRemoval(
      accessTo(cluster),
      { namespace: team.name, name: 'host' },
      'Uninstall',
    );
    expect(keptObjects.map(({ name }) => name).sort()).toEqual(['host', 'operand', 'pull', 'script']);

    await unsubscribe(team, 'host');
    await expectSafe(team, needed);
    await expect.poll(() => team.get('ConfigMap', 'spare')).toBeUndefined();
    await expect.poll(() => team.can('host', 'get', 'nodes', null)).toBe(false);
  });

  test('outlasts a CSV that is deleted while no manager runs, with or without its Subscription', async () => {
    const packages = ['again', 'final'];
    const teams: any[] = [];
    const created: any[] = [];
    for (const pkg of packages) {
      teams.push(await cluster.team([bundle(pkg, '1.0.0', { clusterRules })]));
      await teams.at(-1).install(pkg, '1.0.0');
      created.push(await createOwned(teams.at(-1), pkg, '1.0.0'));
    }
    const [again, final] = teams;
    const before = await again.get('Deployment', 'again');
    await cluster.stopManager();
    await final.delete('Subscription', 'final');
    await final.delete(CSV, 'final.v1.0.0');
    await Promise.all([deleteAndAwaitCsv(again, 'again.v1.0.0'), cluster.startManager()]);

    const after = await again.get('Deployment', 'again');
    expect([after.metadata.uid, after.spec.template]).toEqual([before.metadata.uid, before.spec.template]);
    expect(after.metadata.ownerReferences).toMatchObject([
      { uid: (await again.get(CSV, 'again.v1.0.0')).metadata.uid },
    ]);
    await expect.poll(() => final.names(CSV)).toEqual([]);
    expect(await final.names('Deployment')).toEqual([]);
    await expectSafe(again, created[0]);
    await expectSafe(final, created[1]);
  });

  test('outlasts a purge that deletes the CRD which owns it', async () => {
    const team = await cluster.team([bundle('purged', '1.0.0')]);
    await team.install('purged', '1.0.0', { deletionPolicy: 'Purge' });
    const crd = () => cluster.get('CustomResourceDefinition', crdNameOf('purged'));
    const created = await team.apply(ownedBy(await crd(), object('Secret', 'of-crd')));
    await unsubscribe(team, 'purged');
    await expect.poll(crd).toBeUndefined();
    await expectSafe(team, [created]);
    const roles = async () =>
      (await cluster.names('ClusterRole')).filter((name) => name.startsWith(crdNameOf('purged')));
    await expect.poll(roles).toEqual([]);
  });

  test('keeps no permission in force by holding up the deletion of a binding, which comes back if it is wanted', async () => {
    const target = await cluster.team([], { group: null });
    const team = await cluster.team([bundle('slow', '1.0.0')], {
      name: 'slow',
      group: { targetNamespaces: ['slow', target.name] },
    });
    await team.install('slow', '1.0.0');
    const [
      {
        metadata: { name },
      },
    ] = await target.list('RoleBinding');
    const hold = (finalizers) => target.patch('RoleBinding', name, { metadata: { finalizers } });
    const retarget = (...more) =>
      team.patch('OperatorGroup', 'group', { spec: { targetNamespaces: ['slow', ...more] } });
    const mayRead = () => team.can('slow', 'get', 'configmaps', target.name);
    const accepted = async () =>
      (await team.get('Deployment', 'slow')).spec.template.metadata.annotations['olm.targetNamespaces'];
    await hold(['example.com/slow']);
    await retarget();
    await expect
      .poll(async () => (await target.get('RoleBinding', name)).metadata.deletionTimestamp)
      .toBeDefined();
    await expect.poll(mayRead).toBe(false);
    await expect.poll(accepted).toBe('slow');

    await retarget(target.name);
    await expect.poll(accepted).toContain(target.name);
    await hold(null);
    await expect.poll(mayRead).toBe(true);
  });

  test('is not exposed to a deletion in the foreground', async () => {
    const team = await cluster.team([bundle('front', '1.0.0')]);
    await team.install('front', '1.0.0');
    const attempt = (cascade) =>
      cluster.kubectl([
        '-n',
        team.name,
        'delete',
        'csv',
        'front.v1.0.0',
        `--cascade=${cascade}`,
        '--dry-run=server',
      ]);
    await expect
      .poll(async () => (await attempt('foreground')).stderr)
      .toMatch(/without --cascade=foreground/);
    expect(await attempt('background')).toMatchObject({ exitCode: 0 });
  });
});

describe('a deleted CSV', () => {
  test('comes back as it was approved, though its catalog has since changed or dropped it', async () => {
    const team = await cluster.team([bundle('fixed', '1.0.0')]);
    await team.install('fixed', '1.0.0');
    await team.offer(bundle('fixed', '1.0.0', { image: 'other:9', clusterRules: [rule('secrets', 'get')] }));
    await team.patch(CSV, 'fixed.v1.0.0', { spec: { displayName: 'edited' } });
    await deleteAndAwaitCsv(team, 'fixed.v1.0.0');
    expect((await team.get(CSV, 'fixed.v1.0.0')).spec.displayName).toBe('fixed');

    await team.delete('CatalogSource', 'catalog');
    await deleteAndAwaitCsv(team, 'fixed.v1.0.0');
    expect((await team.container('fixed')).image).toBe('fixed:1.0.0');
    expect(await team.can('fixed', 'get', 'secrets', null)).toBe(false);
    expect(await team.names('InstallPlan')).toHaveLength(1);

    // Without its finalizer the CSV is gone before Steward can record it.
    const { metadata, spec } = await team.get('Deployment', 'fixed');
    await team.delete(CSV, 'fixed.v1.0.0');
    await team.patch(CSV, 'fixed.v1.0.0', { metadata: { finalizers: null } }).catch(ignoring(404));
    await expect
      .poll(async () => (await team.get('Deployment', 'fixed'))?.metadata.ownerReferences)
      .toMatchObject([{ uid: expect.not.stringMatching(metadata.ownerReferences[0].uid) }]);
    await team.runs('fixed', '1.0.0');
    expect((await team.get('Deployment', 'fixed')).spec.template).toEqual(spec.template);
  });

  test('keeps its history, by which it counts as having run though it now fails', async () => {
    const team = await cluster.team([bundle('tired', '1.0.0')]);
    await team.install('tired', '1.0.0');
    await team.delete('OperatorGroup', 'group');
    const { uid } = (await team.get(CSV, 'tired.v1.0.0')).metadata;
    await team.delete(CSV, 'tired.v1.0.0');
    const phasesOfNew = async () => {
      const csv = await team.get(CSV, 'tired.v1.0.0');
      return (
        csv?.metadata.uid !== uid && csv?.status?.phase && csv.status.conditions.map(({ phase }) => phase)
      );
    };
    await expect.poll(phasesOfNew).toEqual(expect.arrayContaining(['Succeeded', 'Failed']));
  });

  test('goes on holding up the purge of what it depends on', async () => {
    const team = await cluster.team([
      bundle('base', '1.0.0'),
      bundle('app', '1.0.0', { requires: ['base'] }),
    ]);
    await team.install('base', '1.0.0', { deletionPolicy: 'Purge' });
    await team.install('app', '1.0.0');
    const stored = await team.apply(widget('base', 'precious'));
    await team.delete('Subscription', 'base');
    await expect
      .poll(() => team.condition('base', 'RemovalBlocked'))
      .toMatchObject({ reason: 'WaitingForDependents' });
    await deleteAndAwaitCsv(team, 'app.v1.0.0');
    await expectSafe(team, [stored]);
  });

  test('owns its objects again though its Subscription is suspended', async () => {
    const team = await cluster.team([bundle('paused', '1.0.0')]);
    await team.install('paused', '1.0.0');
    await team.install('paused', '1.0.0', { suspend: true });
    await deleteAndAwaitCsv(team, 'paused.v1.0.0');
    const { uid } = (await team.get(CSV, 'paused.v1.0.0')).metadata;
    expect((await team.get('Deployment', 'paused')).metadata.ownerReferences).toMatchObject([{ uid }]);
  });

  test('has its operator repaired while a dead webhook holds up the deletion, but for that webhook', async () => {
    const webhookdefinitions = [webhooksFor('stuck').validating];
    const team = await cluster.team([bundle('stuck', '1.0.0', { webhookdefinitions })]);
    await team.install('stuck', '1.0.0');
    const pod = await serveWebhooks(team, 'stuck');
    const csv = await team.get(CSV, 'stuck.v1.0.0');
    const stored = await team.apply(ownedBy(csv, widget('stuck', 'precious')));
    const hooks = () => cluster.list('ValidatingWebhookConfiguration', 'olm.owner=stuck.v1.0.0');
    pod.stop();
    const probe = () => team.patch(stored, 'precious', { spec: { size: 2 } }, { dryRun: true }).catch(String);
    await expect.poll(probe).toMatch(/failed calling webhook/);
    await team.patch(CSV, 'stuck.v1.0.0', {
      metadata: { finalizers: [...csv.metadata.finalizers, 'example.com/hold'] },
    });
    await team.delete(CSV, 'stuck.v1.0.0');
    await expect
      .poll(async () => (await team.condition('stuck', 'Ready')).message)
      .toMatch(/admission webhook/);

    const { uid } = (await team.get('Deployment', 'stuck')).metadata;
    await team.delete('Deployment', 'stuck');
    await expect.poll(async () => (await team.get('Deployment', 'stuck'))?.metadata.uid ?? uid).not.toBe(uid);
    const repaired = await team.get('Deployment', 'stuck');
    expect(repaired.metadata.ownerReferences ?? []).toEqual([]);

    const [hook] = await hooks();
    await cluster.delete(hook, hook.metadata.name);
    await expect
      .poll(async () => (await team.get(stored, 'precious')).metadata.ownerReferences ?? [])
      .toEqual([]);
    // With its dependents free, only the finalizer holds the CSV, and the webhook is put back.
    await expect.poll(hooks).toHaveLength(1);
    await team.patch(CSV, 'stuck.v1.0.0', { metadata: { finalizers: [] } });
    const owners = async () => (await team.get('Deployment', 'stuck')).metadata.ownerReferences;
    await expect.poll(owners).toMatchObject([{ uid: expect.not.stringMatching(csv.metadata.uid) }]);
    await team.runs('stuck', '1.0.0');
    await expectSafe(team, [stored, repaired]);
  });

  test('is upgraded in place if its plan is approved at the same moment', async () => {
    const team = await cluster.team([bundle('hasty', '1.0.0')]);
    await team.install('hasty', '1.0.0');
    await team.install('hasty', '1.0.0', { installPlanApproval: 'Manual' });
    team.publish(bundle('hasty', '2.0.0', { replaces: '1.0.0' }));
    await team.pendingPlan('hasty.v2.0.0');
    const { uid } = (await team.get('Deployment', 'hasty')).metadata;
    await team.delete(CSV, 'hasty.v1.0.0');
    await team.approve('hasty.v2.0.0');
    await team.runs('hasty', '2.0.0');
    expect((await team.get('Deployment', 'hasty')).metadata.uid).toBe(uid);
  });

  test('with no revision is followed only by a version to which an edge leads', async () => {
    const team = await cluster.team([bundle('edge', '3.0.0')]);
    await cluster.stopManager();
    await team.subscribe('edge');
    const status = { installedCSV: 'edge.v1.0.0', lastUpdated: new Date().toISOString() };
    await team.patch('Subscription', 'edge', { status }, { subresource: 'status' });
    await cluster.startManager();
    await expect
      .poll(async () => (await team.condition('edge', 'ResolutionFailed'))?.message)
      .toMatch(/had edge.v1.0.0, so it starts there/);

    team.publish(bundle('edge', '3.0.0', { annotations: { 'olm.skipRange': '<3.0.0' } }));
    await team.runs('edge', '3.0.0');
  });

  test('halfway through an upgrade leaves the operator running, whichever go', async () => {
    const team = await cluster.team([bundle('midway', '1.0.0')]);
    await team.install('midway', '1.0.0');
    const { uid } = (await team.get('Deployment', 'midway')).metadata;
    cluster.rollOut('midway:2.0.0', 'pending');
    team.publish(bundle('midway', '2.0.0', { replaces: '1.0.0' }));
    await expect.poll(() => team.csvStatus('midway.v2.0.0')).toMatchObject({ phase: 'Installing' });
    await expect
      .poll(async () => (await team.get('Subscription', 'midway')).status.installedCSV)
      .toBe('midway.v2.0.0');

    await Promise.all(['1.0.0', '2.0.0'].map((version) => team.delete(CSV, `midway.v${version}`)));
    cluster.rollOut('midway:2.0.0', 'available');
    await team.runs('midway', '2.0.0');
    await expect.poll(() => team.names(CSV)).toEqual(['midway.v2.0.0']);
    expect((await team.get('Deployment', 'midway')).metadata.uid).toBe(uid);
  });
});

describe('a key that someone stored in a shipped object', () => {
  const shipped = {
    plain: object('Secret', 'plain', { data: { own: base64('x') } }),
    text: object('Secret', 'text', { stringData: { key: 'changeme' } }),
    blank: object('Secret', 'blank', { data: { key: '' } }),
    silent: object('Secret', 'silent', { data: { own: base64('x') } }),
    binary: object('ConfigMap', 'binary', { data: { own: 'x' } }),
    untouched: object('ConfigMap', 'untouched', { data: { own: 'x' } }),
  };
  const stored = ['binary', 'blank', 'plain', 'silent', 'text'];

  test('outlasts an upgrade, a reinstall and an uninstall, however it was written', async () => {
    const team = await cluster.team([bundle('vault', '1.0.0', { objects: Object.values(shipped) })]);
    await team.install('vault', '1.0.0', uninstall);
    await team.patch('Secret', 'plain', { data: { key: base64('mine') } });
    await team.patch('Secret', 'text', { stringData: { key: 'mine' } });
    await team.patch('ConfigMap', 'binary', { binaryData: { key: base64('mine') } });
    for (const name of ['blank', 'silent'])
      await team.apply(object('Secret', name, { stringData: { key: 'mine' } }));
    // A later apply without the key leaves it in place, and no field manager on record for it.
    await team.apply(object('Secret', 'silent'));
    const values = () =>
      Promise.all(
        stored.map(async (name) => {
          const { data, binaryData } = (await team.get(shipped[name], name)) ?? {};
          return { ...data, ...binaryData }.key;
        }),
      );
    const mine = stored.map(() => base64('mine'));

    const next = [
      object('Secret', 'plain'),
      object('Secret', 'silent'),
      shipped.text,
      shipped.blank,
      shipped.untouched,
    ];
    team.publish(bundle('vault', '2.0.0', { replaces: '1.0.0', objects: next }));
    await team.runs('vault', '2.0.0');
    expect(await values()).toEqual(mine);
    expect(Object.keys((await team.get('Secret', 'silent')).data)).toEqual(['key']);
    await expect
      .poll(async () => (await team.csvStatus('vault.v2.0.0')).differences)
      .toContainEqual({ object: `Secret ${team.name}/text`, field: 'data.key', writer: 'admin' });

    await deleteAndAwaitCsv(team, 'vault.v2.0.0');
    expect(await values()).toEqual(mine);
    // A restore would bring an owner reference back with the uid of a CSV that is gone.
    for (const name of stored)
      expect((await team.get(shipped[name], name)).metadata.ownerReferences).toBeUndefined();

    await unsubscribe(team, 'vault');
    expect(await values()).toEqual(mine);
    expect(await team.get('ConfigMap', 'untouched')).toBeUndefined();
    await team.install('vault', '2.0.0');
    expect(await values()).toEqual(mine);

    await team.patch('Secret', 'text', { data: { key: null } });
    await expect.poll(async () => (await team.get('Secret', 'text')).data?.key).toBe(base64('changeme'));
  });

  test('is told from a value that OLM wrote for an earlier release', async () => {
    const settings = (key) => object('ConfigMap', 'settings', { data: { key } });
    const team = await cluster.team([bundle('former', '2.0.0', { objects: [settings('new')] })]);
    const metadata = { name: 'settings', namespace: team.name, labels: { 'olm.managed': 'true' } };
    await cluster.client.create(configMaps, { ...settings('old'), metadata }, { fieldManager: 'catalog' });
    await team.install('former', '2.0.0');
    expect((await team.get('ConfigMap', 'settings')).data).toEqual({ key: 'new' });
  });

  test('is put back with a deleted generated Secret, by a manager that has restarted too', async () => {
    const secret = object('Secret', 'login', { stringData: { password: '$(steward:generated:hex:16:a)' } });
    const release: any = bundle('random', '1.0.0', { objects: [secret] });
    release.csv.metadata.labels = { 'operator-steward.io/bundle-format': '1' };
    const team = await cluster.team([release]);
    await team.install('random', '1.0.0', uninstall);
    const password = async () => (await team.get('Secret', 'login'))?.data.password;
    const copies = async () =>
      (await cluster.in('olm').list('Secret')).filter(
        ({ type }) => type === 'operator-steward.io/generated.v1',
      );
    await team.patch('Secret', 'login', { stringData: { password: 'rotated' } });
    await expect.poll(async () => (await copies())[0]?.data['values.json']).toBe(base64('{"a":"rotated"}'));

    await team.delete('Secret', 'login');
    await expect.poll(password).toBe(base64('rotated'));
    await cluster.stopManager();
    await team.delete('Secret', 'login');
    await cluster.startManager();
    await expect.poll(password).toBe(base64('rotated'));

    await unsubscribe(team, 'random');
    await expect.poll(copies).toEqual([]);
  });
});

test('removing Steward lets a deleted CSV go without its operator, and takes its guard along', async () => {
  const team = await cluster.team([bundle('last', '1.0.0')]);
  await team.install('last', '1.0.0');
  const running = await team.get('Deployment', 'last');
  await cluster.stopManager();
  await team.delete(CSV, 'last.v1.0.0');
  await runTasks(await planTeardown(cluster.client));
  await expect.poll(() => team.names(CSV)).toEqual([]);
  await expectSafe(team, [running]);
  expect((await cluster.list(CSV)).flatMap(({ metadata }) => metadata.finalizers ?? [])).toEqual([]);
  expect(await cluster.names('ValidatingAdmissionPolicy')).toEqual([]);
});
