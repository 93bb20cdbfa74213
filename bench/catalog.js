// How long a catalog image takes to become READY in a running manager, and the manager's peak memory.
// Needs Linux, for /proc, and the tools that the tests use.
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

// In dist/, because the sandbox finds the package's files from there.
const outfile = 'dist/catalog-probe.js';
await build({
  entryPoints: ['bench/catalog-probe.js'],
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
});
try {
  await import(`../${outfile}`);
} finally {
  rmSync(outfile, { force: true });
}
