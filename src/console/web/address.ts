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
    /** Typing replaces the entry in the history, where a choice adds one. */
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
