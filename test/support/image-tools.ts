// Crane and cosign, which write images and signatures that Steward had no part in.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { findOnPath } from '../../src/sandbox/programs.ts';
import { Workspace } from '../../src/sandbox/workspace.ts';

const HOME = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'steward', 'image-tools');
const locate = (name) => [join(HOME, 'bin', name), findOnPath(name)].find((path) => path && existsSync(path));

/** Gives nothing on a machine that has neither the tools nor an installer for conda-forge. */
export async function obtainImageTools() {
  const installer = ['micromamba', 'mamba', 'conda'].map((name) => findOnPath(name)).find(Boolean);
  if (installer && !(locate('crane') && locate('cosign'))) await install(installer);
  const [crane, cosign] = [locate('crane'), locate('cosign')];
  return crane && cosign ? { crane, cosign } : undefined;
}

async function install(installer) {
  mkdirSync(dirname(HOME), { recursive: true });
  const staging = new Workspace('partial-', dirname(HOME));
  const env = {
    ...process.env,
    MAMBA_ROOT_PREFIX: staging.path('root'),
    CONDA_PKGS_DIRS: staging.path('packages'),
  };
  const flags = [
    '--yes',
    '--prefix',
    staging.path('prefix'),
    '--override-channels',
    '--channel',
    'conda-forge',
  ];
  try {
    await promisify(execFile)(installer, ['create', ...flags, 'crane', 'cosign=3'], { env });
    renameSync(staging.path('prefix'), HOME);
  } catch (error) {
    // Another test file may have finished first.
    if (!existsSync(HOME)) throw error;
  } finally {
    await staging.close();
  }
}
