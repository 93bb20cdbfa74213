// Time and peak memory of the CRD check and of storage migration, on a real API server.
// Usage: npm run bench:migrate [-- SIZE...], where a size is 10000 for small objects, or 300x500 for 300 of 500 KB.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const MOST_MIB = 200;

const given = process.argv.length > 2 ? process.argv.slice(2) : ['10000', '100000', '300x500', '100x1400'];
const sizes = given.map((text) => {
  const [, objects, kilobytes = 0] = /^([1-9]\d*)(?:x([1-9]\d*))?$/.exec(text) ?? [];
  if (!objects)
    throw new Error(`${text} is no size. Give 10000 for small objects, or 300x500 for 300 of 500 KB.`);
  return { objects: Number(objects), kilobytes: Number(kilobytes) };
});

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
for (const { objects, kilobytes } of sizes) {
  const plane = await startTestControlPlane();
  // Each step has a process of its own, so that its peak memory is its own.
  const run = (step) =>
    promisify(execFile)(process.execPath, [
      join(scratch, 'probe.mjs'),
      step,
      plane.kubeconfig,
      objects,
      kilobytes,
    ]);
  try {
    await run('fill');
    for (const step of kilobytes > 0 ? ['check', 'checks', 'migrate'] : ['check', 'migrate'])
      rows.push({ step, objects, 'KB each': kilobytes || 1, ...JSON.parse((await run(step)).stdout) });
    await run('verify');
  } finally {
    await plane.stop();
  }
}
console.table(rows);
if (rows.some((row) => row['peak MiB'] >= MOST_MIB)) throw new Error(`a step took ${MOST_MIB} MiB or more`);
