// The packages that a cluster offers to one namespace.
import { LRUCache } from 'lru-cache';
import { type CatalogSource, catalogSources } from '../api/catalog-source.ts';
import { operatorGroups } from '../api/operator-group.ts';
import { packageManifests } from '../api/package-manifest.ts';
import { teamPolicies, type TeamPolicy } from '../api/team-policy.ts';
import {
  type Icon,
  NotOnShelf,
  type PackageChoice,
  type PackageSummary,
  type Shelf,
} from '../browse/model.ts';
import { hasStatus } from '../kube/errors.ts';
import { collectionPath, isSegment, objectPath, withQuery } from '../kube/paths.ts';
import { namespaces } from '../meta/builtin.ts';
import { matches } from '../meta/selector.ts';
import { remember } from '../resolve/maps.ts';
import { listOf, truncate } from '../text/prose.ts';
import type { Access } from './access.ts';
import { ifAllowed, listIfAllowed } from './reach.ts';
import { Barred, byEitherRoute } from './routes.ts';

/** The reply to a list of packagemanifests with `?view=shelf`. */
export interface ShelfListing {
  items: PackageSummary[];
  warnings: string[];
}

/** A page asks for hundreds of icons, which are taken from the shelf that was last put together. */
const recentShelves = new WeakMap<Access, LRUCache<string, Shelf>>();

/** Each call sees the cluster as it then is. Calls reject with NoRoute if the user has no way to see the catalogs. */
export function shelfIn(access: Access, namespace: string): Shelf {
  const recent = remember(recentShelves, access, () => new LRUCache({ max: 10, ttl: 30_000 }));
  async function afresh(): Promise<Shelf> {
    const shelf = await directShelf(access, namespace);
    recent.set(namespace, shelf);
    return shelf;
  }
  const ask = <T>(question: (shelf: Shelf) => Promise<T>, known?: Shelf) =>
    byEitherRoute(access, {
      served: () => question(servedShelf(access, namespace)),
      direct: async () => question(known ?? (await afresh())),
    });
  return {
    list: () => ask((shelf) => shelf.list()),
    details: (choice) => ask((shelf) => shelf.details(choice)),
    icon: (choice) => ask((shelf) => shelf.icon(choice), recent.get(namespace)),
  };
}

function servedShelf({ client, onWarning }: Access, namespace: string): Shelf {
  async function get<T>(
    subresource: string,
    { name, catalog, channel, version }: PackageChoice,
    view?: string,
  ) {
    if (!isSegment(name)) throw new NotOnShelf(`"${truncate(name, 100)}" is not the name of a package.`);
    const path = objectPath(packageManifests, { namespace, name }, subresource);
    return client.getPath<T>(withQuery(path, { catalog, channel, version, view })).catch((error: unknown) => {
      throw hasStatus(error, 404) ? new NotOnShelf(error.message) : error;
    });
  }
  return {
    async list() {
      const path = withQuery(collectionPath(packageManifests, namespace), { view: 'shelf' });
      const { items, warnings } = await client.getPath<ShelfListing>(path);
      for (const warning of warnings) onWarning?.(warning);
      return items;
    },
    details: (choice) => get('details', choice),
    icon: async (choice) => (await get<{ icon?: Icon }>('icon', choice, 'shelf')).icon,
  };
}

async function directShelf(access: Access, namespace: string): Promise<Shelf> {
  const [{ allowsCatalog, Offer }, { ownCatalogsOf }, { sources, closed }, policies] = await Promise.all([
    import('./offer.ts'),
    import('./own-catalogs.ts'),
    visibleSources(access, namespace),
    policiesOf(access, namespace),
  ]);
  const denial = `you may not list the CatalogSources in ${listOf(closed)}`;
  if (sources.length === 0 && closed.length > 0) throw new Barred(denial);

  const own = ownCatalogsOf(access);
  const allowed = sources.filter((source) => allowsCatalog(source, policies));
  const { shelf, warnings } = new Offer(
    namespace,
    await Promise.all(allowed.map((one) => own.read(one))),
    policies,
  );
  return {
    ...shelf,
    list() {
      if (closed.length > 0) access.onWarning?.(`Some catalogs may be left out, since ${denial}.`);
      for (const warning of warnings) access.onWarning?.(warning);
      return shelf.list();
    },
  };
}

async function visibleSources({ client, globalNamespace }: Access, namespace: string) {
  const { hidesGlobalCatalogs } = await import('../controllers/catalogs.ts');
  const groups = await listIfAllowed(client, operatorGroups, { namespace, metadataOnly: true });
  const places = new Set(groups?.some(hidesGlobalCatalogs) ? [namespace] : [namespace, globalNamespace]);
  const sources: CatalogSource[] = [];
  const closed: string[] = [];
  for (const place of places) {
    try {
      sources.push(...(await client.list(catalogSources, { namespace: place })));
    } catch (error) {
      if (hasStatus(error, 404))
        throw new Barred('Steward is not installed there, or CatalogSources would be served');
      if (!hasStatus(error, 403)) throw error;
      closed.push(place);
    }
  }
  return { sources, closed };
}

/** Those that the user may read. The manager holds an install to the others all the same. */
async function policiesOf({ client }: Access, name: string): Promise<TeamPolicy[]> {
  const policies = (await listIfAllowed(client, teamPolicies)) ?? [];
  if (policies.length === 0) return [];
  const namespace = await ifAllowed(client.get(namespaces, { name }, { metadataOnly: true }));
  return policies.filter(
    ({ spec }) => namespace && matches(spec.namespaceSelector, namespace.metadata.labels),
  );
}
