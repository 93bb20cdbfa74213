// A real control plane with the built manager running against it.
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { pino } from 'pino';
import { afterAll, afterEach, beforeAll, vi } from 'vitest';
import { PACKAGES_API_SERVICE, PACKAGES_GROUP } from '../../src/api/package-manifest.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';
import { LEASES } from '../../src/kube/lease.ts';
import { keyOf } from '../../src/meta/object.ts';
import { PACKAGES_SERVICE, registerPackages, whyUnavailable } from '../../src/sandbox/aggregation.ts';
import { runKubeletStandIn } from '../../src/sandbox/kubelet-stand-in.ts';
import { assertAlone, isInConcurrentFile } from './concurrency.ts';
import { borrowControlPlane, startTestControlPlane, type TestControlPlane } from './control-plane.ts';
import { spawnManager } from './manager.ts';
import { objectsIn } from './objects.ts';
import { createTeam, namespace } from './team.ts';

export const CRDS = fileURLToPath(new URL('../../crds', import.meta.url));

export const packagesFlags = (address) => [
  `--packages-listen=${address}`,
  `--packages-service=${keyOf(PACKAGES_SERVICE)}`,
];

export type TestCluster = Awaited<ReturnType<typeof startCluster>>;

/**
 * One cluster for all the tests of a file. Its members are there once the tests run. It uses the worker's long-lived
 * control plane, unless the options include some for the control plane.
 */
export function useCluster(options = {}): TestCluster {
  const cluster: any = {};
  beforeAll(async () => void Object.assign(cluster, await startCluster({ mayBorrow: true, ...options })));
  afterAll(() => cluster.stop?.());
  // The manager retries after any error, which would hide a fault in its own code.
  afterEach(() => {
    const fault = cluster.errors().find(({ err }) => /^(Type|Range|Reference|Syntax)Error$/.test(err?.type));
    if (fault) throw new Error(`The manager logged ${fault.err.stack}`);
  });
  return cluster;
}

/**
 * With `bare`, it has neither the CRDs nor a manager. With `packages: true` the package API is served and registered,
 * and with `'unregistered'` the latter is left to `registerPackages()`. `program` is another build's `main.js`.
 */
export async function startCluster({
  catalogRoot,
  managerFlags = [],
  bare,
  mayBorrow,
  packages,
  program,
  ...planeOptions
}: any = {}) {
  const borrows = mayBorrow && Object.keys(planeOptions).length === 0;
  const plane = borrows
    ? ((await borrowControlPlane({ crds: bare ? undefined : CRDS })) as TestControlPlane)
    : await startTestControlPlane({ aggregation: Boolean(packages), ...planeOptions });
  const client = await KubeClient.connect(await loadConnection(plane), { fieldManager: 'admin' });
  const root = catalogRoot ?? join(plane.folder, 'catalogs');
  if (!catalogRoot) mkdirSync(root);

  const stopping = new AbortController();
  const outcomes = new Map();
  const standIn = runKubeletStandIn({
    client,
    log: pino({ level: 'silent' }),
    signal: stopping.signal,
    outcomeOf: ({ spec }) => outcomes.get(spec.template.spec?.containers[0]?.image) ?? 'available',
  });

  let manager;
  let address = '127.0.0.1:0';
  let packagesAddress = '127.0.0.1:0';
  let teams = 0;
  const cluster = {
    ...plane,
    ...objectsIn(client),
    client,
    catalogRoot: root,
    in: (name) => objectsIn(client, name),
    team: (bundles: any[] = [], options: any = {}) =>
      createTeam(cluster, options.name ?? `team-${++teams}`, bundles, options),

    /** From now on, workloads of this image are `available`, `pending` or `failed`. */
    rollOut(image, outcome) {
      outcomes.set(image, outcome);
      standIn.resync();
    },

    /** A later manager takes the first one's address, and with that its lease. */
    async startManager(kubeconfig = plane.managerKubeconfig, flags = managerFlags) {
      // A manager that takes a Lease over distrusts the garbage collector for 90 seconds. The tests that follow
      // would be slow, and would never try the usual way of deleting.
      if (isInConcurrentFile()) await client.delete(LEASES, { namespace: 'olm', name: 'steward' });
      manager = spawnManager(
        [
          `--kubeconfig=${kubeconfig}`,
          `--catalog-root=${root}`,
          `--cache-dir=${join(plane.folder, 'cache')}`,
          `--listen=${address}`,
          ...(packages ? packagesFlags(packagesAddress) : []),
          ...flags,
        ],
        { program },
      );
      ({ listen: address, packages: packagesAddress } = await manager.logged('starting'));
      await manager.logged('ready');
      return manager;
    },
    packagesAddress: () => packagesAddress,
    /** Points the APIService at an address, and waits until kubectl finds the API. */
    async registerPackages(target = packagesAddress) {
      await registerPackages(client, Number(target.split(':')[1]));
      const discover = async () => {
        const blocker = whyUnavailable(await cluster.get('APIService', PACKAGES_API_SERVICE));
        if (blocker) throw new Error(blocker);
        const { stdout, stderr } = await plane.kubectl(['api-resources', `--api-group=${PACKAGES_GROUP}`]);
        if (!stdout.includes('packagemanifests')) throw new Error(stderr);
      };
      await vi.waitFor(discover, { timeout: 90_000, interval: 100 });
    },
    stopManager(signal?) {
      assertAlone('stops the manager');
      return manager?.stop(signal);
    },
    log: (): any[] => manager.log,
    errors: () => manager?.log.filter(({ level }) => level === 'error') ?? [],

    /** The manager's requests so far, without watches and the lease. Needs the option `audit`. */
    requests: () =>
      readFileSync(plane.auditLog, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter(({ verb, objectRef }) => verb !== 'watch' && objectRef?.resource !== 'leases'),

    async stop() {
      await manager?.stop();
      stopping.abort();
      await standIn.stopped;
      client.close();
      await plane.stop();
    },
  };

  if (bare) return cluster;
  try {
    if (!borrows) {
      const { exitCode, stderr } = await plane.kubectl(['apply', '--server-side', '-f', CRDS]);
      if (exitCode !== 0) throw new Error(stderr);
    }
    await cluster.apply(namespace('olm'));
    await cluster.startManager();
    if (packages === true) await cluster.registerPackages();
    return cluster;
  } catch (error) {
    await cluster.stop();
    throw error;
  }
}
