import { readdir, readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { packagePath } from '../package-path.ts';

const MEDIA_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

export interface Asset {
  mediaType: string;
  content: Buffer;
}

/** The built page, read whole at the start, so that no request ever names a file. */
export async function loadAssets(): Promise<(path: string) => Asset | undefined> {
  const folder = packagePath('dist/console');
  const assets = new Map<string, Asset>();
  for (const name of await readdir(folder)) {
    const mediaType = MEDIA_TYPES[extname(name)];
    if (mediaType) assets.set(`/assets/${name}`, { mediaType, content: await readFile(join(folder, name)) });
  }
  // Every other path is one of the page's own routes.
  return (path) => assets.get(path.startsWith('/assets/') ? path : '/assets/index.html');
}
