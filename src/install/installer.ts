import type { Logger } from 'pino';
import { Locks } from '../kube/locks.ts';
import { Archive } from './archive.ts';
import { type BackupSettings, DEFAULT_BACKUP_SETTINGS } from './backup/settings.ts';
import { Backups } from './backup/store.ts';
import { Bundles, type FetchBundle } from './bundles.ts';
import { Certificates } from './certificates.ts';
import type { Cluster } from './cluster.ts';
import { Contests } from './contests.ts';
import { GeneratedValues } from './generated.ts';
import { Health } from './health.ts';

/** What the steps of installing share for as long as this process leads. */
export interface Installer {
  cluster: Cluster;
  archive: Archive;
  backups: Backups;
  bundles: Bundles;
  certificates: Certificates;
  contests: Contests;
  generated: GeneratedValues;
  health: Health;
  /** Held on a CSV's key while it is worked on, and inside that on its kinds while it is let in. */
  locks: Locks;
  /** The CRDs whose objects this process is migrating. */
  migrating: Set<string>;
}

export function createInstaller(
  cluster: Cluster,
  options: { namespace: string; fetch: FetchBundle; log: Logger; backups?: BackupSettings },
): Installer {
  const archive = new Archive(cluster, options.namespace);
  return {
    cluster,
    archive,
    backups: new Backups(cluster, options.namespace, options.backups ?? DEFAULT_BACKUP_SETTINGS),
    bundles: new Bundles(archive, options.fetch),
    certificates: new Certificates(cluster),
    contests: new Contests(),
    generated: new GeneratedValues(cluster, options.namespace),
    health: new Health(cluster, options.log),
    locks: new Locks(),
    migrating: new Set(),
  };
}
