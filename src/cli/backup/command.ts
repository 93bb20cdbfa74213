// `steward backup list`, `show`, `restore` and `delete`.
import type { Command } from 'commander';
import {
  addClusterOptions,
  addExamples,
  allNamespacesOption,
  examplesOf,
  namespaceOption,
  outputOption,
} from '../options.ts';
import type { BackupOptions } from './actions.ts';

const NAME = 'as "steward backup list" shows it';
const ONLY_OBJECTS = 'only the objects of this namespace, and cluster-scoped ones';
const DRY_RUN = 'show what would change, and write nothing';

const actions = () => import('./actions.ts');

export function addBackupCommand(program: Command): void {
  const backup = program
    .command('backup')
    .summary('get back what an upgrade pruned or a purge deleted')
    .description(
      'Steward saves objects before it prunes or deletes them. To read a backup, you must be allowed to read its objects, ' +
        'and Secrets in the global namespace.',
    );
  addExamples(backup, [
    'steward backup list -n payments',
    'steward backup restore keystore-purge-3f9a1c07be',
  ]);

  const list = backup
    .command('list')
    .summary('list the backups, newest first')
    .description('Lists the backups that contain objects that you may read, newest first.')
    .addOption(namespaceOption('only those of an operator or of objects in this namespace'))
    .addOption(allNamespacesOption().conflicts('namespace').hideHelp())
    .addOption(outputOption(['name', 'json', 'yaml']))
    .addHelpText('after', examplesOf(['steward backup list', 'steward backup list -n payments -o name']));
  addClusterOptions(list).action(async (options: BackupOptions) => (await actions()).printBackups(options));

  const show = backup
    .command('show')
    .summary('print the saved objects')
    .description('Prints the objects of a backup as they were saved, as YAML.')
    .argument('<backup>', NAME)
    .addOption(namespaceOption(ONLY_OBJECTS))
    .addOption(outputOption())
    .addHelpText('after', examplesOf(['steward backup show keystore-purge-3f9a1c07be > saved.yaml']));
  addClusterOptions(show).action(async (name: string, options: BackupOptions) =>
    (await actions()).printBackup(name, options),
  );

  const restore = backup
    .command('restore')
    .summary('create the deleted objects again, and put back the pruned fields')
    .description(
      'Creates the saved objects that are gone, with their status, and puts the pruned fields back on those that exist. ' +
        'It undoes no later edit, and it is safe to repeat.',
    )
    .argument('<backup>', NAME)
    .addOption(namespaceOption(ONLY_OBJECTS))
    .option('--overwrite', 'also replace values that were set since the backup')
    .option('--dry-run', DRY_RUN)
    .option('-y, --yes', 'do not ask; needed for --overwrite where there is no terminal')
    .addOption(outputOption())
    .addHelpText(
      'after',
      `${examplesOf(['steward backup restore keystore-purge-3f9a1c07be --dry-run', 'steward backup restore keystore-purge-3f9a1c07be'])}\n\n` +
        'Exit codes: 0 all that was lost is back; 1 some of it is not, or the command was wrong.',
    );
  addClusterOptions(restore).action(async (name: string, options: BackupOptions) =>
    (await actions()).runRestore(name, options),
  );

  const remove = backup
    .command('delete')
    .summary('delete a backup before it expires')
    .description('Deletes a whole backup. On a terminal it asks first.')
    .argument('<backup>', NAME)
    .addOption(namespaceOption('refuse unless it is of an operator or of objects in this namespace'))
    .option('--dry-run', DRY_RUN)
    .option('-y, --yes', 'do not ask')
    .addHelpText('after', examplesOf(['steward backup delete keystore-purge-3f9a1c07be']));
  addClusterOptions(remove).action(async (name: string, options: BackupOptions) =>
    (await actions()).runDelete(name, options),
  );
}
