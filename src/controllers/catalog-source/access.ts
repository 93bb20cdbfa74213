import type { CatalogSource } from '../../api/catalog-source.ts';
import { allowsHost } from '../../check/policy/choice.ts';
import { type Access, FULL_ACCESS } from '../../sources/access.ts';
import type { Context } from '../context.ts';

/** What a catalog may make the manager reach. Asked before each connection and each reading of a directory. */
export function accessOf({ metadata: { namespace } }: CatalogSource, { cluster, catalogs }: Context): Access {
  if (namespace === catalogs.globalNamespace) return FULL_ACCESS;
  // What a team was refused does not come true when its policy is taken away.
  const hasLapsed = cluster.policies.wasGoverned(namespace) && !cluster.policies.govern(namespace);
  const isOpen = cluster.namespaces.get({ name: namespace }) !== undefined && !hasLapsed;
  const policies = cluster.policies.of(namespace);
  return {
    allowsDirectory: isOpen && policies.length === 0,
    allowsHost: (host) => isOpen && policies.every((policy) => allowsHost(host, policy)),
  };
}
