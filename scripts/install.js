// Installs the dependencies if they are missing or the lockfile has changed, so a fresh clone needs no setup.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const root = new URL('..', import.meta.url);
const modifiedAt = (path) => statSync(new URL(path, root), { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm writes this file last, so an interrupted install is repeated.
const installed = modifiedAt('node_modules/.package-lock.json') >= modifiedAt('package-lock.json');

if (!installed || !modifiedAt('node_modules/esbuild')) {
  console.error('Installing dependencies…');
  const { status } = spawnSync(
    'npm',
    ['ci', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error'],
    {
      cwd: root,
      stdio: ['ignore', 2, 2],
    },
  );
  process.exitCode = status ?? 1;
}
