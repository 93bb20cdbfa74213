// Works out the content of a backup: which entries it has, how large it is, and its compressed bytes.
import { createHash } from 'node:crypto';
import { pipeline, Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { encode } from '../../kube/encoding.ts';
import { hashOf } from '../../meta/hash.ts';
import type { KubeObject } from '../../meta/object.ts';
import { groupKindOf, identityOf, type Resource } from '../../meta/resource.ts';
import { type Entry, type Index, PART_SIZE } from './format.ts';

const NEWLINE = Buffer.from('\n');

/** Leaves out the metadata that changes by itself and that a restore has no use for. */
export function lineOf({ object, lost }: Entry): Buffer {
  const metadata = { ...object.metadata, managedFields: undefined, resourceVersion: undefined };
  return Buffer.concat([encode({ object: { ...object, metadata }, lost }), NEWLINE]);
}

/**
 * A newer entry replaces an older one with the same ID. An object that was created again has a new ID, and so has one
 * that has lost some of its fields already, since the older entry is then the only copy of that data.
 */
export function idOf({ object, lost }: Entry): string {
  return hashOf([identityOf(object), object.apiVersion, object.metadata.uid, lost], 24);
}

/** Tracks the size and the kinds of a backup's entries, without keeping the entries in memory. */
export class BackupContents {
  bytes = 0;
  readonly #lines = new Map<string, { hash: string; bytes: number }>();
  readonly #contents = new Map<string, Resource<KubeObject> & { namespaces: Set<string>; count: number }>();
  readonly #resources: Resource<KubeObject>[];

  constructor(resources: Resource<KubeObject>[]) {
    this.#resources = resources;
  }

  has(id: string, line: Buffer): boolean {
    return this.#lines.get(id)?.hash === checksumOf(line);
  }

  /** The backup's size if this line were added. */
  sizeWith(id: string, line: Buffer): number {
    return this.bytes - (this.#lines.get(id)?.bytes ?? 0) + line.length;
  }

  add(id: string, line: Buffer, object: KubeObject): void {
    if (!this.#lines.has(id)) this.#count(object);
    this.bytes = this.sizeWith(id, line);
    this.#lines.set(id, { hash: checksumOf(line), bytes: line.length });
  }

  get contents(): Index['contents'] {
    return [...this.#contents.values()].map((kind) => ({ ...kind, namespaces: [...kind.namespaces].sort() }));
  }

  #count(object: KubeObject): void {
    const { apiVersion, kind, metadata } = object;
    const resource = this.#resources.find((candidate) => groupKindOf(candidate) === groupKindOf(object));
    if (!resource) throw new Error(`${groupKindOf(object)} is not among the resources of the backup`);
    const { plural, namespaced } = resource;
    const key = `${apiVersion} ${kind}`;
    const found = this.#contents.get(key) ?? {
      apiVersion,
      kind,
      plural,
      namespaced,
      namespaces: new Set(),
      count: 0,
    };
    found.count++;
    if (metadata.namespace) found.namespaces.add(metadata.namespace);
    this.#contents.set(key, found);
  }
}

function checksumOf(line: Buffer): string {
  return createHash('sha256').update(line).digest().toString('base64', 0, 18);
}

export function compressed(lines: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  // The reader receives any error, since the pipeline destroys its last stream with it.
  return pipeline(Readable.from(lines, { objectMode: false }), createGzip(), () => undefined);
}

export async function* inParts(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let pending: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    pending.push(chunk);
    size += chunk.length;
    while (size >= PART_SIZE) {
      const joined = Buffer.concat(pending);
      yield joined.subarray(0, PART_SIZE);
      pending = [joined.subarray(PART_SIZE)];
      size -= PART_SIZE;
    }
  }
  if (size > 0) yield Buffer.concat(pending);
}
