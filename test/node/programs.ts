// What a node needs beyond the control plane.
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installFromConda } from '../../src/sandbox/conda.ts';
import { cacheFolder, findInstaller } from '../../src/sandbox/programs.ts';
import { Workspace } from '../../src/sandbox/workspace.ts';

const HOME = join(cacheFolder(process.env), 'node-1.34');
const PACKAGES = ['kubernetes-node=1.34', 'kubernetes-server=1.34', 'nodejs=24'];
const PROGRAMS = ['kubelet', 'kube-proxy', 'kube-scheduler', 'node'];

/** `node` is the one for images, of the major version that the Dockerfile names. */
export const nodeProgram = (name) => join(HOME, 'bin', name);

export async function obtainNodePrograms() {
  if (PROGRAMS.map(nodeProgram).every(existsSync)) return;
  const { env } = process;
  const installer = findInstaller(env);
  if (!installer)
    throw new Error('the kubelet comes from conda-forge, and there is no micromamba, mamba or conda');
  console.error(`Installing ${PACKAGES.join(', ')} in ${HOME}. This happens only once.`);
  mkdirSync(dirname(HOME), { recursive: true });
  const staging = new Workspace('partial-', dirname(HOME));
  try {
    const prefix = await installFromConda(staging, { installer, packages: PACKAGES, keep: PROGRAMS, env });
    if (!prefix) throw new Error('conda-forge has no kubelet for this machine');
    renameSync(prefix, HOME);
  } finally {
    await staging.close();
  }
}
