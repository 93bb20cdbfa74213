// Finds and runs helm and kustomize.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { formatSize } from '../catalog/limits.ts';
import { obtainTool } from '../sandbox/tools.ts';
import { truncate } from '../text/prose.ts';

const TIME_LIMIT_SECONDS = 180;
const MAX_OUTPUT_BYTES = 64 * 2 ** 20;
const UNREAD_REPOSITORY = /Unable to get an update from the "(.+?)" chart repository.*:\n\s*(.+)/;

export const TOOLS = { helm: 'kubernetes-helm', kustomize: 'kustomize' };

interface Failure {
  code?: unknown;
  killed?: boolean;
  stdout?: Buffer;
  stderr?: Buffer;
  message: string;
}

export async function run(name: keyof typeof TOOLS, args: string[]): Promise<Buffer> {
  const program = await obtainTool(name, TOOLS[name], { report: console.error });
  try {
    const limits = { timeout: TIME_LIMIT_SECONDS * 1000, maxBuffer: MAX_OUTPUT_BYTES };
    const running = promisify(execFile)(program, args, {
      ...limits,
      killSignal: 'SIGKILL',
      encoding: 'buffer',
    });
    running.child.stdin?.end();
    return (await running).stdout;
  } catch (cause) {
    throw new Error(`${name} ${args[0]} failed: ${causeOf(cause as Failure)}`, { cause });
  }
}

function causeOf({ code, killed, stdout, stderr, message }: Failure): string {
  if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
    return `its output is past the limit of ${formatSize(MAX_OUTPUT_BYTES)}.`;
  if (killed) return `it did not end within ${TIME_LIMIT_SECONDS} seconds.`;
  // Helm tells of a repository that it cannot read on stdout, and then fails over a file in its own cache.
  const [, repository, reason] = UNREAD_REPOSITORY.exec(stdout?.toString() ?? '') ?? [];
  const said = (stderr?.toString() ?? '').replace(/^Use --debug flag.*/m, '');
  if (reason && said.includes('no cached repository'))
    return `${repository} cannot be read: ${reason}. Make it reachable, or put all subcharts in the chart's charts/ folder.`;
  return truncate(
    said
      .slice(Math.max(said.search(/^Error: /m), 0))
      .replace(/^Error: /, '')
      .trim() || message,
    3000,
  );
}
