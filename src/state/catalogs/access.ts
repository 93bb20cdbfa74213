import type { CatalogSource } from '../../api/catalog-source.ts';
import { allowsHost } from '../../check/policy/choice.ts';
import { type Access, FULL_ACCESS } from '../../sources/access.ts';
import type { CatalogContext } from './catalogs.ts';

/** What a catalog may make the manager reach. Asked before each connection and each reading of a directory. */
export function accessOf(
  { metadata: { namespace } }: CatalogSource,
  { cluster, catalogs }: CatalogContext,
): Access {
  if (namespace === catalogs.globalNamespace) return FULL_ACCESS;
  const isOpen = cluster.namespaces.get({ name: namespace }) !== undefined;
  // A policy that has lapsed is among these, and allows no host.
  const policies = cluster.policies.of(namespace);
  return {
    allowsDirectory: isOpen && policies.length === 0,
    allowsHost: (host) => isOpen && policies.every((policy) => allowsHost(host, policy)),
  };
}
