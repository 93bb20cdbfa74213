import { parentPort } from 'node:worker_threads';
import { problemOf } from '../catalog/problem.ts';
import { jobs } from './jobs.ts';
import type { Reply, Request } from './parser.ts';

async function answer({ job, input }: Request): Promise<Reply> {
  try {
    return { result: await jobs[job](input as never) };
  } catch (error) {
    return { problem: problemOf(error) };
  }
}

// A rejection here is a bug. It ends the thread, and reaches the caller as the thread's error.
parentPort?.on(
  'message',
  (request: Request) => void answer(request).then((reply) => parentPort?.postMessage(reply)),
);
