// Keeps two processes that are given one cache from sweeping and evicting each other's files.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { codeOf } from './files.ts';

/**
 * Returns `path`, or `path-N` with the first N that no running process has claimed. The claim is a Linux abstract
 * socket, which the kernel frees however the process ends. On other systems every process gets `path`.
 */
export async function claimFolder(path: string): Promise<string> {
  if (process.platform !== 'linux') return path;
  for (let number = 1; ; number++) {
    const folder = number === 1 ? path : `${path}-${number}`;
    const name = `\0steward-cache-${createHash('sha256').update(folder).digest('hex')}`;
    const claim = createServer((socket) => socket.destroy()).unref();
    const failure = await once(claim.listen(name), 'listening').catch(codeOf);
    if (failure !== 'EADDRINUSE') return folder;
  }
}
