import type { CatalogSource } from '../../api/catalog-source.ts';
import { allowsHost } from '../../check/policy/choice.ts';
import { type Access, FULL_ACCESS } from '../../sources/access.ts';
import type { Context } from '../context.ts';

/** What a catalog may make the manager reach. Asked before each connection and each reading of a directory. */
export function accessOf({ metadata: { namespace } }: CatalogSource, { cluster, catalogs }: Context): Access {
  if (namespace === catalogs.globalNamespace) return FULL_ACCESS;
  const isKnown = cluster.namespaces.get({ name: namespace }) !== undefined;
  const policies = cluster.policies.of(namespace);
  return {
    allowsDirectory: isKnown && policies.length === 0,
    allowsHost: (host) => isKnown && policies.every((policy) => allowsHost(host, policy)),
  };
}
