// The manager as a process: its flags, its log, its probes and its signals.
import { hostname } from 'node:os';
import { LRUCache } from 'lru-cache';
import { type Logger, pino, stdTimeFunctions } from 'pino';
import { runManager } from '../../controllers/manager.ts';
import { KubeClient } from '../../kube/client.ts';
import { loadConnection } from '../../kube/config.ts';
import { durationsFor } from '../../kube/leader.ts';
import { parseKey } from '../../meta/object.ts';
import { Activity } from '../../server/metrics/activity.ts';
import { scraperOf } from '../../server/metrics/scraper.ts';
import type { PackageServer } from '../../server/packages/server.ts';
import { parseAddress, type Probes, serveProbes } from '../../server/probes.ts';
import { FIELD_MANAGER } from '../../state/observed.ts';
import { messageOf } from '../../text/errors.ts';
import type { RunOptions } from './command.ts';
import { parseRetention, parseSize } from './quantities.ts';
import { sourceSettings } from './sources.ts';

const DEFAULT_ADDRESS = { host: '127.0.0.1', port: 8081 };

export async function run(options: RunOptions): Promise<void> {
  const packagesWanted = packageFlags(options);
  const sources = await sourceSettings(options);
  const backups = {
    retention: parseRetention(options.backupRetention),
    limit: parseSize('--backup-limit', options.backupLimit),
  };
  const connection = await loadConnection(options);
  const log = pino({
    level: options.logLevel,
    base: undefined,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  // A deprecated API warns with every request.
  const warned = new LRUCache<string, true>({ max: 200, ttl: 60 * 60_000 });
  const onWarning = (text: string) => {
    if (warned.has(text)) return;
    warned.set(text, true);
    log.warn({ source: 'kube-apiserver' }, text);
  };
  const client = await KubeClient.connect(connection, { fieldManager: FIELD_MANAGER, onWarning });

  // No two processes can hold one address, so whoever binds it is the rightful heir to a lease under its name.
  const probes = await listen(options.listen);
  const activity = new Activity();
  probes.metrics = scraperOf(activity);
  const identity = `${hostname()}_${probes.address}`;
  let packages: PackageServer | undefined;
  try {
    packages = await servePackages(packagesWanted);
    log.info(
      { server: client.server, listen: probes.address, packages: packages?.address, identity },
      'starting',
    );
    await runManager({
      client,
      log,
      signal: shutdownSignal(log, async () => packages?.drain()),
      globalNamespace: options.globalNamespace,
      sources,
      backups,
      identity,
      createNamespace: options.createNamespace,
      deployment: options.deployment,
      reader: packages?.reader,
      durations: durationsFor(options.leaseDuration * 1000),
      onLeading: (context, queues) => activity.lead(context, queues),
      onReadiness: (obstacle) => (probes.obstacle = obstacle),
    });
    log.info('stopped');
  } finally {
    packages?.close();
    probes.close();
    client.close();
  }
}

async function listen(flag: string | undefined): Promise<Probes> {
  if (flag === undefined)
    return serveProbes(DEFAULT_ADDRESS).catch(() => serveProbes({ ...DEFAULT_ADDRESS, port: 0 }));
  return serveProbes(parseAddress(flag)).catch(cannotListen('--listen', flag));
}

function packageFlags({ packagesListen: listen, packagesService: service }: RunOptions) {
  if (listen === undefined && service === undefined) return undefined;
  if (listen === undefined || service === undefined)
    throw new Error('--packages-listen and --packages-service go together. Give both, or neither.');
  if (!/^[a-z\d][a-z\d-]{0,62}\/[a-z\d][a-z\d-]{0,62}$/.test(service))
    throw new Error(
      `--packages-service takes NAMESPACE/NAME, such as olm/steward, but was given "${service}".`,
    );
  return { listen, address: parseAddress(listen, '--packages-listen'), service: parseKey(service) };
}

async function servePackages(flags: ReturnType<typeof packageFlags>): Promise<PackageServer | undefined> {
  if (!flags) return undefined;
  const { listenForPackages } = await import('../../server/packages/server.ts');
  return listenForPackages(flags.address, flags.service).catch(
    cannotListen('--packages-listen', flags.listen),
  );
}

function cannotListen(flag: string, address: string) {
  return (cause: unknown): never => {
    throw new Error(
      `Cannot listen on ${address} (${messageOf(cause)}). Stop what holds it, or pass another ${flag}.`,
      { cause },
    );
  };
}

/** A second signal ends the process at once, which is as safe as a crash. */
function shutdownSignal(log: Logger, drain: () => Promise<void>): AbortSignal {
  const shutdown = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) {
    process.once(name, () => {
      log.info({ signal: name }, 'shutting down');
      void drain().finally(() => shutdown.abort());
    });
  }
  return shutdown.signal;
}
