// Reads the cluster's catalogs with the manager's own code, as it would once it had taken over.
import pLimit from 'p-limit';
import { keyOf } from '../../meta/object.ts';
import type { PlanContext } from '../../plan/context.ts';
import { ContentCache } from '../../sources/cache.ts';
import { templatingOf } from '../../state/catalogs/image-template.ts';
import { managerSourceOptions, openSource, type SourceSettings } from '../../state/catalogs/source.ts';
import { messageOf } from '../../text/prose.ts';

const CATALOGS_AT_ONCE = 3;

export interface CatalogReport {
  name: string;
  /** Absent if the catalog was not read. */
  packages?: number;
  trouble?: string;
}

export function readCatalogs(
  context: PlanContext,
  settings: SourceSettings,
  skipped: string[],
): Promise<CatalogReport[]> {
  const { cluster, catalogs } = context;
  const cache = new ContentCache(settings.cacheDir(cluster.client.server), settings.cacheBytes);
  return pLimit(CATALOGS_AT_ONCE).map(cluster.catalogSources.list(), async (object) => {
    const name = keyOf(object.metadata);
    if (skipped.includes(name)) return { name };
    const filledIn = templatingOf(object, cluster.kubeVersion).source;
    try {
      const source = await openSource(filledIn, {
        ...managerSourceOptions(object, settings, context),
        cache,
      });
      cluster.signal.addEventListener('abort', () => source.close?.());
      const snapshot = await source.load(cluster.signal);
      catalogs.publish(object.metadata, { snapshot });
      return { name, packages: snapshot.catalog.packages.size };
    } catch (error) {
      return { name, trouble: messageOf(error) };
    }
  });
}
