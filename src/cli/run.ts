import { type Command, Option } from 'commander';

export interface RunOptions {
  kubeconfig?: string;
  context?: string;
  catalogRoot?: string;
  listen?: string;
  globalNamespace: string;
  logLevel: string;
}

export function addRunCommand(program: Command): void {
  program
    .command('run')
    .description('Run the manager against a cluster')
    .option('--kubeconfig <file>', 'default: $KUBECONFIG, ~/.kube/config, or the service account of the pod')
    .option('--context <name>', "default: the kubeconfig's current context")
    .option('--catalog-root <dir>', 'allow CatalogSources of type directory to read below this folder')
    .option(
      '--listen <host:port>',
      'serve /healthz and /readyz here (default: 127.0.0.1:8081, or a free port)',
    )
    .option(
      '--global-namespace <name>',
      "for the catalogs that all namespaces see, and Steward's own state",
      'olm',
    )
    .addOption(
      new Option('--log-level <level>', 'the least that is logged')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .addHelpText(
      'after',
      `
Example:
  kubectl apply --server-side -f crds/
  kubectl create namespace olm
  steward run --catalog-root ./catalogs`,
    )
    .action(async (options: RunOptions) => (await import('./run-manager.ts')).run(options));
}
