import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { type ControlPlaneOptions, startControlPlane } from '../../src/sandbox/control-plane.ts';
import { obtainPrograms } from '../../src/sandbox/programs.ts';
import { type Program, Workspace } from '../../src/sandbox/workspace.ts';
import { askPool, hasPool } from './pool-client.ts';

type ProgramName = 'etcd' | 'kube-apiserver' | 'kube-controller-manager';

// With Go's default, the programs spend much of their processor time on collecting garbage.
// The benchmarks use this file too, and keep the default.
const GO_SETTINGS = process.env.VITEST ? { GOGC: '400', GOMEMLIMIT: '1500MiB' } : {};

export type TestControlPlane = Awaited<ReturnType<typeof startTestControlPlane>>;

interface KubectlResult {
  stdout: string;
  stderr: string;
  exitCode: number;
}

/** Remembers how each program was started, so that it can be killed and started again. */
class RestartableWorkspace extends Workspace {
  readonly #started = new Map<string, { args: Parameters<Workspace['start']>; program?: Program }>();

  override start(...args: Parameters<Workspace['start']>): Program {
    const [name, file, flags, env] = args;
    const program = super.start(name, file, flags, { ...env, ...GO_SETTINGS });
    this.#started.set(program.name, { args, program });
    return program;
  }

  isWanted(program: Program): boolean {
    return !this.closed && this.#started.get(program.name)?.program === program;
  }

  async kill(name: ProgramName): Promise<void> {
    const started = this.#started.get(name)!;
    const { program } = started;
    started.program = undefined;
    program?.kill();
    await program?.exit;
  }

  async restart(name: ProgramName): Promise<void> {
    await this.kill(name);
    if (name === 'etcd') for (const socket of ['etcd-client:0', 'etcd-peer:0']) rmSync(this.path(socket));
    this.start(...this.#started.get(name)!.args);
  }
}

/**
 * The worker's long-lived control plane, as empty as a new one but for the CRDs in the folder `crds`, and a new
 * scratch folder. Call `stop()` to give it back.
 */
export async function borrowControlPlane({ crds }: { crds?: string } = {}) {
  const plane = await askPool('borrow', { crds });
  const scratch = new Workspace('steward-test-');
  return {
    ...plane,
    folder: scratch.folder,
    kubectl: kubectlFor(plane.kubectlProgram, plane.kubeconfig, scratch),
    async stop() {
      if (scratch.closed) return;
      await scratch.close();
      await askPool('return');
    },
  } as Omit<TestControlPlane, 'auditLog' | 'kill' | 'restart'>;
}

/**
 * A new etcd, kube-apiserver and kube-controller-manager, for tests that give them flags or restart them.
 * Call `stop()` when done.
 */
export async function startTestControlPlane(options: ControlPlaneOptions = {}) {
  // A worker runs one control plane at a time.
  if (hasPool()) await askPool('stop');
  const programs = await obtainPrograms({ report: console.error });
  const workspace = new RestartableWorkspace('steward-test-');
  try {
    const signal = new AbortController().signal;
    const { programs: running, ...plane } = await startControlPlane(workspace, programs, {
      ...options,
      signal,
    });
    for (const program of running) {
      void program.exit.then(({ report }) => workspace.isWanted(program) && console.error(report));
    }
    return {
      ...plane,
      folder: workspace.folder,
      kubectlProgram: programs.kubectl,
      kubectl: kubectlFor(programs.kubectl, plane.kubeconfig, workspace),
      kill: workspace.kill.bind(workspace),
      /** Returns before it serves again. */
      restart: workspace.restart.bind(workspace),
      stop: () => workspace.close(),
    };
  } catch (error) {
    await workspace.close();
    throw error;
  }
}

/** Runs as `admin`. A failure is a result, not an exception. */
function kubectlFor(program: string, kubeconfig: string, workspace: Workspace) {
  const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${workspace.path('kubectl-cache')}`];
  return (args: string[], { input }: { input?: string } = {}) => run(program, [...flags, ...args], input);
}

function run(file: string, args: string[], input?: string): Promise<KubectlResult> {
  return new Promise((resolve, reject) => {
    const child = execFile(file, args, { maxBuffer: 256 * 2 ** 20 }, (error, stdout, stderr) => {
      const exitCode = error ? error.code : 0;
      if (typeof exitCode === 'number') resolve({ stdout, stderr, exitCode });
      else reject(error);
    });
    // kubectl may exit without reading its input.
    child.stdin?.on('error', () => {}).end(input);
  });
}
