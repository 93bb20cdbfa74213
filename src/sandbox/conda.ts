import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Workspace } from './workspace.ts';

// How micromamba and conda report a missing package.
const NO_SUCH_PACKAGE = /does not exist \(perhaps|not available from current channels/;

interface CondaInstall {
  /** The path of micromamba, mamba or conda. */
  installer: string;
  packages: string[];
  /** The programs to keep. The others, which the sandbox never runs, would double the size. */
  keep: readonly string[];
  env: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

/**
 * Installs packages from conda-forge. Gives their prefix, which may be moved out of the workspace,
 * or nothing if conda-forge has no build for this machine.
 */
export async function installFromConda(
  workspace: Workspace,
  { installer, packages, keep, env, signal }: CondaInstall,
): Promise<string | undefined> {
  const prefix = workspace.path('prefix');
  const flags = ['--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  const settings = {
    // The usual root prefix and package cache may belong to another user, or be locked by another install.
    MAMBA_ROOT_PREFIX: workspace.path('root'),
    CONDA_PKGS_DIRS: workspace.path('packages'),
    // Both folders are about to be deleted, so nothing may refer to them.
    ...switchedOff('ALWAYS_SOFTLINK', 'ALLOW_SOFTLINKS', 'REGISTER_ENVS'),
  };

  signal?.throwIfAborted();
  const program = workspace.start(basename(installer), installer, ['create', ...flags, ...packages], {
    ...env,
    ...settings,
  });
  signal?.addEventListener('abort', program.kill);
  const { succeeded, report } = await program.exit;
  signal?.removeEventListener('abort', program.kill);
  if (!succeeded && NO_SUCH_PACKAGE.test(readFileSync(program.log, 'utf8'))) return undefined;
  if (!succeeded) throw new Error(report);

  const bin = join(prefix, 'bin');
  for (const name of readdirSync(bin)) {
    if (!keep.includes(name)) rmSync(join(bin, name), { recursive: true });
  }
  return prefix;
}

function switchedOff(...settings: string[]): NodeJS.ProcessEnv {
  const names = settings.flatMap((setting) => [`CONDA_${setting}`, `MAMBA_${setting}`]);
  return Object.fromEntries(names.map((name) => [name, 'false']));
}
