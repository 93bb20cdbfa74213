import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import type { KubeClient } from '../kube/client.ts';
import { type Crd, crds, namespaces } from '../meta/builtin.ts';
import { isTrue } from '../meta/conditions.ts';
import { keyOf } from '../meta/object.ts';
import { packagePath } from '../package.ts';
import { PACKAGES_SERVICE } from './aggregation.ts';
import type { Observer } from './observer.ts';
import { freePort, onFreePort, untilServing } from './serving.ts';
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

/** Runs `steward run` as a program of its own, just as a cluster would. */
export function startManager(
  workspace: Workspace,
  { kubeconfig, catalogRoot, signal }: { kubeconfig: string; catalogRoot: string; signal: AbortSignal },
): Promise<Program & { packagesPort: number }> {
  const command = [
    packagePath('dist/main.js'),
    'run',
    '--kubeconfig',
    kubeconfig,
    '--catalog-root',
    catalogRoot,
    `--cache-dir=${workspace.path('cache')}`,
    `--packages-service=${keyOf(PACKAGES_SERVICE)}`,
  ];
  return onFreePort(async (port) => {
    const address = `127.0.0.1:${port}`;
    const packagesPort = await freePort();
    const manager = workspace.start(
      'steward',
      process.execPath,
      [...command, '--listen', address, `--packages-listen=127.0.0.1:${packagesPort}`],
      process.env,
    );
    await untilServing(manager, (timeout) => isReady(address, timeout), signal);
    return { ...manager, packagesPort };
  });
}

async function isReady(address: string, signal: AbortSignal): Promise<boolean> {
  const response = await fetch(`http://${address}/readyz`, { signal });
  await response.body?.cancel();
  return response.ok;
}
