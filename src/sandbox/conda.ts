import { readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Workspace } from './workspace.ts';

export interface CondaInstall {
  /** The path of micromamba, mamba or conda. */
  installer: string;
  kubernetesVersion: string;
  /** The programs to keep. The packages bring as much again that the sandbox never runs. */
  keep: readonly string[];
  env: NodeJS.ProcessEnv;
}

/** Installs etcd and Kubernetes from conda-forge into `prefix`, which may be moved afterwards. */
export async function installFromConda(
  workspace: Workspace,
  prefix: string,
  { installer, kubernetesVersion, keep, env }: CondaInstall,
): Promise<void> {
  const packages = [
    `kubernetes-server=${kubernetesVersion}`,
    `kubernetes-client=${kubernetesVersion}`,
    'etcd',
  ];
  const flags = ['--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  const { exit } = workspace.start(basename(installer), installer, ['create', ...flags, ...packages], {
    ...env,
    // The usual root prefix and package cache may belong to another user, or be locked by another install.
    MAMBA_ROOT_PREFIX: workspace.path('root'),
    CONDA_PKGS_DIRS: workspace.path('packages'),
    // That cache is about to be deleted, so nothing may point into it.
    CONDA_ALWAYS_SOFTLINK: 'false',
    CONDA_ALLOW_SOFTLINKS: 'false',
    CONDA_REGISTER_ENVS: 'false',
  });
  const { succeeded, report } = await exit;
  if (!succeeded) throw new Error(report);

  const bin = join(prefix, 'bin');
  for (const name of readdirSync(bin)) {
    if (!keep.includes(name)) rmSync(join(bin, name), { recursive: true });
  }
}
