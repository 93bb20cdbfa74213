// Where the objects that are already in the cluster decide the names of an install's objects.
import { packageOfCsv } from '../catalog/csv-properties.ts';
import { parseKey } from '../meta/object.ts';
import { identityOf } from '../meta/resource.ts';
import type { Installation, Rendered } from '../render/installation.ts';
import { isRival } from './claim.ts';
import type { Cluster } from './cluster.ts';
import { inventoryOf } from './inventory.ts';
import { claimantOf, isInstalled } from './lineage.ts';
import { ownersOf } from './marks.ts';
import { withOlmsNames } from './olm-objects.ts';
import { csvKeyOf, revisionOf } from './revisions.ts';
import { type RoleContext, withOwnRoles } from './shared-roles.ts';

/** Policy checks, dry runs and writes all go through this, so that they concern the same objects. */
export function withLiveNames(items: Rendered[], installation: Installation, cluster: Cluster): Rendered[] {
  const named = withOlmsNames(items, installation, cluster);
  return withOwnRoles(named, roleContextOf(installation, cluster));
}

function roleContextOf({ csv, package: packageName, scope }: Installation, cluster: Cluster): RoleContext {
  const { objects, revisions, csvs } = cluster;
  const claimant = { ...claimantOf(csv, undefined, cluster), package: packageName };
  const found = revisionOf(csv.metadata, cluster);
  const revision = found?.spec.state === 'Superseded' ? undefined : found;
  return {
    claimant,
    applied: inventoryOf(revision).entries,
    isAdopted: revision?.spec.adopted === true,
    isScoped: scope.serviceAccount !== undefined,
    live: (object) => objects.find(object),
    othersOn(object) {
      const live = objects.find(object);
      const listing = revisions.byIndex('object', identityOf(object)).map(csvKeyOf);
      return [...(live ? ownersOf(live) : []), ...listing].filter(
        (owner) => isRival(owner, claimant) && isInstalled(owner, cluster),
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
