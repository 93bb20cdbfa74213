// Migrates every object to the storage version while the conversion webhook still runs.
import { asBlocker, Blocker } from '../../api/blocker.ts';
import { convertedVersions } from '../../check/crd/conversion.ts';
import { showPath } from '../../check/crd/schema.ts';
import { convertsByWebhook, storageVersion, storedVersions } from '../../check/crd/versions.ts';
import type { ApiError } from '../../kube/errors.ts';
import { type Crd, crds, servedVersions } from '../../meta/builtin.ts';
import { keyOf } from '../../meta/object.ts';
import type { Cluster } from '../../state/cluster.ts';
import { hasObjects, isPermanentError, resourceOf, storedPages } from '../../state/stored-objects.ts';
import { listOf, printable, truncate } from '../../text/prose.ts';
import { migrateStorage } from './migrate.ts';
import { roundTrip } from './round-trip.ts';

/** Returns the cause if objects stay in several versions. None is rewritten unless the conversion is known to lose nothing. */
export function unifyStorage(outline: Crd, cluster: Cluster): Promise<ApiError | Blocker | undefined> {
  return unify(outline, cluster).then(
    () => undefined,
    (error: unknown) => (isPermanentError(error) ? error : asBlocker(error)),
  );
}

async function unify(outline: Crd, cluster: Cluster): Promise<void> {
  const { client, signal } = cluster;
  if (!convertsByWebhook(outline) || storedVersions(outline).length === 1) return;
  const live = await client.get(crds, outline.metadata);
  if (!live) return;
  const to = storageVersion(live);
  const stored = storedVersions(live);

  const unserved = stored.filter((name) => !servedVersions(live).includes(name));
  if (unserved.length > 0 && (await hasObjects(live, client))) {
    const message = `Their conversion cannot be checked, since the CRD does not serve ${listOf(unserved)}.`;
    throw new Blocker('CRDUpgradeUnsafe', message);
  }
  for (const from of convertedVersions(live, to).served) await refuseLoss(live, from, to, cluster);
  const migration = { to, dropped: stored.filter((name) => name !== to) };
  await migrateStorage({ client, signal, live, migration });
}

async function refuseLoss(live: Crd, from: string, to: string, { client, signal }: Cluster): Promise<void> {
  const lossOf = roundTrip(client, live, { from, to }, signal);
  for await (const page of storedPages(client, resourceOf(live, from))) {
    for (const object of page) {
      const { paths, detail, unconfirmed = [] } = await lossOf(object, page);
      const path = paths[0] ?? unconfirmed[0];
      if (!path) continue;
      const field = truncate(showPath(path), 200);
      throw new Blocker('CRDUpgradeUnsafe', printable(`In ${keyOf(object.metadata)}, ${field} ${detail}.`));
    }
  }
}
