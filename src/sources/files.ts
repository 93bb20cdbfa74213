// Reads files that must lie below a root, wherever their symbolic links lead.
import { constants } from 'node:fs';
import { type FileHandle, open, readFile, realpath } from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';
import { formatSize } from '../catalog/limits.ts';
import { InputError } from '../catalog/problem.ts';
import { messageOf } from '../text/prose.ts';

/** A catalog's folder. With a root, nothing outside the root is read. */
export interface Folder {
  root?: string;
  path: string;
}

const CHUNK_BYTES = 1024 * 1024;

export function isBelow(root: string, path: string): boolean {
  const route = relative(root, path);
  return route !== '..' && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

const CAUSES = new Map([
  ['EACCES', 'Permission to read this is denied. Let the user that Steward runs as read it.'],
  ['ENOENT', 'This is gone, or is a link to nothing. Restore it or remove the link.'],
  ['ELOOP', 'This is a loop of symbolic links. Remove it.'],
]);

/** A system error as a fault of the file. Other errors come back as they are. */
export function unreadable(file: string, error: unknown): unknown {
  if (!(error instanceof Error && 'syscall' in error)) return error;
  const cause =
    CAUSES.get(codeOf(error) ?? '') ?? `This cannot be read: ${messageOf(error)}. Check its volume.`;
  return new InputError(cause, { file });
}

export class OutsideRootError extends InputError {
  constructor(file: string) {
    super('This links to a place outside the catalog root. Copy the files in instead.', { file });
  }
}

export function notRegular(file: string): InputError {
  return new InputError('This is a pipe, socket or device, not a file. Remove it.', { file });
}

async function openFile(
  folder: Folder,
  file: string,
  limit: number,
): Promise<{ handle: FileHandle; size: number }> {
  const { root } = folder;
  const path = await realpath(join(folder.path, file));
  if (root && !isBelow(root, path) && !isBelow(await realpath(root), path)) throw new OutsideRootError(file);

  // Without O_NONBLOCK, opening a pipe waits for a writer for ever.
  const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const stats = await handle.stat();
    if (!stats.isFile()) throw notRegular(file);
    if (stats.size <= limit) return { handle, size: stats.size };
    throw new InputError(`The file is larger than the limit of ${formatSize(limit)}. Split it.`, { file });
  } catch (error) {
    await handle.close();
    throw error;
  }
}

interface ReadOptions {
  /** The largest size that the file may have. */
  limit: number;
  span?: { offset: number; length: number };
  signal?: AbortSignal;
}

export async function readBytes(folder: Folder, file: string, options: ReadOptions): Promise<Buffer> {
  for await (const { bytes } of readChunks(folder, file, options, Infinity)) return bytes;
  return Buffer.alloc(0);
}

export async function* readChunks(
  folder: Folder,
  file: string,
  { limit, span, signal }: ReadOptions,
  chunkBytes = CHUNK_BYTES,
): AsyncGenerator<{ bytes: Buffer; isLast: boolean }> {
  let handle: FileHandle | undefined;
  try {
    const opened = await openFile(folder, file, limit);
    handle = opened.handle;
    let position = span?.offset ?? 0;
    const end = position + (span?.length ?? opened.size);
    for (let isLast = false; !isLast;) {
      signal?.throwIfAborted();
      const buffer = Buffer.allocUnsafeSlow(Math.min(chunkBytes, end - position));
      const filled = await fill(buffer, handle, position);
      position += filled;
      isLast = position === end || filled < buffer.length;
      yield { bytes: buffer.subarray(0, filled), isLast };
    }
  } catch (error) {
    throw unreadable(file, error);
  } finally {
    await handle?.close();
  }
}

async function fill(buffer: Buffer, handle: FileHandle, position: number): Promise<number> {
  let filled = 0;
  while (filled < buffer.length) {
    const { bytesRead } = await handle.read(buffer, filled, buffer.length - filled, position + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return filled;
}

export function readIfThere(path: string): Promise<Buffer | undefined> {
  return readFile(path).catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  });
}
