import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import { formatSize } from '../../catalog/limits.ts';
import { UnusableContent } from '../source.ts';
import { MAX_ZSTD_WINDOW_BYTES } from './limits.ts';

const GZIP_MAGIC = 0x8b1f;
const ZSTD_MAGIC = 0xfd2fb528;
const isSkippable = (magic: number) => magic >>> 4 === 0x184d2a5;
const RUN_LENGTH_BLOCK = 1;
const CHUNK_BYTES = 256 * 1024;

/** Goes by the first bytes, since media types are often wrong. Always reads its input to the end, or fails. */
export async function* decompress(chunks: AsyncIterable<Buffer>): AsyncGenerator<Uint8Array> {
  const input = new ByteReader(chunks);
  try {
    const magic = Buffer.concat([await input.peek(4)], 4).readUInt32LE();
    if (magic === ZSTD_MAGIC || isSkippable(magic)) yield* unzstd(input);
    else if ((magic & 0xffff) === GZIP_MAGIC) yield* gunzip(input);
    else yield* input.rest();
  } finally {
    input.close();
  }
}

async function* gunzip(input: ByteReader): AsyncGenerator<Buffer> {
  const output = createGunzip({ chunkSize: CHUNK_BYTES });
  const source = Readable.from(input.rest(), { objectMode: false });
  source.on('error', (error) => output.destroy(error)).pipe(output);
  yield* output;
  // zlib ends at padding, but the digest is only checked at the true end.
  await drain(source.unpipe(output));
}

export async function drain(chunks: AsyncIterable<unknown>): Promise<void> {
  const iterator = chunks[Symbol.asyncIterator]();
  while (!(await iterator.next()).done);
}

/**
 * The decoder is synchronous, allocates whatever window a frame asks for, and can make gigabytes of one chunk.
 * So each frame's header is checked here, and the decoder gets one block of at most 128 KiB at a time.
 */
async function* unzstd(input: ByteReader): AsyncGenerator<Uint8Array> {
  const { Decompress } = await import('fzstd');
  while ((await input.peek(1)).length > 0) {
    if (isSkippable((await input.peek(4)).readUInt32LE())) {
      await input.skip((await input.take(8)).readUInt32LE(4));
      continue;
    }
    const { header, hasChecksum } = await frameHeader(input);
    const decoded: Uint8Array[] = [];
    const decoder = new Decompress((block) => decoded.push(block));
    decoder.push(header);
    for (let isLast = false; !isLast;) {
      const block = (await input.peek(3)).readUIntLE(0, 3);
      isLast = (block & 1) === 1;
      const size = ((block >> 1) & 3) === RUN_LENGTH_BLOCK ? 1 : block >> 3;
      decoder.push(await input.take(3 + size + (isLast && hasChecksum ? 4 : 0)), isLast);
      yield* decoded.splice(0).filter(({ length }) => length > 0);
      await setImmediate();
    }
  }
}

/** RFC 8878, section 3.1.1.1. */
async function frameHeader(input: ByteReader): Promise<{ header: Buffer; hasChecksum: boolean }> {
  const flags = (await input.peek(5)).readUInt8(4);
  const isSingleSegment = (flags & 0x20) !== 0;
  const sizeBytes = flags >> 6 === 0 ? Number(isSingleSegment) : 2 ** (flags >> 6);
  const dictionaryBytes = (1 << (flags & 3)) >> 1;
  const header = await input.take(5 + Number(!isSingleSegment) + dictionaryBytes + sizeBytes);

  const contentSize = Buffer.concat([header.subarray(header.length - sizeBytes)], 8).readBigUInt64LE();
  const exponent = header.readUInt8(5);
  const window = isSingleSegment
    ? Number(contentSize)
    : 2 ** (10 + (exponent >> 3)) * (1 + (exponent & 7) / 8);
  if (window <= MAX_ZSTD_WINDOW_BYTES) return { header, hasChecksum: (flags & 4) !== 0 };
  throw new UnusableContent(
    `A layer needs a zstd window past the limit of ${formatSize(MAX_ZSTD_WINDOW_BYTES)}. Compress it at a lower level.`,
  );
}

class ByteReader {
  readonly #chunks: AsyncIterator<Buffer>;
  #buffered: Buffer = Buffer.alloc(0);

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  /** Returns fewer bytes at the end of the input. */
  async peek(count: number): Promise<Buffer> {
    while (this.#buffered.length < count) {
      const next = await this.#chunks.next();
      if (next.done) break;
      this.#buffered = this.#buffered.length > 0 ? Buffer.concat([this.#buffered, next.value]) : next.value;
    }
    return this.#buffered.subarray(0, count);
  }

  async take(count: number): Promise<Buffer> {
    const bytes = await this.peek(count);
    if (bytes.length < count) throw new Error('unexpected end of data');
    this.#buffered = this.#buffered.subarray(count);
    return bytes;
  }

  async skip(count: number): Promise<void> {
    for (let left = count; left > 0; left -= CHUNK_BYTES) await this.take(Math.min(left, CHUNK_BYTES));
  }

  async *rest(): AsyncGenerator<Buffer> {
    while ((await this.peek(1)).length > 0) yield await this.take(this.#buffered.length);
  }

  /** Does not wait, because a read may be in flight. */
  close(): void {
    this.#chunks.return?.().catch(() => {});
  }
}
