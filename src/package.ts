import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** A path inside this package. This module sits one folder down both as source and once bundled. */
export function packagePath(path: string): string {
  return fileURLToPath(new URL(`../${path}`, import.meta.url));
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string }).version;
}
