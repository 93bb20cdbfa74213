// Runs the storage migrations that a set of CRD upgrades needs.
import { Blocker } from '../../api/blocker.ts';
import type { MigrationStatus } from '../../api/install-plan.ts';
import { migrationConversions } from '../../check/crd/conversion-paths.ts';
import { convertedVersions, hasMixedObjects } from '../../check/crd/conversion.ts';
import { lacksSharedVersion, type Migration, movesObjects } from '../../check/crd/migration-plan.ts';
import { storageVersion } from '../../check/crd/versions.ts';
import { hasStatus } from '../../kube/errors.ts';
import { backoffDelay, pause } from '../../kube/timing.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import type { Cluster } from '../../state/cluster.ts';
import { resourceOf } from '../../state/stored-objects.ts';
import { CrdChanged, LiveCrd } from '../migration/live-crd.ts';
import { migrateStorage } from '../migration/migrate.ts';
import { restoreStoredVersions } from '../migration/mixed-objects.ts';
import { storeIn } from '../migration/storage-version.ts';
import type { CrdUpgrade } from './check.ts';
import { fencedWrite } from './fenced-write.ts';
import { type BackupContext, lastCheck } from './last-check.ts';

const SERVE_ATTEMPTS = 10;

/** Moves objects out of the versions that the upgrades drop. Returns warnings. */
export async function migrate(
  upgrades: CrdUpgrade[],
  context: BackupContext,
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
      const live = await switchStorage(upgrade, migration, context);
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
 * a write is pruned before its reply, so the fence is needed only until then. Returns the CRD to migrate.
 */
async function switchStorage(
  upgrade: CrdUpgrade,
  migration: Migration,
  context: BackupContext,
): Promise<Crd> {
  const { live } = upgrade;
  const { to } = migration;
  const { client, signal } = context.cluster;
  const narrowing = { upgrade, conversions: () => migrationConversions(live, migration) };
  if (narrowing.conversions().length === 0) return live;
  const migrating = { ...context, backupOrigin: { ...context.backupOrigin, cause: 'Migration' } } as const;
  if (storageVersion(live) === to) {
    await lastCheck(narrowing, migrating);
    return live;
  }

  await fencedWrite([narrowing], migrating, async (expect) => {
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

/**
 * Serves the versions that a migration would convert objects from, since an object can be compared with its converted
 * form only in a served version. If one was not served, throws CrdChanged.
 */
async function serveStoredVersions(
  live: Crd,
  migration: Migration,
  { client, signal }: Cluster,
): Promise<void> {
  if (!movesObjects(live, migration) || lacksSharedVersion(live, migration)) return;
  const { unserved } = convertedVersions(live, migration.to);
  if (!unserved[0] || (await client.count(resourceOf(live, migration.to))).count === 0) return;
  await new LiveCrd(client, live).setVersions(
    live.spec.versions.map((version) =>
      unserved.includes(version.name) ? { ...version, served: true } : version,
    ),
  );

  // Wait until the API server serves the versions. An earlier check would block the upgrade for unreadable objects.
  const resource = resourceOf(live, unserved[0]);
  const isServed = () => client.count(resource).then(Boolean, (error: unknown) => !hasStatus(error, 404));
  for (let attempt = 1; attempt <= SERVE_ATTEMPTS && !(await isServed()); attempt++)
    await pause(backoffDelay({ initial: 50, max: 2000 }, attempt), signal);
  throw new CrdChanged(live);
}
