// Runs parsers in a child process, which is killed when one input takes too much time or memory.
import { fork } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { Outcome } from './child.ts';

/** For one input. Time on the processor, unlike time on the clock, does not grow on a busy machine. */
const CAPS = { processorMs: 4000, heapMiB: 256, residentMiB: 640, clockMs: 60_000 };

/** `module` exports `parsers`. */
export async function openCage(module: string, lowered: Partial<typeof CAPS> = {}) {
  const caps = { ...CAPS, ...lowered };
  const folder = mkdtempSync(join(tmpdir(), 'steward-fuzz-'));
  const program = await bundled(module, folder);
  let current: ReturnType<typeof start> | undefined;

  function start() {
    const child = fork(program, [JSON.stringify(caps), join(folder, 'scratch')], {
      cwd: folder,
      execArgv: [`--max-old-space-size=${caps.heapMiB}`],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    let lastWords = '';
    child.stderr!.on('data', (text) => (lastWords += text));
    const ended = new Promise<string>((resolve) =>
      child.once('close', () => {
        current = undefined;
        resolve(
          lastWords.includes('heap out of memory') ? `blow-up: past ${caps.heapMiB} MiB of heap` : lastWords,
        );
      }),
    );
    return { child, ended };
  }

  return {
    async run(parser: string, input: unknown): Promise<Outcome> {
      const { child, ended } = (current ??= start());
      const timer = setTimeout(() => child.kill('SIGKILL'), caps.clockMs);
      return new Promise<Outcome>((resolve) => {
        const died = () =>
          resolve(ended.then((text) => ({ outcome: 'fault', text: text || 'hang: no answer' })));
        child.once('exit', died).once('message', (outcome: Outcome) => {
          child.off('exit', died);
          resolve(outcome);
        });
        child.send({ parser, input });
      }).finally(() => clearTimeout(timer));
    },
    async close() {
      current?.child.kill('SIGKILL');
      await current?.ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

async function bundled(module: string, folder: string): Promise<string> {
  const outfile = join(folder, 'child.mjs');
  // The source finds the package's files from one folder below its root.
  const home = JSON.stringify(new URL('../../src/main.ts', import.meta.url).href);
  await build({
    stdin: {
      contents: `import { serve } from './child.ts'; import { parsers } from '${module}'; serve(parsers);`,
      resolveDir: fileURLToPath(new URL('.', import.meta.url)),
    },
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    define: { 'import.meta.url': home },
    banner: { js: `const require = (await import('node:module')).createRequire(${home});` },
  });
  return outfile;
}
