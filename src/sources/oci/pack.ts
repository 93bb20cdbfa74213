// Makes an image of one layer. The same files give the same digest, whenever and by whomever they are packed.
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { type Pack, pack } from 'tar-stream';
import { digestOfBytes, manifestFrom, OCI_MANIFEST, type WritableRepository } from './manifest.ts';

export interface PackedFile {
  /** In the image, without a leading slash. */
  path: string;
  size: number;
  content: () => AsyncIterable<Buffer>;
}

export interface Packing {
  files: PackedFile[];
  labels: Record<string, string>;
  /** A file that may be written and is removed again. */
  scratchFile: string;
}

/** Gives the image's digest. */
export async function packImage(
  { files, labels, scratchFile }: Packing,
  to: WritableRepository,
  tag: string,
) {
  try {
    const [plain, compressed] = [meter(), meter()];
    const archive = pack();
    const filling = fill(archive, files).catch((error: Error) => archive.destroy(error));
    await pipeline(
      archive as AsyncIterable<Buffer>,
      plain.pass,
      createGzip(),
      compressed.pass,
      createWriteStream(scratchFile),
    );
    await filling;

    const rootfs = { type: 'layers', diff_ids: [plain.finish().digest] };
    const settings = Buffer.from(
      JSON.stringify({ architecture: 'amd64', os: 'linux', config: { Labels: labels }, rootfs }),
    );
    const config = {
      mediaType: 'application/vnd.oci.image.config.v1+json',
      digest: digestOfBytes(settings),
      size: settings.length,
    };
    const layer = { mediaType: 'application/vnd.oci.image.layer.v1.tar+gzip', ...compressed.finish() };
    if (!(await to.hasBlob(layer))) await to.putBlob(layer, () => createReadStream(scratchFile));
    if (!(await to.hasBlob(config))) await to.putBlob(config, () => Readable.from([settings]));
    const manifest = manifestFrom({ mediaType: OCI_MANIFEST, config, layers: [layer] });
    await to.putManifest(manifest, tag);
    return manifest.digest;
  } finally {
    await rm(scratchFile, { force: true });
  }
}

async function fill(archive: Pack, files: PackedFile[]): Promise<void> {
  const mtime = new Date(0);
  const folders = new Set<string>();
  for (const { path, size, content } of files.toSorted((a, b) => (a.path < b.path ? -1 : 1))) {
    for (const { index } of path.matchAll(/\//g)) {
      const name = path.slice(0, index + 1);
      if (!folders.has(name)) archive.entry({ name, type: 'directory', mode: 0o755, mtime });
      folders.add(name);
    }
    await pipeline(content(), archive.entry({ name: path, size, mode: 0o644, mtime }));
  }
  archive.finalize();
}

/** Measures what passes through a pipeline. */
function meter() {
  const hash = createHash('sha256');
  let size = 0;
  async function* pass(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      size += chunk.length;
      yield chunk;
    }
  }
  return { pass, finish: () => ({ digest: `sha256:${hash.digest('hex')}`, size }) };
}
