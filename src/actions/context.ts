import type { Logger } from 'pino';
import type { BackupSettings } from '../apply/backup/settings.ts';
import { type ApplyContext, createApplyContext } from '../apply/context.ts';
import { parseLenientVersion } from '../catalog/version.ts';
import { Rush } from '../kube/backpressure.ts';
import type { KubeClient } from '../kube/client.ts';
import { Catalogs } from '../state/catalogs/catalogs.ts';
import { Cluster } from '../state/cluster.ts';
import { Events } from './events.ts';

/** What every controller is given. Each one wires its own watches and returns its queue. */
export interface Context extends ApplyContext {
  catalogs: Catalogs;
  events: Events;
  rush: Rush;
  log: Logger;
}

/** Its caches are empty until `cluster.run()`. */
export function createContext(options: {
  client: KubeClient;
  log: Logger;
  signal: AbortSignal;
  globalNamespace: string;
  backups?: BackupSettings;
}): Context {
  const { log, signal, globalNamespace, backups } = options;
  const client = options.client.withSignal(signal);
  const cluster = new Cluster(client, log, signal);
  const catalogs = new Catalogs(cluster, globalNamespace);
  const fetch = (...wanted: Parameters<Catalogs['content']>) => catalogs.content(...wanted);
  const installer = createApplyContext(cluster, { namespace: globalNamespace, fetch, log, backups });
  const rush = new Rush();
  return { ...installer, catalogs, events: new Events(client, log, () => rush.passed(signal)), rush, log };
}

/** Providers add suffixes such as `-gke.100`, which semver would take for a prerelease. */
export async function kubeVersionOf(client: KubeClient): Promise<string> {
  return parseLenientVersion((await client.version()).replace(/[-+].*/, '')) ?? '0.0.0';
}
