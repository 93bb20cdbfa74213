import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, lstatSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { attempt } from '../attempt.ts';
import { messageOf, truncate } from '../text/prose.ts';

const LOG_TAIL_LINES = 15;
const LONGEST_LOG_LINE = 400;

// The janitor is a shell script that remembers the last line that it reads, a list of process groups. Its input ends when this process does,
// even by SIGKILL, and it then does what close() would have done.
const JANITOR = `
  while read -r line; do groups=$line; done
  for group in $groups; do kill -s KILL -- "-$group"; done
  rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`;

export interface Program {
  readonly name: string;
  readonly log: string;
  /** Never rejects. */
  readonly exit: Promise<Exit>;
  readonly kill: () => void;
}

export interface Exit {
  succeeded: boolean;
  /** How the program ended, with the tail of its log. */
  report: string;
}

/** A private temporary folder and the programs that run in it. None of it outlives this process. */
export class Workspace {
  readonly folder: string;
  readonly #janitor: ChildProcess;
  readonly #janitorExit: Promise<unknown>;
  readonly #running = new Map<number, Promise<Exit>>();
  #closing: Promise<void> | undefined;

  constructor(prefix: string, parent = tmpdir()) {
    this.folder = makeFolder(parent, prefix);
    this.#janitor = spawn('/bin/sh', ['-c', JANITOR, 'steward-janitor', this.folder], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.#janitorExit = endOf(this.#janitor);
    // The janitor is only a safety net: close() works without it.
    this.#janitor.stdin?.on('error', () => {});
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  path(...names: string[]): string {
    return join(this.folder, ...names);
  }

  bytesUsed(): number {
    return bytesIn(this.folder, new Set());
  }

  /** Starts a program in a process group of its own, so that Ctrl-C reaches only this process. */
  start(name: string, file: string, args: string[], env: NodeJS.ProcessEnv): Program {
    if (this.closed) throw new Error(`${name} cannot start, because the sandbox is stopping`);
    const log = this.path(`${name}.log`);
    const output = openSync(log, 'w');
    const child = spawn(file, args, {
      cwd: this.folder,
      env,
      detached: true,
      stdio: ['ignore', output, output],
    });
    closeSync(output);

    const { pid } = child;
    const exit = endOf(child).then((ending) => {
      if (pid !== undefined && this.#running.delete(pid)) this.#briefJanitor();
      return { succeeded: child.exitCode === 0, report: `${name} ${ending}${tailOf(log)}` };
    });
    if (pid !== undefined) {
      this.#running.set(pid, exit);
      this.#briefJanitor();
    }
    const kill = () => {
      if (pid !== undefined && this.#running.has(pid)) killGroup(pid);
    };
    return { name, log, exit, kill };
  }

  /** Kills the programs outright, since their data goes with the folder. Safe to call twice. */
  close(): Promise<void> {
    return (this.#closing ??= this.#clear());
  }

  async #clear(): Promise<void> {
    for (const pid of this.#running.keys()) killGroup(pid);
    await Promise.all(this.#running.values());
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
    this.#janitor.stdin?.end();
    await this.#janitorExit;
  }

  #briefJanitor(): void {
    this.#janitor.stdin?.write(`${[...this.#running.keys()].join(' ')}\n`);
  }
}

function makeFolder(parent: string, prefix: string): string {
  try {
    return mkdtempSync(resolve(parent, prefix));
  } catch (cause) {
    const fix = parent === tmpdir() ? ' Set TMPDIR to a folder that you may write to.' : '';
    throw new Error(`no folder can be made in ${parent} (${messageOf(cause)}).${fix}`, { cause });
  }
}

function endOf(child: ChildProcess): Promise<string> {
  return new Promise((settle) => {
    child.once('error', (error) => settle(`could not be started: ${error.message}`));
    child.once('exit', (code, signal) =>
      settle(signal ? `was killed by ${signal}` : `exited with code ${code}`),
    );
  });
}

/** Counts hard links once, and does not mind that files come and go meanwhile. */
function bytesIn(path: string, seen: Set<number>): number {
  const stats = attempt(() => lstatSync(path));
  if (!stats || seen.has(stats.ino)) return 0;
  seen.add(stats.ino);
  if (!stats.isDirectory()) return stats.size;
  const names = attempt(() => readdirSync(path)) ?? [];
  return names.reduce((sum, name) => sum + bytesIn(join(path, name), seen), 0);
}

function killGroup(pid: number): void {
  // The process group may have exited already.
  attempt(() => process.kill(-pid, 'SIGKILL'));
}

/** The end of a log, as a sentence to append to a message, or nothing if there is none to read. */
export function tailOf(log: string): string {
  const text = attempt(() => readFileSync(log, 'utf8').trim());
  if (!text) return '';
  const lines = text.split('\n').slice(-LOG_TAIL_LINES);
  return `. Its log ends with:\n${lines.map((line) => `  ${truncate(line, LONGEST_LOG_LINE)}`).join('\n')}`;
}
