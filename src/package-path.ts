import { fileURLToPath } from 'node:url';

/** A path inside this package. This module sits one folder down both as source and once bundled. */
export function packagePath(path: string): string {
  return fileURLToPath(new URL(`../${path}`, import.meta.url));
}
