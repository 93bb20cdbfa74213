import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { type ControlPlaneOptions, startControlPlane } from '../../src/sandbox/control-plane.ts';
import { obtainPrograms } from '../../src/sandbox/programs.ts';
import { type Program, Workspace } from '../../src/sandbox/workspace.ts';

export type TestControlPlane = Awaited<ReturnType<typeof startTestControlPlane>>;

export interface KubectlResult {
  stdout: string;
  stderr: string;
  exitCode: number;
}

/** Remembers how each program was started, so that it can be killed and started again. */
class RestartableWorkspace extends Workspace {
  readonly #started = new Map<string, { args: Parameters<Workspace['start']>; program: Program }>();

  override start(...args: Parameters<Workspace['start']>): Program {
    const program = super.start(...args);
    this.#started.set(program.name, { args, program });
    return program;
  }

  isWanted(program: Program): boolean {
    return !this.closed && this.#started.get(program.name)?.program === program;
  }

  async restart(name: 'etcd' | 'kube-apiserver' | 'kube-controller-manager'): Promise<void> {
    const { args, program } = this.#started.get(name)!;
    this.#started.delete(name);
    program.kill();
    await program.exit;
    if (name === 'etcd') for (const socket of ['etcd-client:0', 'etcd-peer:0']) rmSync(this.path(socket));
    this.start(...args);
  }
}

/** A real etcd, kube-apiserver and kube-controller-manager, with nothing installed. Call `stop()` when done. */
export async function startTestControlPlane(options: ControlPlaneOptions = {}) {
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
    const flags = [`--kubeconfig=${plane.kubeconfig}`, `--cache-dir=${workspace.path('kubectl-cache')}`];
    return {
      ...plane,
      folder: workspace.folder,
      kubectlProgram: programs.kubectl,
      /** Runs as `admin`. A failure is a result, not an exception. */
      kubectl: (args: string[], { input }: { input?: string } = {}) =>
        run(programs.kubectl, [...flags, ...args], input),
      /** Returns before it serves again. */
      restart: workspace.restart.bind(workspace),
      stop: () => workspace.close(),
    };
  } catch (error) {
    await workspace.close();
    throw error;
  }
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
