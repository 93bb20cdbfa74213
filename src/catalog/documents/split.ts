// Cuts a file into its JSON or YAML documents without parsing them, so that a large file is never in
// memory at once, one bad document spoils no other, and each can be found again by its offset.
import { TextDecoder } from 'node:util';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { formatSize, MAX_DOCUMENT_BYTES, MAX_FILE_DOCUMENTS } from '../limits.ts';
import { InputError } from '../problem.ts';
import { type JsonShape, scanJson } from './json.ts';

export interface RawDocument {
  file: string;
  line: number;
  /** Counted in UTF-8, whatever the file's own encoding. */
  offset: number;
  bytes: Buffer;
  /** Absent for YAML. */
  json?: JsonShape;
}

const NEWLINE = 0x0a;
const BLANKS = new Set(Buffer.from(' \t\r\n'));
const BYTE_ORDER_MARK = Buffer.from('\uFEFF');

export class DocumentSplitter {
  readonly #file: string;
  #toUtf8?: (chunk: Buffer) => Buffer;
  #pending: Buffer = Buffer.alloc(0);
  #line = 1;
  #offset = 0;
  #count = 0;

  constructor(file: string) {
    this.#file = file;
  }

  /** Takes the next part of the file, and gives the documents that it completes. */
  *push(chunk: Buffer, isLast: boolean): Generator<RawDocument> {
    this.#toUtf8 ??= transcoderFor(chunk);
    const added = this.#toUtf8(chunk);
    this.#pending = this.#pending.length > 0 ? Buffer.concat([this.#pending, added]) : added;

    while (this.#skipBlankLines()) {
      const json = startsJson(this.#pending) ? scanJson(this.#pending) : undefined;
      const length = json ? json.length : yamlLength(this.#pending);
      const bytes = this.#pending.subarray(0, length);
      this.#checkSize(bytes);
      if (length === undefined && !isLast) return;
      this.#count++;
      yield { file: this.#file, line: this.#line, offset: this.#offset, bytes, json };
      if (length === undefined) return;
      this.#advance(length);
    }
    this.#checkSize(this.#pending);
  }

  #checkSize({ length }: Buffer): void {
    const place = { file: this.#file, line: this.#line };
    if (length > MAX_DOCUMENT_BYTES) {
      const limit = formatSize(MAX_DOCUMENT_BYTES);
      throw new InputError(`The document is larger than the limit of ${limit}. Make it smaller.`, place);
    }
    if (this.#count > MAX_FILE_DOCUMENTS) {
      throw new InputError(`The file has more than ${MAX_FILE_DOCUMENTS} documents. Split it.`, place);
    }
  }

  /** Says whether anything is left. A line's indentation stays, since YAML gives it meaning. */
  #skipBlankLines(): boolean {
    for (;;) {
      const start = firstNonBlank(this.#pending);
      const hasMore = start < this.#pending.length;
      this.#advance(this.#pending.subarray(0, start).lastIndexOf(NEWLINE) + 1);
      // Files that were joined with `cat` have a byte-order mark before each part.
      if (!this.#pending.subarray(0, BYTE_ORDER_MARK.length).equals(BYTE_ORDER_MARK)) return hasMore;
      this.#advance(BYTE_ORDER_MARK.length);
    }
  }

  #advance(length: number): void {
    const passed = this.#pending.subarray(0, length);
    for (let at = passed.indexOf(NEWLINE); at >= 0; at = passed.indexOf(NEWLINE, at + 1)) this.#line++;
    this.#offset += length;
    this.#pending = this.#pending.subarray(length);
  }
}

export function splitDocuments(file: string, bytes: Buffer): Iterable<RawDocument> {
  return new DocumentSplitter(file).push(bytes, true);
}

/** UTF-8 is passed on as it is, so that offsets are those of the file and invalid bytes can be reported. */
function transcoderFor(start: Buffer): (chunk: Buffer) => Buffer {
  const encoding = getBOMEncoding(start);
  if (!encoding || encoding === 'utf-8') return (chunk) => chunk;
  const decoder = new TextDecoder(encoding);
  return (chunk) => Buffer.from(decoder.decode(chunk, { stream: true }));
}

function firstNonBlank(bytes: Buffer): number {
  let at = 0;
  while (BLANKS.has(bytes[at] ?? 0)) at++;
  return at;
}

/** A brace before a bare word, as in `{name: x}`, opens YAML's flow style instead. */
function startsJson(bytes: Buffer): boolean {
  const start = firstNonBlank(bytes);
  return /^(?![[\s]*\{\s*[A-Za-z'#])[[{]/.test(bytes.toString('latin1', start, start + 64));
}

/** YAML forbids `---` at the start of a line anywhere but between documents, even inside a scalar. */
function yamlLength(bytes: Buffer): number | undefined {
  for (let at = bytes.indexOf('\n---'); at >= 0; at = bytes.indexOf('\n---', at + 1)) {
    if (BLANKS.has(bytes[at + 4] ?? 0)) return at + 1;
  }
  return undefined;
}
