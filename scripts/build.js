// Bundles src/ into dist/. Every `*.worker.ts` becomes an entry point of its own.
// The console's page goes into dist/console/.
import { chmodSync, readdirSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { slimClient } from './slim.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const workers = readdirSync('src', { recursive: true, encoding: 'utf8' }).filter((file) =>
  file.endsWith('.worker.ts'),
);

const program = build({
  entryPoints: ['src/main.ts', 'src/library.ts', ...workers.map((file) => `src/${file}`)],
  entryNames: '[name]',
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // A process keeps its source text in memory. Names are left alone, for the sake of stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  plugins: [slimClient],
  metafile: true,
  // node-fetch never uses this stand-in for Node's URL, and loading it makes Node 22 and later print a warning.
  alias: { 'whatwg-url': 'url' },
  logLevel: 'warning',
  // Bundled CommonJS dependencies still call require() for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
});

const page = build({
  entryPoints: ['main.tsx', 'style.css', 'index.html', 'logo.svg'].map((file) => `src/console/web/${file}`),
  outdir: 'dist/console',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  loader: { '.html': 'copy', '.svg': 'copy' },
  metafile: true,
  logLevel: 'warning',
});

const [{ metafile }, { metafile: ofPage }] = await Promise.all([program, page]);
export const inputs = Object.keys({ ...metafile.inputs, ...ofPage.inputs });
chmodSync('dist/main.js', 0o755);

// Stale chunks go last, so that dist/ is never empty under a sandbox that is running from it.
const built = new Set([...Object.keys(metafile.outputs), 'dist/console'].map((file) => resolve(file)));
for (const file of readdirSync('dist')) {
  if (!built.has(resolve('dist', file))) rmSync(resolve('dist', file), { recursive: true });
}
