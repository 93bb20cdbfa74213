// Each fault strikes, lasts a while and is fixed. It says what it hit, or nothing if there was nothing to hit.
import { existsSync, readdirSync, renameSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { hasStatus } from '../../src/kube/errors.ts';
import { namespaces } from '../../src/meta/builtin.ts';
import { ALLOWED, configOf, keysOf, PACKAGES } from './packages.ts';
import { isLease, isWrite, LEASE_SECONDS } from './replica.ts';
import { SECOND_WRITER } from './second-writer.ts';
import { insist, policyOf } from './stage.ts';
import { TEAMS } from './story.ts';

const CSV = 'ClusterServiceVersion';
const PAST_THE_LEASE_MS = LEASE_SECONDS * 1000 + 2000;

const WATCHED = [
  'clusterserviceversions',
  'subscriptions',
  'installplans',
  'operatorrevisions',
  'operatorgroups',
  'customresourcedefinitions',
  'deployments',
  'roles',
  'secrets',
  'namespaces',
];

const DELETABLE = [
  'Deployment',
  'ServiceAccount',
  'Role',
  'RoleBinding',
  'ClusterRole',
  'ClusterRoleBinding',
  'ConfigMap',
  'Service',
  'Secret',
  'ValidatingWebhookConfiguration',
  'OperatorCondition',
  'Operator',
];

const status = (code, reason) => ({
  status: code,
  headers: { 'content-type': 'application/json', 'retry-after': '1' },
  body: JSON.stringify({ kind: 'Status', code, reason, message: `injected ${code}` }),
});

/** For a few of the requests that match. */
const throughProxy =
  (fault, ...selections) =>
  async (stage, random) => {
    const [matches, times] = [random.oneOf(selections), random.between(1, 6)];
    const hit: string[] = [];
    const note = (request) => matches(request) && hit.push(`${request.method} ${request.path}`) > 0;
    const lifts = stage.replicas.map(({ proxy }) => proxy.inject(note, fault, times));
    await setTimeout(random.between(2000, 4000));
    for (const lift of lifts) lift();
    return hit.join(', ');
  };

const isRead = (request) => request.method === 'GET' && !isLease(request);
const anything = () => true;

async function killLeader(stage, random) {
  const [leader, isReplaced] = [stage.leader(), random.chance(0.1)];
  const downtime = setTimeout(isReplaced ? PAST_THE_LEASE_MS : 0);
  await Promise.all([leader?.kill(downtime), downtime]);
  return leader?.name;
}

async function pauseLeader(stage) {
  const leader = stage.leader();
  leader?.signal('SIGSTOP');
  await setTimeout(PAST_THE_LEASE_MS);
  leader?.signal('SIGCONT');
  return leader?.name;
}

async function stallWatches(stage, random) {
  const [plural, isAll, isReset] = [random.oneOf(WATCHED), random.chance(0.2), random.chance(0.3)];
  const stalls = stage.replicas.map(({ proxy }) =>
    proxy.stallWatches(({ path }) => isAll || path.endsWith(`/${plural}`)),
  );
  await setTimeout(random.oneOf([500, 1500, 1500, 3000, 3000, 6000, PAST_THE_LEASE_MS + 2000]));
  for (const { proxy } of isReset ? stage.replicas : []) proxy.resetWatches();
  for (const { resume } of stalls) resume();
  return stalls.some(({ count }) => count > 0) && (isAll ? 'all' : plural);
}

const restart =
  (program) =>
  async ({ cluster }) => {
    await cluster.restart(program);
    await insist(() => cluster.client.urgent(2000).list(namespaces));
    await insist(async () => {
      if ((await cluster.kubectl(['get', '--raw=/readyz', '--request-timeout=2s'])).exitCode !== 0)
        throw new Error('not ready');
    });
    return program;
  };

/** A watch that is then cut must go on from a version that etcd no longer has. */
async function compactHistory({ cluster, replicas }) {
  const { metadata } = await insist(() => cluster.client.getPath('/api/v1/namespaces?limit=1'));
  const request = {
    socketPath: join(cluster.folder, 'etcd-client:0'),
    path: '/v3/kv/compaction',
    method: 'POST',
  };
  const reply = await new Promise<any>((resolve) =>
    http
      .request(request, resolve)
      .on('error', () => resolve(undefined))
      .end(JSON.stringify({ revision: metadata.resourceVersion })),
  );
  const isDone = reply && (await text(reply)) && reply.statusCode === 200;
  for (const { proxy } of replicas) proxy.resetWatches();
  return isDone && `at ${metadata.resourceVersion}`;
}

async function takeCatalogAway({ cluster, catalogs, gate }, random) {
  const folder = join(cluster.catalogRoot, 'folder');
  const name = random.oneOf(Object.keys(catalogs));
  const ways = {
    'the folder': [() => renameSync(folder, `${folder}-away`), () => renameSync(`${folder}-away`, folder)],
    'the registry': [() => gate.stop(), () => gate.start()],
    [`CatalogSource ${name}`]: [
      () => cluster.in('olm').delete('CatalogSource', name),
      () => cluster.in('olm').apply(catalogs[name]),
    ],
  };
  const way = random.oneOf(Object.keys(ways));
  await insist(ways[way][0]);
  await setTimeout(random.between(500, 3000));
  await insist(ways[way][1]);
  return way;
}

function corruptCache({ replicas }, random) {
  const damages = {
    overwritten: (file) => writeFileSync(file, Buffer.alloc(statSync(file).size, '#'), { flag: 'r+' }),
    cut: (file) => truncateSync(file, statSync(file).size >> 1),
    deleted: (file) => rmSync(file),
  };
  const damage = random.oneOf(Object.keys(damages));
  const files = replicas
    .flatMap(({ cache }) =>
      existsSync(cache)
        ? (unlessGone(() => readdirSync(cache, { recursive: true, withFileTypes: true })) ?? [])
        : [],
    )
    .filter((entry) => entry.isFile() && random.chance(0.5))
    .filter((entry) => unlessGone(() => damages[damage](join(entry.parentPath, entry.name)) ?? true));
  return files.length > 0 && `${files.length} files ${damage}`;
}

function unlessGone(act) {
  try {
    return act();
  } catch (error: any) {
    if (error.code !== 'ENOENT') throw error;
  }
}

async function deleteObject({ cluster, watch }, random) {
  const kind = random.oneOf(DELETABLE);
  const selectors = ['olm.managed=true', ...(kind === 'Secret' ? ['operator-steward.io/archive'] : [])];
  const selector = random.oneOf(selectors);
  // Nothing could put back a role for users that has outlived its operator, or the keys that others have stored.
  const withKeys = Object.keys(PACKAGES).flatMap((pkg) => [keysOf(pkg), configOf(pkg)]);
  const objects = (await insist(() => cluster.list(kind, selector))).filter(
    ({ metadata: { name } }) => !name.startsWith('widgets.') && !withKeys.includes(name),
  );
  const { namespace, name, uid } = random.oneOf(objects)?.metadata ?? {};
  if (!name) return undefined;
  // Kubernetes would delete what it owns, which would be this fault's doing and not Steward's.
  await insist(() => watch.disown(uid));
  await insist(() => deleteIfSame(cluster.in(namespace), kind, name, uid));
  return `${kind} ${namespace ?? ''}/${name}`;
}

/** Each is a JSON patch. The policies allow the rule, and the edited image starts or fails as the original does. */
const CHANGES = {
  Deployment: ({ spec }) => ({
    op: 'replace',
    path: '/spec/template/spec/containers/0/image',
    value: `${spec.template.spec.containers[0].image}-edited`,
  }),
  Role: () => ({ op: 'add', path: '/rules/-', value: ALLOWED.namespaced.at(-1) }),
};

/** Steward must revert this change, though it keeps the same writer's other edits. */
async function changeObject({ cluster }, random) {
  const kind = random.oneOf(Object.keys(CHANGES));
  const objects = await insist(() => cluster.list(kind, 'olm.managed=true'));
  const object = random.oneOf(objects.filter(({ metadata }) => TEAMS.includes(metadata.namespace)));
  if (!object) return undefined;
  const { namespace, name, resourceVersion } = object.metadata;
  const patch = [
    { op: 'test', path: '/metadata/resourceVersion', value: resourceVersion },
    CHANGES[kind](object),
  ];
  return cluster
    .in(namespace)
    .patch(kind, name, patch, { type: 'json', fieldManager: SECOND_WRITER })
    .then(
      () => `${kind} ${namespace}/${name}`,
      () => undefined,
    );
}

/** As someone does to have an operator installed again. What the CSV owns must survive. */
async function deleteCsv({ cluster, moves }, random) {
  // A purge removes nothing once the CSV is gone, so a team that is removing an operator is spared.
  const isRemoving = (team) => moves.some((one) => one.move === 'remove' && one.team === team);
  const csvs = (await insist(() => cluster.list(CSV))).filter(
    ({ metadata }) => !isRemoving(metadata.namespace),
  );
  const { namespace, name, uid } = random.oneOf(csvs)?.metadata ?? {};
  if (name) await insist(() => deleteIfSame(cluster.in(namespace), CSV, name, uid));
  return name && `${namespace}/${name}`;
}

function deleteIfSame(place, kind, name, uid) {
  return place.delete(kind, name, { uid }).catch((error) => hasStatus(error, 409) || Promise.reject(error));
}

/** The team must gain nothing while its policy is away. */
async function deletePolicy({ cluster }, random) {
  const subscribers = (await insist(() => cluster.list('Subscription'))).map(
    ({ metadata }) => metadata.namespace,
  );
  const team = random.oneOf(subscribers.length > 0 ? subscribers : TEAMS);
  await insist(() => cluster.delete('TeamPolicy', team));
  await setTimeout(random.between(2000, 4000));
  await insist(() => cluster.apply(policyOf(team)));
  return team;
}

/** Faults that share a `lane` wait for each other. */
export const FAULTS = {
  'kill the leader': { weight: 10, strike: killLeader },
  'pause the leader': { weight: 2, lane: 'pause', strike: pauseLeader },
  'restart the API server': { weight: 1, lane: 'control plane', strike: restart('kube-apiserver') },
  'restart etcd': { weight: 1, lane: 'control plane', strike: restart('etcd') },
  'compact history': { weight: 4, lane: 'control plane', strike: compactHistory },
  '409': { weight: 12, strike: throughProxy(status(409, 'Conflict'), isWrite) },
  '429': { weight: 8, strike: throughProxy(status(429, 'TooManyRequests'), anything, isWrite) },
  '500': { weight: 16, strike: throughProxy(status(500, 'InternalError'), anything, isWrite, isRead) },
  'lose replies': { weight: 16, strike: throughProxy('lose-reply', anything, isWrite) },
  'stall watches': { weight: 16, strike: stallWatches },
  'take a catalog away': { weight: 6, lane: 'catalog', strike: takeCatalogAway },
  'corrupt the cache': { weight: 6, strike: corruptCache },
  'delete an object': { weight: 20, strike: deleteObject },
  'change an object': { weight: 12, strike: changeObject },
  'delete a CSV': { weight: 8, strike: deleteCsv },
  'delete a policy': { weight: 6, lane: 'policy', strike: deletePolicy },
};
