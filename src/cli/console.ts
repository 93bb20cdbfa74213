import { once } from 'node:events';
import { type Command, InvalidArgumentError } from 'commander';
import {
  addClusterOptions,
  addExamples,
  type ClusterOptions,
  namespaceNames,
  withCluster,
} from './options.ts';

interface ConsoleOptions extends Omit<ClusterOptions, 'namespace'> {
  namespace?: string[];
  port?: number;
}

export function addConsoleCommand(program: Command): void {
  const command = program
    .command('console')
    .summary('serve the web console on this machine')
    .description('Serves the web console on 127.0.0.1, with your own credentials, and prints its address.')
    .option('--port <number>', 'on 127.0.0.1 (default: 8484, or a free one if that is taken)', portNumber)
    .option('-n, --namespace <names>', 'show these alone (default: all that you may see)', namespaceNames);
  addExamples(addClusterOptions(command), [
    'steward console',
    'steward console -n payments,payments-staging',
    'steward console --as alice --as-group payments-devs -n payments   # as a team member sees it',
  ]).action(async (options: ConsoleOptions) => {
    const { print, tell } = await import('./output.ts');
    const stop = new AbortController();
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => stop.abort());
    const address = await openConsole(options, stop.signal);
    tell('The console is at this address. It acts as you, so keep the token to yourself. Ctrl-C ends it.');
    print(address);
  });
}

/** Starts the console and gives its address. It runs until the signal aborts. */
export async function openConsole(options: ConsoleOptions, signal: AbortSignal): Promise<string> {
  const { serveConsole } = await import('../console/server.ts');
  const { namespace: namespaces, port } = options;
  return new Promise((resolve, reject) => {
    withCluster({ ...options, namespace: namespaces?.[0] }, async (access, home) => {
      resolve(await serveConsole(access, { namespaces, home, port }));
      if (!signal.aborted) await once(signal, 'abort');
    }).catch(reject);
  });
}

function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('Give a number up to 65535, or 0 for any free port.');
}
