import { accessSync, constants, mkdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { listOf, messageOf } from '../text/prose.ts';
import { installFromConda } from './conda.ts';
import { downloadReleases, type ReleaseSites } from './releases.ts';
import { Workspace } from './workspace.ts';

const KUBERNETES_VERSION = '1.34';
const PROGRAM_NAMES = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'];
const INSTALLERS = ['micromamba', 'mamba', 'conda'];
const PROGRESS_INTERVAL_MS = 5000;

export interface Programs {
  etcd: string;
  apiServer: string;
  /** Kubernetes publishes it only for Linux. */
  controllerManager: string | undefined;
  kubectl: string;
}

export interface ProgramOptions {
  /** Receives a line of progress. Not called when the programs are already there. */
  report: (line: string) => void;
  signal?: AbortSignal;
  env?: NodeJS.ProcessEnv;
  sites?: ReleaseSites;
  platform?: NodeJS.Platform;
}

type Install = ProgramOptions & Required<Pick<ProgramOptions, 'env' | 'platform'>>;

/** Finds etcd and Kubernetes on PATH or in the user's cache, and installs them there if need be. */
export async function obtainPrograms(options: ProgramOptions): Promise<Programs> {
  const { env = process.env, platform = process.platform, signal } = options;
  const home = join(cacheFolder(env), `kubernetes-${versionIn(env)}`);
  const onPath = env.STEWARD_KUBERNETES ? undefined : programsIn(searchPath(env), platform);
  const found = onPath ?? programsAt(home, platform);
  try {
    return found ?? (await install(home, { ...options, env, platform }));
  } catch (cause) {
    signal?.throwIfAborted();
    throw new Error(
      `Kubernetes could not be installed in ${home}: ${messageOf(cause)}\n` +
        `Try again, set XDG_CACHE_HOME to use another folder, or put ${listOf(PROGRAM_NAMES)} on PATH.`,
      { cause },
    );
  }
}

function versionIn({ STEWARD_KUBERNETES: chosen }: NodeJS.ProcessEnv): string {
  if (!chosen || /^1\.\d+$/.test(chosen)) return chosen || KUBERNETES_VERSION;
  throw new Error(
    `STEWARD_KUBERNETES takes a minor version, such as ${KUBERNETES_VERSION}, but is "${chosen}".`,
  );
}

/** The first executable of that name on PATH. */
export function findOnPath(name: string, env = process.env): string | undefined {
  return locate(name, searchPath(env));
}

export function findInstaller(env: NodeJS.ProcessEnv): string | undefined {
  return INSTALLERS.map((name) => findOnPath(name, env)).find(Boolean);
}

/** Works in a folder of its own and renames the result into place, so `home` is never seen half made. */
async function install(home: string, options: Install): Promise<Programs> {
  const { report, platform, env } = options;
  report(`Installing Kubernetes ${versionIn(env)} and etcd in ${home}. This happens only once.`);
  mkdirSync(dirname(home), { recursive: true });
  const staging = new Workspace('partial-', dirname(home));
  const progress = setInterval(
    () => report(`  ${Math.round(staging.bytesUsed() / 1e6)} MB fetched and unpacked so far`),
    PROGRESS_INTERVAL_MS,
  );
  try {
    const prefix = await fetchInto(staging, options);
    if (!programsAt(prefix, platform))
      throw new Error('the download is incomplete, or programs may not run from that folder');
    return publish(prefix, home, platform);
  } finally {
    clearInterval(progress);
    await staging.close();
  }
}

async function fetchInto(
  staging: Workspace,
  { report, env, signal, sites, platform }: Install,
): Promise<string> {
  const version = versionIn(env);
  const installer = findInstaller(env);
  if (installer) {
    report(`  from conda-forge, with ${basename(installer)}`);
    const packages = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'];
    const prefix = await installFromConda(staging, { installer, packages, keep: PROGRAM_NAMES, env, signal });
    if (prefix) return prefix;
    report('  conda-forge has no build for this machine');
  }
  const prefix = staging.path('releases');
  await downloadReleases(prefix, { version, report, signal, sites, platform });
  return prefix;
}

function publish(prefix: string, home: string, platform: NodeJS.Platform): Programs {
  try {
    renameSync(prefix, home);
  } catch {
    // Either a concurrent install finished first, or someone has deleted part of an earlier one.
    if (!programsAt(home, platform)) {
      rmSync(home, { recursive: true, force: true });
      renameSync(prefix, home);
    }
  }
  const programs = programsAt(home, platform);
  if (!programs) throw new Error('the folder was changed during the install');
  return programs;
}

export function cacheFolder({ XDG_CACHE_HOME: chosen }: NodeJS.ProcessEnv): string {
  // The XDG specification says to ignore a relative path.
  return join(chosen && isAbsolute(chosen) ? chosen : join(homedir(), '.cache'), 'steward');
}

function searchPath(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? '').split(delimiter).filter(Boolean);
}

function programsAt(prefix: string, platform: NodeJS.Platform): Programs | undefined {
  return programsIn([join(prefix, 'bin')], platform);
}

function programsIn(folders: string[], platform: NodeJS.Platform): Programs | undefined {
  const [etcd, apiServer, controllerManager, kubectl] = PROGRAM_NAMES.map((name) => locate(name, folders));
  if (!etcd || !apiServer || !kubectl || (!controllerManager && platform === 'linux')) return undefined;
  return { etcd, apiServer, controllerManager, kubectl };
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
