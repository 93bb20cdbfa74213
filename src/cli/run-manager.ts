// The manager as a process: its flags, its log, its probes and its signals.
import { hostname } from 'node:os';
import { LRUCache } from 'lru-cache';
import { type Logger, pino, stdTimeFunctions } from 'pino';
import { runManager } from '../controllers/manager.ts';
import { FIELD_MANAGER } from '../install/observed.ts';
import { KubeClient } from '../kube/client.ts';
import { loadConnection } from '../kube/config.ts';
import { parseAddress, type Probes, serveProbes } from '../server/probes.ts';
import { messageOf } from '../text/errors.ts';
import { sourceSettings } from './run-sources.ts';
import type { RunOptions } from './run.ts';

const DEFAULT_ADDRESS = { host: '127.0.0.1', port: 8081 };

export async function run(options: RunOptions): Promise<void> {
  const sources = await sourceSettings(options);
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
  const identity = `${hostname()}_${probes.address}`;
  log.info({ server: client.server, listen: probes.address, identity }, 'starting');
  try {
    await runManager({
      client,
      log,
      signal: shutdownSignal(log),
      globalNamespace: options.globalNamespace,
      sources,
      identity,
      createNamespace: options.createNamespace,
      deployment: options.deployment,
      onReadiness: (obstacle) => (probes.obstacle = obstacle),
    });
    log.info('stopped');
  } finally {
    probes.close();
    client.close();
  }
}

async function listen(flag: string | undefined): Promise<Probes> {
  if (flag === undefined)
    return serveProbes(DEFAULT_ADDRESS).catch(() => serveProbes({ ...DEFAULT_ADDRESS, port: 0 }));
  return serveProbes(parseAddress(flag)).catch((cause: unknown) => {
    throw new Error(
      `Cannot listen on ${flag} (${messageOf(cause)}). Stop what holds it, or pass another --listen.`,
      { cause },
    );
  });
}

/** A second signal ends the process at once, which is as safe as a crash. */
function shutdownSignal(log: Logger): AbortSignal {
  const shutdown = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) {
    process.once(name, () => {
      log.info({ signal: name }, 'shutting down');
      shutdown.abort();
    });
  }
  return shutdown.signal;
}
