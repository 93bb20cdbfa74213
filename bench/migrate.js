// Time and peak memory of the CRD check and of storage migration, on a real API server.
// Usage: npm run bench:migrate [-- SIZE...]
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [10_000, 100_000];
if (!sizes.every((size) => Number.isInteger(size) && size > 0)) {
  throw new Error('each argument must be a number of objects, such as 10000');
}

const scratch = mkdtempSync(join(tmpdir(), 'steward-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
await build({
  entryPoints: { probe: 'bench/migrate-probe.js', plane: 'test/support/control-plane.ts' },
  outdir: scratch,
  outExtension: { '.js': '.mjs' },
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  banner: {
    js: "import { createRequire as __load } from 'node:module'; const require = __load(import.meta.url);",
  },
});
const { startTestControlPlane } = await import(pathToFileURL(join(scratch, 'plane.mjs')).href);

console.log(
  `${cpus().length} × ${cpus()[0].model}, Node ${process.version}, load ${loadavg()[0].toFixed(1)}`,
);
const rows = [];
for (const size of sizes) {
  const plane = await startTestControlPlane();
  // Each step has a process of its own, so that its peak memory is its own.
  const run = (step) =>
    promisify(execFile)(process.execPath, [join(scratch, 'probe.mjs'), step, plane.kubeconfig, size]);
  try {
    await run('fill');
    for (const step of ['check', 'migrate'])
      rows.push({ step, objects: size, ...JSON.parse((await run(step)).stdout) });
    await run('verify');
  } finally {
    await plane.stop();
  }
}
console.table(rows);
