import { accessSync, constants, mkdirSync, renameSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, isAbsolute, join, resolve } from 'node:path';
import { installFromConda } from './conda.ts';
import { Workspace } from './workspace.ts';

const KUBERNETES_VERSION = '1.34';
const NAMES = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'];

export interface Programs {
  etcd: string;
  apiServer: string;
  controllerManager?: string;
  kubectl: string;
}

export async function obtainPrograms({
  report,
  env = process.env,
}: {
  report: (line: string) => void;
  env?: NodeJS.ProcessEnv;
}): Promise<Programs> {
  const path = (env.PATH ?? '').split(delimiter).filter(Boolean);
  const cache = join(
    env.XDG_CACHE_HOME && isAbsolute(env.XDG_CACHE_HOME) ? env.XDG_CACHE_HOME : join(homedir(), '.cache'),
    'steward',
  );
  const installed = join(cache, `kubernetes-${KUBERNETES_VERSION}`);
  const cached = () => programsIn([join(installed, 'bin')]);
  const found = programsIn(path) ?? cached();
  if (found) return found;

  const installer = ['micromamba', 'mamba', 'conda'].map((name) => locate(name, path)).find(Boolean);
  if (!installer) throw new Error(`Put ${NAMES.join(', ')} or micromamba on PATH.`);
  report(
    `Installing Kubernetes ${KUBERNETES_VERSION} and etcd with ${basename(installer)} into ${installed}`,
  );
  mkdirSync(cache, { recursive: true });
  const staging = new Workspace('partial-', cache);
  try {
    const prefix = staging.path('prefix');
    await installFromConda(staging, prefix, {
      installer,
      kubernetesVersion: KUBERNETES_VERSION,
      keep: NAMES,
      env,
    });
    if (!cached()) renameSync(prefix, installed);
  } finally {
    await staging.close();
  }
  const programs = cached();
  if (!programs) throw new Error(`${installed} is incomplete. Delete it and try again.`);
  return programs;
}

function programsIn(folders: string[]): Programs | undefined {
  const [etcd, apiServer, controllerManager, kubectl] = NAMES.map((name) => locate(name, folders));
  return etcd && apiServer && controllerManager && kubectl
    ? { etcd, apiServer, controllerManager, kubectl }
    : undefined;
}

function locate(name: string, folders: string[]): string | undefined {
  return folders.map((folder) => resolve(folder, name)).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
