import { execFile } from 'node:child_process';
import { type ControlPlaneOptions, startControlPlane } from '../../src/sandbox/control-plane.ts';
import { obtainPrograms } from '../../src/sandbox/programs.ts';
import { Workspace } from '../../src/sandbox/workspace.ts';

export type TestControlPlane = Awaited<ReturnType<typeof startTestControlPlane>>;

export interface KubectlResult {
  stdout: string;
  stderr: string;
  exitCode: number;
}

/** A real etcd, kube-apiserver and kube-controller-manager, with nothing installed. Call `stop()` when done. */
export async function startTestControlPlane(options: ControlPlaneOptions = {}) {
  const programs = await obtainPrograms({ report: console.error });
  const workspace = new Workspace('steward-test-');
  try {
    const signal = new AbortController().signal;
    const { programs: running, ...plane } = await startControlPlane(workspace, programs, {
      ...options,
      signal,
    });
    for (const { exit } of running) {
      void exit.then(({ report }) => workspace.closed || console.error(report));
    }
    const flags = [`--kubeconfig=${plane.kubeconfig}`, `--cache-dir=${workspace.path('kubectl-cache')}`];
    return {
      ...plane,
      folder: workspace.folder,
      kubectlProgram: programs.kubectl,
      /** Runs as `admin`. A failure is a result, not an exception. */
      kubectl: (args: string[], { input }: { input?: string } = {}) =>
        run(programs.kubectl, [...flags, ...args], input),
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
