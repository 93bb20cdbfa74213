// Where the objects that are already in the cluster decide the names of an install's objects.
import { packageOfCsv } from '../../catalog/csv-properties.ts';
import { withOlmsNames } from '../../install/olm-objects.ts';
import { parseKey } from '../../meta/object.ts';
import { identityOf } from '../../meta/resource.ts';
import type { Installation, Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { inventoryOf } from '../../state/inventory.ts';
import { isInstalled, ownerOf } from '../../state/lineage.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { csvKeyOf, revisionOf } from '../../state/revisions.ts';
import { isCoOwner } from './claim.ts';
import { type RoleContext, withOwnRoles } from './shared-roles.ts';

/** Policy checks, dry runs and writes all go through this, so that they concern the same objects. */
export function withLiveNames(items: Rendered[], installation: Installation, cluster: Cluster): Rendered[] {
  const named = withOlmsNames(items, installation, cluster);
  return withOwnRoles(named, roleContextOf(installation, cluster));
}

function roleContextOf({ csv, package: packageName, scope }: Installation, cluster: Cluster): RoleContext {
  const { objects, revisions, csvs } = cluster;
  const owner = { ...ownerOf(csv, undefined, cluster), package: packageName };
  const found = revisionOf(csv.metadata, cluster);
  const revision = found?.spec.state === 'Superseded' ? undefined : found;
  return {
    owner,
    applied: inventoryOf(revision).entries,
    isAdopted: revision?.spec.adopted === true,
    isScoped: scope.serviceAccount !== undefined,
    live: (object) => objects.find(object),
    othersOn(object) {
      const live = objects.find(object);
      const listing = revisions.byIndex('object', identityOf(object)).map(csvKeyOf);
      return [...(live ? ownersOf(live) : []), ...listing].filter(
        (ownerKey) => isCoOwner(ownerKey, owner) && isInstalled(ownerKey, cluster),
      );
    },
    holderOf(key) {
      const name = parseKey(key);
      const other = csvs.get(name);
      const { origin } = revisionOf(name, cluster)?.spec ?? {};
      return { namespace: name.namespace ?? '', package: origin?.package ?? (other && packageOfCsv(other)) };
    },
    ownedBy: (key) => objects.ownedBy(key),
  };
}
