import { type Command, Option } from 'commander';
import { addClusterOptions, addExamples, outputOption } from '../options.ts';
import { addRegistryOptions, append } from '../registry/options.ts';
import type { MigrateOptions } from './migrate.ts';

export function addMigrateCommand(program: Command): void {
  const others = ['revert', 'dropOlmRoles'];
  const command = program
    .command('migrate')
    .summary('take over from OLM, without restarting an operator')
    .description('Takes over from OLM, without restarting an operator.')
    .option('-y, --yes', 'carry it out without asking')
    .addOption(
      new Option('--dry-run', 'only report, as it does when there is no terminal to ask on').conflicts('yes'),
    )
    .addOption(outputOption())
    .option('--drop-olm-roles', "stop letting a namespace's editors and admins subscribe")
    .addOption(
      new Option('--release <namespace/name>', 'lift the hold on one Subscription or CSV; may be repeated')
        .argParser(append)
        .conflicts([...others, 'releaseAll']),
    )
    .addOption(new Option('--release-all', 'lift every hold').conflicts(others))
    .addOption(new Option('--revert', 'hand the cluster back to OLM').conflicts('dropOlmRoles'))
    .optionsGroup('Catalogs (give what the manager will be given):')
    .option('--catalog-root <dir>', 'allow CatalogSources of type directory to read below this folder')
    .option('--pull-secret <name|file>', 'a Secret as [NAMESPACE/]NAME, or a Docker config file', append)
    .option('--skip-catalog <namespace/name>', 'go on without proof that this catalog can be pulled', append);
  addExamples(addClusterOptions(addRegistryOptions(command)), [
    'steward migrate                 # see what it would do',
    'steward migrate --yes           # stop OLM and take over; run it again if it is cut short',
    'steward setup --image IMAGE     # start Steward in the cluster, or outside it: steward run',
    'steward migrate --release-all   # let the upgrades and repairs that were held go ahead',
  ]).action(async (options: MigrateOptions) => (await import('./migrate.ts')).migrate(options));
}
