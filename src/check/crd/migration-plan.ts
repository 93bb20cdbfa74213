// Where objects must go before a CRD's successor can be applied.
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import { splitApiVersion } from '../../meta/resource.ts';
import { storageVersion, storedVersions, versionNames } from './versions.ts';

export interface Migration {
  /** The version that objects are left in. If the live CRD does not serve it, there must be no objects. */
  to: string;
  /** The versions that the successor no longer has, stored or not. */
  dropped: string[];
}

/** Nothing if the successor drops no version. */
export function planMigration(live: Crd, successor: Crd): Migration | undefined {
  const kept = versionNames(successor);
  const dropped = versionNames(live).filter((name) => !kept.includes(name));
  if (dropped.length === 0) return undefined;

  const shared = servedVersions(live).filter((name) => kept.includes(name));
  const preferred = [storageVersion(successor), storageVersion(live), ...servedVersions(successor), ...kept];
  const to = preferred.find((name) => shared.includes(name)) ?? storageVersion(successor);
  return { to: movesObjects(live, { dropped }) ? to : storageVersion(live), dropped: dropped.sort() };
}

/** If not, all that is left to do is to take the dropped versions out of `managedFields`. */
export function movesObjects(live: Crd, { dropped }: Pick<Migration, 'dropped'>): boolean {
  return storedVersions(live).some((name) => dropped.includes(name));
}

/** Whether objects would have to move to a version that they cannot be read in. */
export function lacksSharedVersion(live: Crd, migration: Migration): boolean {
  return movesObjects(live, migration) && !servedVersions(live).includes(migration.to);
}

/** The versions through which the object's fields were written. */
export function writtenThrough({ metadata }: KubeObject): string[] {
  return (metadata.managedFields ?? []).map(({ apiVersion = '' }) => splitApiVersion(apiVersion).version);
}
