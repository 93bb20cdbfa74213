// What the backup commands do, from flags to exit code.
import { describeSize } from '../../apply/backup/wording.ts';
import {
  type BackupRow,
  listBackups,
  openBackup,
  type OpenBackup,
  prepareDeletion,
} from '../../client/backups/read.ts';
import { restoreBackup, type Restored } from '../../client/backups/restore.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import { ageOf } from '../../text/duration.ts';
import { countOf, listOf } from '../../text/prose.ts';
import { type ClusterOptions, withCluster } from '../options.ts';
import { confirm, confirmDestructive } from '../operate/interaction.ts';
import { print, printData, printTable, type Style, styled, tell, warn } from '../output.ts';

export interface BackupOptions extends ClusterOptions {
  output?: string;
  dryRun?: boolean;
  yes?: boolean;
  overwrite?: boolean;
}

const STYLES: Partial<Record<Restored['result'], Style>> = {
  Created: 'green',
  Updated: 'green',
  Incomplete: 'yellow',
  Failed: 'red',
};

export function printBackups(options: BackupOptions): Promise<void> {
  return withCluster(options, async (access) => {
    const backups = await listBackups(access, options.namespace);
    if (printData({ backups }, options.output)) return;
    if (options.output === 'name') return backups.forEach(({ name }) => print(name));
    if (backups.length === 0)
      return tell(`No backup was found${options.namespace ? ` for namespace ${options.namespace}` : ''}.`);
    printTable(
      backups.map((backup) => [
        backup.name,
        keyOf(backup.operator),
        backup.cause,
        ageOf(backup.savedAt),
        backup.expiresAt?.slice(0, 10) ?? 'never',
        describeSize(backup.bytes),
        contentsOf(backup),
      ]),
      { headings: ['NAME', 'OPERATOR', 'CAUSE', 'AGE', 'EXPIRES', 'SIZE', 'OBJECTS'] },
    );
  });
}

export function printBackup(name: string, options: BackupOptions): Promise<void> {
  return withCluster(options, async (access) => {
    const backup = await openBackup(access, name, options.namespace);
    describeBackup(backup);
    const items: KubeObject[] = [];
    for await (const { object } of backup.entries()) {
      if (options.output === 'json') items.push(object);
      else {
        print('---');
        printData(object, 'yaml');
      }
    }
    if (options.output === 'json') printData({ apiVersion: 'v1', kind: 'List', items }, 'json');
  });
}

export function runRestore(name: string, options: BackupOptions): Promise<void> {
  return withCluster(options, async (access) => {
    const { dryRun, overwrite } = options;
    const backup = await openBackup(access, name, options.namespace);
    describeBackup(backup);
    if (!dryRun && overwrite)
      await confirmDestructive('Restore it, and replace the values that were set since?', options);
    else if (!dryRun) await confirm('Restore it?', options);

    const objects = await restoreBackup(access, backup, { dryRun, overwrite });
    if (!printData({ objects }, options.output)) {
      const rows = objects.map((object) => [
        `${object.kind} ${keyOf(object)}`,
        styled(STYLES[object.result], object.result),
        object.detail,
      ]);
      printTable(rows, { headings: ['OBJECT', 'RESULT', 'DETAIL'], overflow: 'wrap' });
    }
    const incomplete = objects.filter(({ result }) => result === 'Incomplete' || result === 'Failed').length;
    if (incomplete > 0)
      tell(
        `Not ${dryRun ? 'restorable' : 'restored'} in full: ${incomplete} of ${countOf(objects.length, 'object')}.`,
      );
    const { omitted } = backup.row;
    if (omitted > 0) warn(`The backup lacks ${countOf(omitted, 'object')}, for its size limit.`);
    if (incomplete > 0 || omitted > 0 || backup.hidden) process.exitCode = 1;
    if (dryRun) tell('Nothing was written.');
  });
}

export function runDelete(name: string, options: BackupOptions): Promise<void> {
  return withCluster(options, async (access) => {
    const remove = await prepareDeletion(access, name, options.namespace);
    if (options.dryRun) return print(`Backup ${name} would be deleted. Nothing was written.`);
    await confirm(`Delete backup ${name}? This cannot be undone.`, options);
    await remove();
    print(`Backup ${name} is deleted.`);
  });
}

function describeBackup({ row, hidden }: OpenBackup): void {
  tell(
    `Backup ${row.name} was saved at ${row.savedAt}, before the ${row.cause.toLowerCase()} of ${keyOf(row.operator)}: ${contentsOf(row)}.`,
  );
  if (hidden) warn(hidden);
}

function contentsOf({ contents, omitted }: BackupRow): string {
  const kinds = listOf(contents.map(({ kind, count = 'some' }) => `${count} ${kind}`));
  return omitted > 0 ? `${kinds} (${omitted} more did not fit, and were not saved)`.trim() : kinds;
}
