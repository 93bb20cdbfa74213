// Starts the manager again when it ends, as a kubelet would. It ends whenever it loses its lease, which any pause of the
// machine or of the API server can cause.
import { untilAborted } from '../kube/timing.ts';
import { messageOf } from '../text/prose.ts';
import type { Program } from './workspace.ts';

const MOST_ATTEMPTS = 5;
/** A manager that has run for this long was started with success, and the attempts are counted afresh. */
const STABLE_MS = 30_000;

type Running = Pick<Program, 'exit'>;

interface Supervision {
  /** Resolves once the new manager serves. */
  restart: () => Promise<Running>;
  /** No manager can start while the API server is paused, so that wait has no limit and costs no attempt. */
  untilApiServerAnswers: () => Promise<void>;
  print: (line: string) => void;
  signal: AbortSignal;
  now?: () => number;
}

/** Rejects when the signal aborts, or when the manager cannot be kept running. */
export async function supervise(first: Running, supervision: Supervision): Promise<never> {
  const { restart, untilApiServerAnswers, print, signal, now = () => performance.now() } = supervision;
  let running: Running | undefined = first;
  let report = '';
  for (let attempts = 0; ; attempts++) {
    if (running) {
      const since = now();
      ({ report } = await untilAborted(running.exit, signal));
      if (now() - since >= STABLE_MS) attempts = 0;
    }
    signal.throwIfAborted();
    if (attempts === MOST_ATTEMPTS)
      throw new Error(`Steward was started again ${MOST_ATTEMPTS} times, and does not stay up: ${report}`);
    if (running)
      print('Steward has stopped, as it does when it loses its lease in a pause. Starting it again…');

    await untilApiServerAnswers();
    try {
      running = await restart();
      print('✓ Steward is running again');
    } catch (error) {
      running = undefined;
      report = messageOf(error);
    }
  }
}
