// The cage's child process: gives each input to its parser, and checks what comes of it.
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readlinkSync, rmSync, writeSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Worker } from 'node:worker_threads';

export interface Parser {
  /** Throws an AssertionError where a round trip fails. Text that it gives is a rejection that came as data. */
  run: (input: any, folder: string) => unknown;
  /** The errors that it may refuse with. `Error` stands for that class alone. */
  rejections?: (new (...args: any[]) => Error)[];
  /** It gets an empty folder, and may write nowhere else. */
  writes?: boolean;
}

export interface Outcome {
  outcome: 'accepted' | 'refused' | 'fault';
  text?: string;
}

/** A crash is no clearer for being wrapped in one of the project's own errors. */
const ENGINE_WORDS =
  /Cannot (read|set|convert|destructure|create|use 'in')|is not (a function|iterable)|Maximum call stack|Invalid (string length|array length|typed array|URL|regular expression)|outside buffer bounds|The (value of|argument) ['"]/;
const SHARED = [Object, Array, Function, String].flatMap((type) => [type, type.prototype]);
const NEST = ['1', '2', '3', '4', 'target'];

/** A thread of its own, since a parser that spins lets no timer run. */
const WATCHDOG = `
const { workerData: { turn, caps } } = require('node:worker_threads');
const spentMs = () => { const { user, system } = process.cpuUsage(); return (user + system) / 1000; };
const end = (words) => { require('node:fs').writeSync(2, words); process.kill(process.pid, 'SIGKILL'); };
let seen, since;
setInterval(() => {
  const now = Atomics.load(turn, 0);
  if (now !== seen || now % 2 === 0) [seen, since] = [now, spentMs()];
  if (spentMs() - since > caps.processorMs) end('hang: past ' + caps.processorMs + ' ms on the processor');
  if (process.memoryUsage.rss() > caps.residentMiB * 2 ** 20) end('blow-up: past ' + caps.residentMiB + ' MiB');
}, 20);`;

export function serve(parsers: Record<string, Parser>) {
  const [caps, scratch] = [JSON.parse(process.argv[2]), process.argv[3]];
  // Odd while an input is in hand.
  const turn = new Int32Array(new SharedArrayBuffer(4));
  new Worker(WATCHDOG, { eval: true, execArgv: [], workerData: { turn, caps } }).unref();
  // With the channel set aside, a parser that waits for nothing leaves the process with nothing to do.
  process.on('beforeExit', () => writeSync(2, 'hang: it waits for something that cannot come'));
  process.on('message', ({ parser, input }: any) => {
    process.channel!.unref();
    Atomics.add(turn, 0, 1);
    void checked(parsers[parser], input, scratch).then((outcome) => {
      Atomics.add(turn, 0, 1);
      process.channel!.ref();
      process.send!(outcome);
    });
  });
}

async function checked(parser: Parser, input: unknown, scratch: string): Promise<Outcome> {
  const folder = join(scratch, ...NEST);
  const keysOfShared = () => SHARED.map((object) => Reflect.ownKeys(object).length).join();
  const before = keysOfShared();
  if (parser.writes) {
    rmSync(scratch, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
  }
  try {
    const rejection = await rejectionBy(parser, input, folder);
    assert.equal(keysOfShared(), before, 'a prototype is polluted');
    if (parser.writes) checkConfined(scratch, folder);
    if (rejection === undefined) return { outcome: 'accepted' };
    assert.doesNotMatch(rejection, ENGINE_WORDS, `a crash is passed off as a rejection: ${rejection}`);
    return { outcome: 'refused', text: rejection };
  } catch (error: any) {
    return { outcome: 'fault', text: String(error?.stack ?? error) };
  }
}

async function rejectionBy({ run, rejections = [] }: Parser, input: unknown, folder: string) {
  try {
    const result = await run(input, folder);
    return typeof result === 'string' ? result : undefined;
  } catch (error: any) {
    const isOwn = (type) => (type === Error ? error.constructor === Error : error instanceof type);
    if (!rejections.some(isOwn) || 'syscall' in error) throw error;
    if (error.cause instanceof TypeError || error.cause instanceof RangeError) throw error.cause;
    return error.message;
  }
}

function checkConfined(scratch: string, folder: string) {
  for (const [depth, name] of NEST.entries())
    assert.deepEqual(
      readdirSync(join(scratch, ...NEST.slice(0, depth))),
      [name],
      'it wrote outside its folder',
    );
  const checkLinks = (parent: string) => {
    for (const entry of readdirSync(parent, { withFileTypes: true })) {
      const path = join(parent, entry.name);
      if (entry.isDirectory()) checkLinks(path);
      else if (entry.isSymbolicLink())
        assert.ok(`${resolve(parent, readlinkSync(path))}/`.startsWith(`${folder}/`), 'a link leads outside');
    }
  };
  checkLinks(folder);
}
