import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const STEWARD = fileURLToPath(new URL('../../dist/main.js', import.meta.url));

// A larger young generation saves the processor time of frequent garbage collections.
const NODE_FLAGS = ['--min-semi-space-size=32', '--max-semi-space-size=32'];

/** The built `steward run`, as a process of its own. STEWARD_TEST_LOG=1 shows its log. */
export function spawnManager(
  args: string[],
  { program = STEWARD, onError = (line) => console.error(line) } = {},
) {
  const child = spawn(process.execPath, [...NODE_FLAGS, program, 'run', '--log-level=debug', ...args], {
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  createInterface({ input: child.stderr }).on('line', onError);
  const exited = once(child, 'close').then(([code]) => code);
  const log: any[] = [];
  const lines = createInterface({ input: child.stdout }).on('line', (line) => {
    if (process.env.STEWARD_TEST_LOG) console.log(line);
    // One that is killed may leave half a line.
    if (line.endsWith('}')) log.push(JSON.parse(line));
  });

  /** The first entry with this message, now or to come. */
  async function logged(message: string) {
    for (;;) {
      const entry = log.find(({ msg }) => msg === message);
      if (entry) return entry;
      const hasExited = await Promise.race([once(lines, 'line').then(() => false), exited.then(() => true)]);
      if (hasExited)
        throw new Error(`The manager ended before "${message}": ${JSON.stringify(log.slice(-3))}`);
    }
  }

  return {
    log,
    logged,
    exited,
    signal: (name: NodeJS.Signals) => child.kill(name),
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}
