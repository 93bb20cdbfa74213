// Where `search`, `show` and `compare` look: in the catalogs that were named, or else in the cluster's.
import { basename, resolve } from 'node:path';
import type { PackageChoice, Shelf } from '../browse/model.ts';
import { shelfOf } from '../browse/shelf.ts';
import type { BrowseOptions } from './browse.ts';
import { loadCatalog } from './catalog-location.ts';
import { withCluster } from './cluster-options.ts';
import { parseWish } from './resolve-offline.ts';

export async function withShelf<T>(options: BrowseOptions, work: (shelf: Shelf) => Promise<T>): Promise<T> {
  if (!options.catalog) {
    const { shelfIn } = await import('../operate/shelf.ts');
    return withCluster(options, (access, namespace) => work(shelfIn(access, namespace)));
  }
  const catalogs = options.catalog.map(async (location) => ({
    name: { namespace: '', name: basename(resolve(location)) },
    snapshot: await loadCatalog(location, options),
  }));
  return work(shelfOf(await Promise.all(catalogs)));
}

export function choiceOf(text: string, { source }: BrowseOptions): PackageChoice {
  const { package: name, channel, version } = parseWish(text);
  return { name, channel, version, catalog: source };
}
