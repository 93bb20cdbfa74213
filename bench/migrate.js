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
/** The manager works on eight InstallPlans at a time. */
const OPERATORS = [1, 8];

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
const node = async (...args) => (await promisify(execFile)(process.execPath, args)).stdout;
for (const { objects, kilobytes } of sizes)
  await (kilobytes > 0 ? inManager : stepByStep)(objects, kilobytes);
console.table(rows);
if (rows.some((row) => row['peak MiB'] >= MOST_MIB)) throw new Error(`a step took ${MOST_MIB} MiB or more`);

async function stepByStep(objects) {
  const plane = await startTestControlPlane();
  // Each step has a process of its own, so that its peak memory is its own.
  const run = (step) => node(join(scratch, 'probe.mjs'), step, plane.kubeconfig, objects);
  try {
    await run('fill');
    for (const step of ['check', 'migrate'])
      rows.push({ step, objects, 'KB each': 1, ...JSON.parse(await run(step)) });
    await run('verify');
  } finally {
    await plane.stop();
  }
}

async function inManager(objects, kilobytes) {
  for (const operators of OPERATORS) {
    const result = await node('scripts/run.js', 'bench/migrate-manager.js', operators, objects, kilobytes);
    rows.push({ step: `upgrade ${operators} at once`, objects, 'KB each': kilobytes, ...JSON.parse(result) });
  }
}
