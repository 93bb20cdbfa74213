import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { type Program, tailOf } from './workspace.ts';

const STARTUP_SECONDS = 180;
const PROBE_INTERVAL_MS = 100;
const PROBE_TIMEOUT_MS = 5000;
const PORT_ATTEMPTS = 5;

/** Resolves to true once a program serves. A rejection means "not yet". */
type Probe = (signal: AbortSignal) => Promise<boolean>;

/** Waits until a program serves. Fails, with its log, as soon as it ends. */
export async function untilServing(program: Program, probe: Probe, signal: AbortSignal): Promise<void> {
  let report: string | undefined;
  const ended = program.exit.then((exit) => {
    report = exit.report;
    return false;
  });
  const deadline = performance.now() + STARTUP_SECONDS * 1000;

  while (performance.now() < deadline) {
    // Another process that took the port may never answer, so the probe is raced against the program's exit.
    const serving = await Promise.race([
      probe(AbortSignal.timeout(PROBE_TIMEOUT_MS)).catch(() => false),
      ended,
    ]);
    signal.throwIfAborted();
    if (report !== undefined) throw new Error(report);
    if (serving) return;
    await delay(PROBE_INTERVAL_MS);
  }
  throw new Error(`${program.name} was not ready after ${STARTUP_SECONDS} seconds${tailOf(program.log)}`);
}

/** Starts a server on a free loopback port, and on another if some other program takes that one first. */
export async function onFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(await freePort());
    } catch (error) {
      if (!wasPortTaken(error) || attempt === PORT_ATTEMPTS) throw error;
    }
  }
}

export function wasPortTaken(error: unknown): boolean {
  return error instanceof Error && /already in use|EADDRINUSE/.test(error.message);
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
