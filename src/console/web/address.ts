// What a page shows is in its address, so that links, Back and reloading all work.
import { navigate, useSearch } from 'wouter/use-browser-location';
import type { PackageSummary } from '../../browse/model.ts';
import type { OperatorName } from '../../client/model.ts';

type Query = Record<string, string | string[] | undefined>;

export function addressOf(path: string, query: Query, base = ''): string {
  const params = new URLSearchParams(base);
  for (const [key, value] of Object.entries(query)) {
    params.delete(key);
    for (const each of [value ?? []].flat()) if (each) params.append(key, each);
  }
  return params.size > 0 ? `${path}?${params}` : path;
}

export function useAddress() {
  const search = useSearch();
  const params = new URLSearchParams(search);
  return {
    search,
    get: (key: string) => params.get(key) || undefined,
    all: (key: string) => params.getAll(key),
    with: (query: Query) => addressOf(location.pathname, query, search),
    /** Adds a history entry. Text fields pass `replace`, so that typing does not add one for each key. */
    set: (query: Query, { replace = false } = {}) =>
      navigate(addressOf(location.pathname, query, location.search), { replace }),
  };
}

export const catalogOf = ({ catalog }: Pick<PackageSummary, 'catalog'>) =>
  `${catalog.namespace}/${catalog.name}`;

export const packageAddress = (name: string, query: Query) =>
  addressOf(`/catalog/${encodeURIComponent(name)}`, query);

export const installAddress = (name: string, query: Query) =>
  addressOf(`/install/${encodeURIComponent(name)}`, query);

export const operatorAddress = ({ namespace, name }: OperatorName) => `/operators/${namespace}/${name}`;

/** The packages being compared are listed in the address, each as NAMESPACE/CATALOG/NAME. */
export const MOST_COMPARED = 4;

export const referenceTo = (summary: PackageSummary) => `${catalogOf(summary)}/${summary.name}`;

export function choiceIn(reference: string): { name: string; catalog?: string } {
  const [, catalog, name = reference] = /^([^/]*\/[^/]*)\/(.*)$/.exec(reference) ?? [];
  return { name, catalog };
}
