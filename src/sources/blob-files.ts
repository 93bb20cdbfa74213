// Writes what a server or a ConfigMap gave as a file-based catalog, so that one reader validates every source.
import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { formatSize } from '../catalog/limits.ts';
import { toJson } from '../meta/json.ts';
import type { Draft } from './draft.ts';
import { CATALOG_FOLDER } from './cached-source.ts';
import { CATALOG_IMAGE } from './oci/limits.ts';
import { UnusableContent } from './source.ts';

/** One file a package, with one object a line. */
export async function blobFilesIn(draft: Draft) {
  await mkdir(join(draft.path, CATALOG_FOLDER));
  const hashes: string[] = [];
  let bytes = 0;

  async function add(packageName: string, blob: object): Promise<void> {
    const line = `${toJson(blob)}\n`;
    bytes += line.length;
    if (bytes > CATALOG_IMAGE.keptBytes)
      throw new UnusableContent(
        `The catalog is past the limit of ${formatSize(CATALOG_IMAGE.keptBytes)}. Split it.`,
      );
    hashes.push(createHash('sha256').update(line).digest('base64'));
    const file = packageName.slice(0, 100).replace(/[^a-z\d-]/g, '_') || '_';
    await draft.append(join(CATALOG_FOLDER, `${file}.json`), line);
  }

  /** The digest does not depend on the order in which objects were added. */
  const digest = () => createHash('sha256').update(hashes.sort().join()).digest('hex');
  return { add, digest };
}
