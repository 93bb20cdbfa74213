// Runs a released Steward, and keeps what it stores as a fixture for test/releases.
// Usage: npm run record-release FOLDER, where FOLDER has the release's package.json, dist/, crds/ and dependencies.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const [folder] = process.argv.slice(2);
const release = resolve(process.env.INIT_CWD ?? '.', folder ?? '');
const missing = ['package.json', 'dist/main.js', 'crds'].filter((path) => !existsSync(join(release, path)));
if (!folder || missing.length > 0) {
  const cause = folder ? `${release} has no ${missing.join(' and no ')}.` : 'No folder is given.';
  console.error(`${cause} Name the folder of a built release: npm run record-release FOLDER`);
  process.exit(2);
}

const { status } = spawnSync('npx', ['vitest', 'run', '--config', 'test/releases/vitest.config.js'], {
  cwd: fileURLToPath(new URL('..', import.meta.url)),
  env: { ...process.env, STEWARD_RELEASE: release },
  stdio: 'inherit',
});
process.exit(status ?? 1);
