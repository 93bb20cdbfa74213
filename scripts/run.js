// Runs a script that imports the TypeScript source, which Node 20 cannot load by itself.
// Usage: node scripts/run.js SCRIPT [ARGUMENT...]
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const [script] = process.argv.splice(2, 1);

// In dist/, because the source finds the package's files from there.
const outfile = `dist/script-${process.pid}.js`;
await build({
  entryPoints: [script],
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
});
process.on('exit', () => rmSync(outfile, { force: true }));
await import(`../${outfile}`);
