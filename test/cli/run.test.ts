import { spawnSync } from 'node:child_process';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { CRDS } from '../support/cluster.ts';
import { borrowControlPlane } from '../support/control-plane.ts';
import { spawnManager, STEWARD } from '../support/manager.ts';

let plane;
beforeAll(async () => void (plane = await borrowControlPlane()));
afterAll(() => plane?.stop());

async function start() {
  const manager = spawnManager([`--kubeconfig=${plane.managerKubeconfig}`, '--listen=127.0.0.1:0']);
  onTestFinished(() => manager.stop());
  const { listen, identity } = await manager.logged('starting');
  const probe = async (path) => {
    const response = await fetch(`http://${listen}${path}`);
    return `${response.status} ${await response.text()}`;
  };
  return { ...manager, identity, probe };
}

const holder = async () =>
  (await plane.kubectl(['get', '-n=olm', 'lease/steward', '-o=jsonpath={.spec.holderIdentity}'])).stdout;

test.each([
  [[], /kubeconfig.*--kubeconfig/s],
  [['--kubeconfig=/nowhere/config'], /\/nowhere\/config/],
  [['--catalog-root=/nowhere'], /--catalog-root \/nowhere is not a folder/],
  [['--lease-duration=1m'], /seconds from 5 to 600/],
  [['--packages-listen=127.0.0.1:0'], /--packages-service go together/],
  [['--packages-listen=127.0.0.1:0', '--packages-service=steward'], /NAMESPACE\/NAME/],
  [['--log-level=loud'], /debug, info, warn, error/],
])('steward run %j ends with the cause and no stack trace', (args, pattern) => {
  const { status, stderr } = spawnSync(process.execPath, ['--pending-deprecation', STEWARD, 'run', ...args], {
    env: { HOME: plane.folder },
    encoding: 'utf8',
  });
  expect(status).toBe(1);
  expect(stderr).toMatch(pattern);
  expect(stderr).not.toMatch(/^\s+at /m);
  // What is pending here, a later Node prints unasked.
  expect(stderr).not.toContain('DeprecationWarning');
});

test('the manager says what it lacks, and starts when that is there', async () => {
  const { probe, logged } = await start();
  await expect.poll(() => probe('/readyz')).toMatch(/^503 The cluster has no CRD.*kubectl apply/);
  expect(await probe('/healthz')).toBe('200 ok\n');

  await plane.kubectl(['apply', '--server-side', '-f', CRDS]);
  await expect.poll(() => probe('/readyz')).toMatch(/^503 Namespace olm does not exist/);
  await plane.kubectl(['create', 'namespace', 'olm']);
  await logged('ready');
  expect(await probe('/readyz')).toBe('200 ok\n');
});

test('SIGTERM ends the leader cleanly, and the standby takes over', async () => {
  const leader = await start();
  await leader.logged('ready');
  const standby = await start();
  await expect.poll(() => standby.probe('/readyz')).toBe('200 ok\n');
  expect(await holder()).toBe(leader.identity);

  expect(await leader.stop()).toBe(0);
  await standby.logged('ready');
  expect(await holder()).toBe(standby.identity);
});

test('the manager ends when OLM appears, and does not start beside it', async () => {
  const create = (namespace) =>
    plane.kubectl(['create', 'deployment', 'olm-operator', `-n=${namespace}`, '--image=olm']);
  const run = () =>
    spawnSync(process.execPath, [STEWARD, 'run', `--kubeconfig=${plane.managerKubeconfig}`], {
      encoding: 'utf8',
      timeout: 60_000,
    });
  // A namesake without OLM's permissions is not OLM, or anyone could stop Steward.
  await create('default');
  const manager = await start();
  await manager.logged('ready');

  await create('olm');
  expect(await manager.exited).toBe(1);
  expect(await holder()).toBe('');
  expect(run()).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/OLM is running.*\(Deployment olm\/olm-operator\).*steward migrate/),
  });

  await plane.kubectl(['scale', '-n=olm', 'deployment/olm-operator', '--replicas=0']);
  await (await start()).logged('ready');
});
