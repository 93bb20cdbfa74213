// Makes dist/ ready to ship. npm runs this before it packs, and when it installs the package from Git.
import { execFileSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { writeDeclarations } from './declarations.js';
import { writeNotices } from './notices.js';

const root = realpathSync(fileURLToPath(new URL('..', import.meta.url)));
const { npm_command: command, INIT_CWD: from = root } = process.env;

// It also runs this after fetching a checkout's own dependencies, when nothing is being shipped.
if (!['ci', 'install'].includes(command) || realpathSync(from) !== root) {
  process.chdir(root);
  execFileSync(process.execPath, ['scripts/install.js'], { stdio: 'inherit' });
  const { inputs } = await import('./build.js');
  writeDeclarations();
  writeNotices(inputs);
}
