// The manager's flags for catalog sources, checked before it starts.
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { PullSecret } from '../../state/catalogs/credentials.ts';
import type { SourceSettings } from '../../state/catalogs/source.ts';
import type { RegistryOptions } from '../registry/options.ts';
import { networkSettings } from '../registry/settings.ts';

export interface SourceOptions extends RegistryOptions {
  globalNamespace: string;
  catalogRoot?: string;
  pullSecret?: string[];
  cacheDir?: string;
  cacheSize: string;
  packagesListen?: string;
}

export async function sourceSettings(options: SourceOptions): Promise<SourceSettings> {
  const catalogRoot = options.catalogRoot && resolve(options.catalogRoot);
  if (catalogRoot && !statSync(catalogRoot, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(
      `--catalog-root ${catalogRoot} is not a folder. Create it, or name the one that contains your catalogs.`,
    );
  }
  return {
    catalogRoot,
    cacheBytes: parseSize('--cache-size', options.cacheSize),
    cacheDir: (server) =>
      options.cacheDir ? resolve(options.cacheDir) : defaultCacheDir(server, options.packagesListen),
    pullSecrets: (options.pullSecret ?? []).map((text) => parsePullSecret(text, options.globalNamespace)),
    network: await networkSettings(options),
  };
}

/** Managers on one machine, of different clusters or both serving packages, must not evict each other's catalogs. */
function defaultCacheDir(server: string, packagesListen = ''): string {
  const name = createHash('sha256').update(`${process.getuid?.()} ${server}${packagesListen}`).digest('hex');
  return join(tmpdir(), `steward-cache-${name.slice(0, 12)}`);
}

function parsePullSecret(text: string, globalNamespace: string): PullSecret {
  if (statSync(text, { throwIfNoEntry: false })?.isFile()) return { file: resolve(text) };
  const [, namespace = globalNamespace, name] =
    /^(?:([a-z\d][a-z\d-]*)\/)?([a-z\d][a-z\d.-]*)$/.exec(text) ?? [];
  if (name && !name.endsWith('.json')) return { namespace, name };
  throw new Error(
    `--pull-secret ${text} is neither a file nor a Secret. Give a Docker config, or [NAMESPACE/]NAME.`,
  );
}

export function parseSize(flag: string, text: string): number {
  const [, count, unit = '', binary] = /^(\d+(?:\.\d+)?) ?([KMGT])(i?)B?$/i.exec(text) ?? [];
  const bytes = Number(count) * (binary ? 1024 : 1000) ** ('KMGT'.indexOf(unit.toUpperCase()) + 1);
  if (bytes > 0) return bytes;
  throw new Error(`${flag} ${text} is not a size. Write it as in 500Mi or 2Gi.`);
}
