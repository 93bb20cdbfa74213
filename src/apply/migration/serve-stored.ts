// An object can be compared with its converted form only if the version that it is stored in is served.
import { convertedVersions } from '../../check/crd/conversion.ts';
import { lacksSharedVersion, type Migration, movesObjects } from '../../check/crd/migration-plan.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { backoffDelay, pause } from '../../kube/timing.ts';
import type { Crd } from '../../meta/builtin.ts';
import { resourceOf } from '../../state/stored-objects.ts';
import { CrdChanged, LiveCrd } from './live-crd.ts';

const ATTEMPTS = 10;

/** Serves the versions that a migration would convert objects from. If one was not served, throws CrdChanged. */
export async function serveStoredVersions(
  live: Crd,
  migration: Migration,
  { client, signal }: { client: KubeClient; signal: AbortSignal },
): Promise<void> {
  if (!movesObjects(live, migration) || lacksSharedVersion(live, migration)) return;
  const { unserved } = convertedVersions(live, migration.to);
  if (!unserved[0] || (await client.count(resourceOf(live, migration.to))).count === 0) return;
  await new LiveCrd(client, live).setVersions(
    live.spec.versions.map((version) =>
      unserved.includes(version.name) ? { ...version, served: true } : version,
    ),
  );

  // A check that came before the API server serves them would hold the upgrade for unreadable objects.
  const resource = resourceOf(live, unserved[0]);
  const isServed = () => client.count(resource).then(Boolean, (error: unknown) => !hasStatus(error, 404));
  for (let attempt = 1; attempt <= ATTEMPTS && !(await isServed()); attempt++)
    await pause(backoffDelay({ initial: 50, max: 2000 }, attempt), signal);
  throw new CrdChanged(live);
}
