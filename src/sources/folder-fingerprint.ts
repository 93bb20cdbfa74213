// The calls are synchronous: for thousands of small files, the trips to the thread pool cost ten times the work.
import { createHash } from 'node:crypto';
import { closeSync, openSync, readdirSync, readlinkSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { type Pace, pacing } from './pace.ts';

/** The buffer is hashed as soon as it is filled, so one serves every file. */
const chunk = Buffer.allocUnsafe(128 * 1024);

/** Changes with any name, byte or link below the folder. `hashes` receives the part of each path, for a file its SHA-256. */
export async function fingerprintOfFolder(
  folder: string,
  pace: Pace = pacing(),
  hashes?: Map<string, string>,
): Promise<string> {
  const parts: string[] = [];
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const read = () =>
      entry.isDirectory() ? fingerprintOfFolder(path, pace, hashes) : hashOfFile(path, pace);
    const part = entry.isSymbolicLink() ? readlinkSync(path) : await read();
    hashes?.set(path, part);
    parts.push(`${entry.name}\0${part}`);
    await pace();
  }
  return createHash('sha256').update(parts.sort().join('\0')).digest('hex');
}

async function hashOfFile(path: string, pace: Pace): Promise<string> {
  const [hash, file] = [createHash('sha256'), openSync(path, 'r')];
  try {
    for (let length; (length = readSync(file, chunk)) > 0; await pace())
      hash.update(chunk.subarray(0, length));
    return hash.digest('hex');
  } finally {
    closeSync(file);
  }
}
