import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { attempt } from '../attempt.ts';
import type { KubeClient } from '../kube/client.ts';
import { type Crd, crds, namespaces } from '../meta/builtin.ts';
import { isTrue } from '../meta/conditions.ts';
import { keyOf } from '../meta/object.ts';
import { packagePath } from '../package.ts';
import { PACKAGES_SERVICE } from './aggregation.ts';
import type { Observer } from './observer.ts';
import { freePort, onFreePort, untilServing, wasPortTaken } from './serving.ts';
import type { Program, Workspace } from './workspace.ts';

export const GLOBAL_NAMESPACE = 'olm';

export async function createNamespace(client: KubeClient, name: string): Promise<void> {
  await client.apply(namespaces, { apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
}

/** Gives a cluster all that the manager needs: its CRDs and its namespace. */
export async function prepareCluster(client: KubeClient, observer: Observer): Promise<void> {
  const folder = packagePath('crds');
  const manifests = readdirSync(folder)
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => load(readFileSync(join(folder, file), 'utf8')) as Crd);
  await Promise.all([
    ...manifests.map((crd) => client.apply(crds, crd)),
    createNamespace(client, GLOBAL_NAMESPACE),
  ]);

  const installed = await observer.watch(crds);
  const isEstablished = ({ metadata }: Crd) =>
    isTrue(installed.get(metadata)?.status?.conditions, 'Established');
  await observer.until('installing the CRDs', () => {
    const waiting = manifests.find((crd) => !isEstablished(crd));
    return waiting && `${waiting.metadata.name} is not established`;
  });
}

interface ManagerOptions {
  kubeconfig: string;
  catalogRoot: string;
  signal: AbortSignal;
}

interface Ports {
  probes: number;
  packages: number;
}

type Manager = Program & { ports: Ports };

/** Runs `steward run` as a program of its own, just as a cluster would. */
export function startManager(workspace: Workspace, options: ManagerOptions): Promise<Manager> {
  return onFreePort(async (probes) => startOn({ probes, packages: await freePort() }, workspace, options));
}

/** The address of its probes is a manager's identity, so on the same ports it need not wait for its old lease to expire. */
export async function restartManager(
  { ports, log }: Manager,
  workspace: Workspace,
  options: ManagerOptions,
): Promise<Manager> {
  attempt(() => copyFileSync(log, workspace.path('steward.previous.log')));
  try {
    return await startOn(ports, workspace, options);
  } catch (error) {
    if (!wasPortTaken(error)) throw error;
    return startManager(workspace, options);
  }
}

async function startOn(
  ports: Ports,
  workspace: Workspace,
  { kubeconfig, catalogRoot, signal }: ManagerOptions,
): Promise<Manager> {
  const address = `127.0.0.1:${ports.probes}`;
  const command = [
    packagePath('dist/main.js'),
    'run',
    '--kubeconfig',
    kubeconfig,
    '--catalog-root',
    catalogRoot,
    `--cache-dir=${workspace.path('cache')}`,
    `--packages-service=${keyOf(PACKAGES_SERVICE)}`,
    '--listen',
    address,
    `--packages-listen=127.0.0.1:${ports.packages}`,
  ];
  const manager = workspace.start('steward', process.execPath, command, process.env);
  try {
    await untilServing(manager, (timeout) => isReady(address, timeout), signal);
  } catch (error) {
    // One that never became ready would keep the ports from the next attempt.
    manager.kill();
    await manager.exit;
    throw error;
  }
  return { ...manager, ports };
}

async function isReady(address: string, signal: AbortSignal): Promise<boolean> {
  const response = await fetch(`http://${address}/readyz`, { signal });
  await response.body?.cancel();
  return response.ok;
}
