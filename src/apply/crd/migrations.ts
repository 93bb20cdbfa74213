// Runs the storage migrations that a set of CRD upgrades needs.
import { Blocker } from '../../api/blocker.ts';
import type { MigrationStatus } from '../../api/install-plan.ts';
import { migrationConversions } from '../../check/crd/conversion-paths.ts';
import { hasMixedObjects } from '../../check/crd/conversion.ts';
import type { Migration } from '../../check/crd/migration-plan.ts';
import { storageVersion } from '../../check/crd/versions.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import type { ApplyContext } from '../context.ts';
import { CrdChanged, LiveCrd } from '../migration/live-crd.ts';
import { migrateStorage } from '../migration/migrate.ts';
import { restoreStoredVersions } from '../migration/mixed-objects.ts';
import { serveStoredVersions } from '../migration/serve-stored.ts';
import { storeIn } from '../migration/storage-version.ts';
import { fencedWrite } from './fenced-write.ts';
import { type BackupOrigin, lastCheck } from './last-check.ts';
import type { CrdUpgrade } from './review.ts';

/** Moves objects out of the versions that the upgrades drop. Gives what is worth a warning. */
export async function migrate(
  upgrades: CrdUpgrade[],
  backupOrigin: BackupOrigin,
  context: ApplyContext,
  onProgress?: (progress: MigrationStatus) => Promise<void>,
): Promise<string[]> {
  const { cluster, migrating } = context;
  const warnings: string[] = [];
  for (const upgrade of upgrades) {
    const { crd, migration } = upgrade;
    if (migrating.has(crd))
      throw new Blocker('InstallWaiting', `CRD ${crd} is being migrated for another install.`);
    if (!migration && !hasMixedObjects(upgrade.live, upgrade.successor)) continue;
    migrating.add(crd);
    try {
      await restoreStoredVersions(upgrade.live, upgrade.successor, cluster);
      if (!migration) continue;
      const { client, signal } = cluster;
      const report = (progress: { done: number; total: number }) =>
        onProgress?.({ crd, to: migration.to, ...progress });
      await report({ done: 0, total: 0 });
      await serveStoredVersions(upgrade.live, migration, cluster);
      const live = await switchStorage(upgrade, migration, backupOrigin, context);
      const result = await migrateStorage({ client, signal, live, migration, onProgress: report });
      warnings.push(...result.warnings);
    } finally {
      migrating.delete(crd);
    }
  }
  return warnings;
}

/**
 * A migration loses what the new storage version lacks, or what the webhook drops. Once that version is the storage version,
 * a write is pruned before its reply, so the fence is needed only until then. Gives the CRD to migrate.
 */
async function switchStorage(
  upgrade: CrdUpgrade,
  migration: Migration,
  backupOrigin: BackupOrigin,
  context: ApplyContext,
): Promise<Crd> {
  const { live } = upgrade;
  const { to } = migration;
  const { client, signal } = context.cluster;
  const narrowing = { upgrade, conversions: () => migrationConversions(live, migration) };
  if (narrowing.conversions().length === 0) return live;
  const migrating = { ...backupOrigin, cause: 'Migration' } as const;
  if (storageVersion(live) === to) {
    await lastCheck(narrowing, migrating, context);
    return live;
  }

  await fencedWrite([narrowing], migrating, context, async (expect) => {
    const fenced = await client.get(crds, live.metadata);
    if (!fenced) throw new CrdChanged(live);
    await expect(live, fenced);
    await storeIn({ client, signal, crd: new LiveCrd(client, fenced), to, through: to });
  });
  const switched = await client.get(crds, live.metadata);
  const versions = live.spec.versions.map((version) => ({ ...version, storage: version.name === to }));
  if (!switched || !sameJson(switched.spec, { ...live.spec, versions })) throw new CrdChanged(live);
  return switched;
}
