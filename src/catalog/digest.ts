import { createHash } from 'node:crypto';
import { isRecord } from '../meta/object.ts';

/**
 * `sha256:…` over a set of manifests. Their order, the order of their keys and their format do not count.
 * An integer beyond 2^53 counts as the nearest float, because plans and stored bundles already have such digests.
 */
export function digestOf(manifests: readonly unknown[]): string {
  const digests = manifests.map((manifest) => sha256(JSON.stringify(manifest, withSortedKeys)));
  return `sha256:${sha256(digests.sort().join('\n'))}`;
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, value[key]]),
  );
}

function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** A hash of the exact bytes, which shows whether files have changed. */
export function fingerprintOf(contents: readonly Uint8Array[]): string {
  const hash = createHash('sha256');
  for (const bytes of contents) hash.update(`${bytes.length}:`).update(bytes);
  return hash.digest('base64');
}
