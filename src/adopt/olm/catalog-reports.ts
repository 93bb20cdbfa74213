// The cluster and its catalogs as the manager would see them, read by the manager's own code.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { pino } from 'pino';
import { type Context, createContext, kubeVersionOf } from '../../actions/context.ts';
import type { CatalogSource } from '../../api/catalog-source.ts';
import type { KubeClient } from '../../kube/client.ts';
import { keyOf } from '../../meta/object.ts';
import { ContentCache } from '../../sources/cache.ts';
import { StillPulling } from '../../state/catalogs/bundle-pulls.ts';
import { templatingOf } from '../../state/catalogs/image-template.ts';
import { managersAccess, openSource, type SourceSettings } from '../../state/catalogs/source.ts';
import { messageOf } from '../../text/errors.ts';

const CATALOGS_AT_ONCE = 3;

export interface CatalogReport {
  name: string;
  /** Absent if it was not read. */
  packages?: number;
  trouble?: string;
}

/** The context lasts until the signal aborts. */
export async function viewCluster(
  client: KubeClient,
  globalNamespace: string,
  signal: AbortSignal,
): Promise<Context> {
  const context = createContext({ client, globalNamespace, log: pino({ level: 'silent' }), signal });
  context.cluster.kubeVersion = await kubeVersionOf(client);
  await context.cluster.fill();
  return context;
}

export function readCatalogs(
  context: Context,
  settings: SourceSettings,
  skipped: string[],
): Promise<CatalogReport[]> {
  const { cluster } = context;
  const cache = new ContentCache(settings.cacheDir(cluster.client.server), settings.cacheBytes);
  return pLimit(CATALOGS_AT_ONCE).map(cluster.catalogSources.list(), async (source) => {
    const name = keyOf(source.metadata);
    return skipped.includes(name)
      ? { name }
      : { name, ...(await read(source, context, { settings, cache })) };
  });
}

async function read(
  object: CatalogSource,
  context: Context,
  { settings, cache }: { settings: SourceSettings; cache: ContentCache },
): Promise<Omit<CatalogReport, 'name'>> {
  const { cluster, catalogs } = context;
  const filledIn = templatingOf(object, cluster.kubeVersion).source;
  try {
    const source = await openSource(filledIn, { ...managersAccess(object, settings, context), cache });
    cluster.signal.addEventListener('abort', () => source.close?.());
    const snapshot = await source.load(cluster.signal);
    catalogs.publish(object.metadata, { snapshot });
    return { packages: snapshot.catalog.packages.size };
  } catch (error) {
    return { trouble: messageOf(error) };
  }
}

/** The manager turns to other work while a bundle's image is pulled. A command has nothing else to do. */
export async function patiently<T>(work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof StillPulling)) throw error;
      await sleep(error.retryIn);
    }
  }
}
