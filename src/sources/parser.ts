// Runs a job in this thread if it is brief, and otherwise in a worker that lives only while it has work.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import { hasJsonExtension } from '../catalog/documents/parse.ts';
import { formatSize, MAX_PARSER_HEAP_BYTES } from '../catalog/limits.ts';
import type { CatalogProblem } from '../catalog/model.ts';
import { InputError } from '../catalog/problem.ts';
import { packagePath } from '../package.ts';
import { codeOf } from './files.ts';
import { jobs } from './jobs.ts';
import type { Unit } from './scan.ts';

type Jobs = typeof jobs;
type Input<Job extends keyof Jobs> = Parameters<Jobs[Job]>[0];
type Result<Job extends keyof Jobs> = Awaited<ReturnType<Jobs[Job]>>;

export interface Request {
  job: keyof Jobs;
  input: Input<keyof Jobs>;
}

export type Reply = { result: unknown } | { problem: CatalogProblem };

/** A file of either size takes about ten milliseconds to parse, which is less than starting a worker does. */
const BRIEF_JSON_BYTES = 1024 * 1024;
const BRIEF_YAML_BYTES = 96 * 1024;
const IDLE_MS = 500;

const oneAtATime = pLimit(1);
let worker: Worker | undefined;
let idleTimer: NodeJS.Timeout | undefined;

/** `parsed` is what the job will parse. Rejects with an InputError for a fault in the files. */
export async function runJob<Job extends keyof Jobs>(
  job: Job,
  input: Input<Job>,
  parsed: Unit['files'],
  signal?: AbortSignal,
): Promise<Result<Job>> {
  signal?.throwIfAborted();
  const effort = parsed.reduce(
    (sum, { path, size }) => sum + size / (hasJsonExtension(path) ? BRIEF_JSON_BYTES : BRIEF_YAML_BYTES),
    0,
  );
  if (effort <= 1) {
    const result = await jobs[job](input as never, signal);
    // Strings from the YAML parser are slices that would keep their whole file in memory.
    return (
      parsed.every(({ path }) => hasJsonExtension(path)) ? result : structuredClone(result)
    ) as Result<Job>;
  }

  const reply = await oneAtATime(() => askWorker({ job, input }, signal));
  if ('problem' in reply) throw new InputError(reply.problem.message, reply.problem);
  return reply.result as Result<Job>;
}

async function askWorker(request: Request, signal?: AbortSignal): Promise<Reply> {
  signal?.throwIfAborted();
  clearTimeout(idleTimer);
  const thread = (worker ??= startWorker());
  try {
    thread.ref();
    thread.postMessage(request);
    const [reply] = (await once(thread, 'message', { signal })) as [Reply];
    thread.unref();
    idleTimer = setTimeout(() => void stopWorker(), IDLE_MS).unref();
    return reply;
  } catch (error) {
    await stopWorker();
    signal?.throwIfAborted();
    if (codeOf(error) !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
    const limit = formatSize(MAX_PARSER_HEAP_BYTES);
    throw new InputError(`Parsing this needs more than ${limit} of memory. Make it smaller.`, {
      file: request.input.unit.path,
    });
  }
}

function startWorker(): Worker {
  const thread = new Worker(packagePath('dist/parser.worker.js'), {
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: MAX_PARSER_HEAP_BYTES / 2 ** 20, maxYoungGenerationSizeMb: 6 },
  });
  // A running job has its own error listener. An error between jobs must not end the process.
  return thread.on('error', () => {
    if (worker === thread) worker = undefined;
  });
}

async function stopWorker(): Promise<void> {
  const thread = worker;
  worker = undefined;
  await thread?.terminate();
}
