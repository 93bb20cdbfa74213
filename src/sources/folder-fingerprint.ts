import { createHash } from 'node:crypto';
import { open, readdir, readlink } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';

const FILES_AT_ONCE = 8;
const CHUNK_BYTES = 128 * 1024;

/** Changes with any name, byte or link below the folder. */
export async function fingerprintOfFolder(
  folder: string,
  inTurn: LimitFunction = pLimit(FILES_AT_ONCE),
): Promise<string> {
  const entries = await inTurn(() => readdir(folder, { withFileTypes: true }));
  const parts = entries.map(async (entry) => {
    const path = join(folder, entry.name);
    const read = entry.isSymbolicLink() ? () => readlink(path) : () => hashOfFile(path);
    return `${entry.name}\0${await (entry.isDirectory() ? fingerprintOfFolder(path, inTurn) : inTurn(read))}`;
  });
  return createHash('sha256')
    .update((await Promise.all(parts)).sort().join('\0'))
    .digest('hex');
}

async function hashOfFile(path: string): Promise<string> {
  const [hash, chunk, file] = [createHash('sha256'), Buffer.allocUnsafe(CHUNK_BYTES), await open(path)];
  try {
    for (;;) {
      const { bytesRead } = await file.read(chunk, 0, CHUNK_BYTES);
      if (bytesRead === 0) return hash.digest('hex');
      hash.update(chunk.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
}
