// Two real managers, set up as deploy/ runs them. The first leads, and talks through a proxy that sees its every request.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { loadConnection } from '../../src/kube/config.ts';
import { LEASES } from '../../src/kube/lease.ts';
import { startFaultProxy } from '../kube/fault-proxy.ts';
import { bundle } from '../support/bundles.ts';
import { packagesFlags, useCluster } from '../support/cluster.ts';
import { spawnManager } from '../support/manager.ts';
import { scrape } from '../support/prometheus.ts';

const cluster = useCluster({ packages: 'unregistered' });
beforeAll(() => cluster.stopManager());

const SHORT_LEASE = '--lease-duration=9';
const lease = async () => (await cluster.in('olm').get(LEASES, 'steward')).spec;
const isWrite = ({ method }) => method !== 'GET';
let files = 0;

function written(content) {
  const path = join(cluster.folder, `file-${++files}`);
  writeFileSync(path, content);
  return path;
}

function kubeconfigWith(changes) {
  return written(
    JSON.stringify({ ...JSON.parse(readFileSync(cluster.managerKubeconfig, 'utf8')), ...changes }),
  );
}

async function start(kubeconfig, ...flags) {
  const manager = spawnManager([
    `--kubeconfig=${kubeconfig}`,
    `--catalog-root=${cluster.catalogRoot}`,
    `--cache-dir=${join(cluster.folder, `cache-${++files}`)}`,
    '--listen=127.0.0.1:0',
    ...packagesFlags('127.0.0.1:0'),
    ...flags,
  ]);
  onTestFinished(async () => {
    manager.signal('SIGCONT');
    await manager.stop();
  });
  const { listen, identity } = await manager.logged('starting');
  await expect.poll(async () => (await fetch(`http://${listen}/readyz`)).status).toBe(200);
  return { ...manager, identity, metrics: () => scrape(listen) };
}

async function startPair(leaderFlags: string[] = [], standbyKubeconfig = cluster.managerKubeconfig) {
  const proxy = await startFaultProxy(await loadConnection({ kubeconfig: cluster.managerKubeconfig }));
  onTestFinished(() => proxy.stop());
  const clusters = [{ name: 'sandbox', cluster: { server: proxy.connection.server } }];
  const leader = await start(kubeconfigWith({ clusters }), ...leaderFlags);
  await leader.logged('holding the lease');
  const standby = await start(standbyKubeconfig);
  await standby.logged(`waiting for the lease, which ${leader.identity} holds`);
  return { proxy, leader, standby };
}

/** Leaves the leader in the middle of an install, with a write that gets no answer. */
async function halfInstalled(pkg, proxy) {
  const isDeployment = (request) =>
    isWrite(request) && request.path.endsWith(`/deployments/${pkg}`) && !request.query.has('dryRun');
  proxy.inject(isDeployment, 'hang', 1);
  const team = await cluster.team([bundle(pkg, '1.0.0')]);
  await team.subscribe(pkg);
  await expect.poll(() => proxy.requests.some(isDeployment)).toBe(true);
  return team;
}

test('SIGTERM ends the work in flight and then releases the lease, and only the leader has series', async () => {
  const { proxy, leader, standby } = await startPair();
  const team = await halfInstalled('drained', proxy);
  expect((await leader.metrics()).series).toMatchObject({ steward_leader: 1, subscription_count: 1 });
  const { series, text } = await standby.metrics();
  expect(series.steward_leader).toBe(0);
  expect(text).not.toMatch(/^(csv_|subscription_|catalog|install)|namespace=/m);

  expect(await leader.stop()).toBe(0);
  expect(leader.log.filter(({ err }) => err?.name === 'AbortError')).toEqual([]);
  expect(proxy.requests.findLast(isWrite).path).toMatch(/leases\/steward$/);
  expect((await lease()).holderIdentity).not.toBe(leader.identity);
  await team.runs('drained', '1.0.0');
  expect((await standby.metrics()).series).toMatchObject({ steward_leader: 1, subscription_count: 1 });
});

test('after SIGKILL the standby finishes the install, with a token that has been rotated meanwhile', async () => {
  const kubectl = async (command) => (await cluster.kubectl(command.split(' '))).stdout;
  await kubectl('create serviceaccount standby');
  await kubectl(
    'create clusterrolebinding standby --clusterrole=cluster-admin --serviceaccount=default:standby',
  );
  await kubectl('create secret generic anchor');
  const firstToken = await kubectl(
    'create token standby --bound-object-kind=Secret --bound-object-name=anchor',
  );
  const tokenFile = written(firstToken);
  const { proxy, leader, standby } = await startPair(
    [],
    kubeconfigWith({ users: [{ name: 'steward', user: { tokenFile } }] }),
  );
  writeFileSync(tokenFile, await kubectl('create token standby'));
  await kubectl('delete secret anchor');

  const team = await halfInstalled('killed', proxy);
  await leader.stop('SIGKILL');
  await team.runs('killed', '1.0.0');
  expect(await lease()).toMatchObject({ holderIdentity: standby.identity });
  // The API server remembers a token for a while, but not for as long as a lease lasts.
  expect((await cluster.kubectl([`--token=${firstToken}`, 'get', 'ns'])).stderr).toMatch(
    /Unauthorized|logged in/,
  );
});

test('a leader that wakes after its lease has gone writes nothing', async () => {
  const { proxy, leader, standby } = await startPair([SHORT_LEASE]);
  const team = await cluster.team([bundle('missed', '1.0.0')]);
  await team.offer();
  leader.signal('SIGSTOP');
  // Its watches fill with work to do.
  await team.install('missed', '1.0.0');
  await team.delete('Deployment', 'missed');

  const before = proxy.requests.length;
  leader.signal('SIGCONT');
  expect(await leader.exited).toBe(1);
  expect(proxy.requests.slice(before).filter(isWrite)).toEqual([]);
  expect(await lease()).toMatchObject({ holderIdentity: standby.identity });
});

test('a leader that cannot renew stops writing before the standby begins, though it could still write', async () => {
  const { proxy, standby, leader } = await startPair([SHORT_LEASE]);
  const team = await cluster.team([bundle('severed', '1.0.0')]);
  // A write that keeps failing is tried again and again.
  const isStatus = (request) => isWrite(request) && request.path.endsWith('/subscriptions/severed/status');
  proxy.inject(isStatus, { status: 409 });
  await team.subscribe('severed');
  await expect.poll(() => proxy.requests.some(isStatus)).toBe(true);
  proxy.inject(({ path }) => path.includes('/leases'), 'hang');

  await standby.logged('holding the lease');
  const before = proxy.requests.length;
  await team.install('severed', '1.0.0', { version: '1.0.0' });
  expect(await leader.exited).toBe(1);
  expect(proxy.requests.slice(before).filter(isWrite)).toEqual([]);
});

test('a standby whose watches have fallen behind catches up before it leads', async () => {
  const proxy = await startFaultProxy(await loadConnection({ kubeconfig: cluster.managerKubeconfig }));
  onTestFinished(() => proxy.stop());
  const { leader } = await startPair([], proxy.kubeconfig(written('')));
  const isCsvWatch = ({ isWatch, path }) => isWatch && path.endsWith('/clusterserviceversions');
  await expect.poll(() => proxy.requests.filter(isCsvWatch)).toHaveLength(2);
  proxy.stallWatches(isCsvWatch);
  const team = await cluster.team([bundle('recent', '1.0.0')]);
  await team.install('recent', '1.0.0');
  const { uid } = (await team.get('Deployment', 'recent')).metadata;

  await leader.stop();
  await team.install('recent', '1.0.0', { config: { env: [{ name: 'LEADER', value: 'new' }] } });
  expect((await team.get('Deployment', 'recent')).metadata.uid).toBe(uid);
  expect(await team.names('InstallPlan')).toHaveLength(1);
});
