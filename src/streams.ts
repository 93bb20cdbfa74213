import type { Hash } from 'node:crypto';

/** A whole stream, or nothing if it is longer than the limit. The rest of it is then not read. */
export async function readUpTo(
  chunks: AsyncIterable<Uint8Array>,
  limit: number,
): Promise<Buffer | undefined> {
  const read: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    if ((size += chunk.length) > limit) return undefined;
    read.push(chunk);
  }
  return Buffer.concat(read);
}

/** Passes the chunks on, and adds each to the hash. */
export async function* hashing<T extends Uint8Array>(chunks: Iterable<T> | AsyncIterable<T>, hash: Hash) {
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield chunk;
  }
}
