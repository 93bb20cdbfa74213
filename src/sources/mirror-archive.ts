// A mirror archive: an OCI layout with a catalog, the images that it names, and a record that says so.
import { join } from 'node:path';
import * as z from 'zod';
import { readIfThere } from './files.ts';
import type { Layout } from './oci/layout.ts';
import { parseJson } from './oci/manifest.ts';
import { SourceError } from './source.ts';

/** What a built or mirrored catalog is named within its layout. */
export const CATALOG_IN_LAYOUT = 'localhost/catalog:latest';

const RECORD = 'steward-mirror.json';
const VERSION = 1;
const record = z.object({ version: z.int(), complete: z.boolean().optional() });

/** Undefined if the folder is no archive. Rejects if it is one that this release would misread. */
export async function readArchiveRecord(folder: string): Promise<{ complete?: boolean } | undefined> {
  const bytes = await readIfThere(join(folder, RECORD));
  if (!bytes) return undefined;
  const found = parseJson(record, bytes);
  if (!found) throw new SourceError(`${join(folder, RECORD)} is damaged. Copy the archive again.`);
  if (found.version === VERSION) return found;
  throw new SourceError(
    `${folder} is a mirror archive of version ${found.version}, and this release reads version ${VERSION}. Use the release that wrote it.`,
  );
}

export function writeArchiveRecord(layout: Layout, complete: boolean): Promise<void> {
  return layout.writeFile(RECORD, `${JSON.stringify({ version: VERSION, complete })}\n`);
}
