// Deletes workloads under Kubernetes' own controllers. No scheduler runs, so their pods stay Pending.
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { deleteObjects, isHalfDeleted } from '../../src/apply/remove/deletion.ts';
import { Cluster } from '../../src/state/cluster.ts';
import { deployment, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { forbid } from '../support/policies.ts';
import { namespace } from '../support/team.ts';

const controllers = 'deployment,replicaset,statefulset,job,endpointslice';
const plane = useCluster({ bare: true, controllerManagerFlags: [`--controllers=${controllers}`] });
const stopping = new AbortController();
let cluster;

beforeAll(() => void (cluster = new Cluster(plane.client, pino({ level: 'silent' }), stopping.signal)));
afterAll(() => stopping.abort());

const { spec } = deployment('app', { account: 'default' });
const type = (apiVersion, kind) => ({ apiVersion, kind });
const [revisions, slices] = [
  type('apps/v1', 'ControllerRevision'),
  type('discovery.k8s.io/v1', 'EndpointSlice'),
];
const claims = type('v1', 'PersistentVolumeClaim');
const storage = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };

async function started(name, object, children) {
  await plane.apply(namespace(name));
  const place = plane.in(name);
  await place.apply({ ...object, metadata: { name: 'app' } });
  for (const child of children) await expect.poll(() => place.names(child)).not.toEqual([]);
  return place;
}

/** The controllers go on writing the status, so a deletion may have to be repeated, as the manager does. */
async function remove(place, object, options?) {
  const attempt = async () =>
    deleteObjects([await place.get(object, 'app')], cluster, options).then(() => true);
  await expect.poll(attempt).toBe(true);
  await expect.poll(() => place.get(object, 'app')).toBeUndefined();
}

const server = { ...type('apps/v1', 'Deployment'), spec };
const database = {
  ...type('apps/v1', 'StatefulSet'),
  spec: {
    ...spec,
    podManagementPolicy: 'Parallel',
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: storage }],
  },
};
const job = {
  ...type('batch/v1', 'Job'),
  spec: { template: { spec: { ...spec.template.spec, restartPolicy: 'Never' } } },
};
const service = { ...type('v1', 'Service'), spec: { selector: { app: 'app' }, ports: [{ port: 80 }] } };

test.each([
  ['Deployment', server, ['ReplicaSet', 'Pod']],
  ['Job', job, ['Pod']],
  ['Service', service, [slices]],
])('a %s takes along what Kubernetes made for it', async (kind, object, children) => {
  const place = await started(kind.toLowerCase(), object, children);
  await remove(place, object);
  for (const child of children) await expect.poll(() => place.names(child)).toEqual([]);
});

test('a StatefulSet leaves its claims, even those that it would have deleted', async () => {
  const place = await started('database', database, ['Pod', revisions, claims]);
  const claim = async () => (await place.get(claims, 'data-app-0')).metadata;
  // The controller does not watch claims, so it makes itself their owner only when something else wakes it.
  const owners = async () => {
    await place.patch(database, 'app', { metadata: { annotations: { woken: String(Date.now()) } } });
    return (await claim()).ownerReferences;
  };
  await expect.poll(owners).toHaveLength(1);
  await remove(place, database);
  for (const child of ['Pod', revisions]) await expect.poll(() => place.names(child)).toEqual([]);
  const { ownerReferences, deletionTimestamp } = await claim();
  expect([ownerReferences, deletionTimestamp]).toEqual([undefined, undefined]);
});

test('a StatefulSet leaves no ControllerRevision when the garbage collector is late', async () => {
  const place = await started('late', database, ['Pod', revisions]);
  const { uid } = (await place.get(database, 'app')).metadata;
  const ownerReferences = [{ ...type('apps/v1', 'StatefulSet'), name: 'app', uid }];
  await place.apply({ ...type('v1', 'ConfigMap'), metadata: { name: 'stuck', ownerReferences } });
  const allow = await forbid(plane, 'late', 'UPDATE', 'configmaps');
  const edit = () => place.patch('ConfigMap', 'stuck', { data: { a: 'b' } }, { dryRun: true }).catch(String);
  await expect.poll(edit).toMatch(/no UPDATE/);

  const removed = remove(place, database);
  await expect.poll(() => place.names('Pod')).toEqual([]);
  await allow();
  await removed;
  await expect.poll(() => place.names(revisions)).toEqual([]);
});

test('pods that are to be kept run on with no Deployment', async () => {
  const place = await started('kept', server, ['Pod']);
  const pods = await place.names('Pod');
  await remove(place, server, { keepPods: true });
  expect((await place.list('ReplicaSet')).map(({ metadata }) => metadata.ownerReferences)).toEqual([
    undefined,
  ]);
  expect(await place.names('Pod')).toEqual(pods);
});

test('a deletion that a crash cut short is finished, though its ReplicaSet has been orphaned since', async () => {
  const place = await started('resumed', server, ['Pod']);
  await place.patch(server, 'app', { metadata: { finalizers: ['operator-steward.io/removal'] } });
  await place.delete(server, 'app', { propagation: 'Orphan' });
  await expect.poll(async () => (await place.list('ReplicaSet'))[0].metadata.ownerReferences).toBeUndefined();
  expect(isHalfDeleted(await place.get(server, 'app'))).toBe(true);
  await remove(place, server);
  for (const child of ['ReplicaSet', 'Pod']) await expect.poll(() => place.names(child)).toEqual([]);
});

test('an owner of a kind that the garbage collector does not know yet goes at once, and its dependents stay', async () => {
  await plane.kill('kube-controller-manager');
  onTestFinished(() => plane.restart('kube-controller-manager'));
  await plane.apply(widgetCrd('fresh'));
  await cluster.apis.foreignCrds.fill();
  const place = await started('fresh', widget('fresh', 'app'), []);
  const owner = await place.get(widget('fresh', ''), 'app');
  const ownerReferences = [{ ...type(owner.apiVersion, owner.kind), name: 'app', uid: owner.metadata.uid }];
  await place.apply({ ...claims, metadata: { name: 'data', ownerReferences }, spec: storage });
  await deleteObjects([owner], cluster);
  expect(await place.get(owner, 'app')).toBeUndefined();
  expect((await place.get(claims, 'data')).metadata.ownerReferences).toBeUndefined();
});

describe('after an outage of the API server, with an aggregated API still down', () => {
  beforeAll(async () => {
    await plane.kill('kube-apiserver');
    await plane.list('Namespace').catch(() => {});
    await plane.restart('kube-apiserver');
    await vi.waitFor(() => plane.client.getPath('/apis'), { timeout: 90_000 });
    await plane.restart('kube-controller-manager');
    const dead = {
      group: 'dead.example.com',
      version: 'v1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      service: { namespace: 'default', name: 'absent' },
    };
    await plane.apply({
      ...type('apiregistration.k8s.io/v1', 'APIService'),
      metadata: { name: 'v1.dead.example.com' },
      spec: dead,
    });
  });

  test('a Deployment still takes along its ReplicaSets and pods', async () => {
    const place = await started('after-outage', server, ['ReplicaSet', 'Pod']);
    await remove(place, server);
    for (const child of ['ReplicaSet', 'Pod']) await expect.poll(() => place.names(child)).toEqual([]);
  });

  test('a dependent that the garbage collector has not seen loses its owner reference', async () => {
    await plane.kill('kube-controller-manager');
    const place = await started('unseen', service, []);
    const owner = await place.get(service, 'app');
    const ownerReferences = [{ ...type('v1', 'Service'), name: 'app', uid: owner.metadata.uid }];
    await place.apply({ ...claims, metadata: { name: 'data', ownerReferences }, spec: storage });
    await deleteObjects([owner], cluster);
    expect((await place.get(claims, 'data')).metadata.ownerReferences).toBeUndefined();
  });
});
