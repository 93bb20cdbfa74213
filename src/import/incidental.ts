// What differs from one rendering to the next without being a secret: names that are made unique, jitter and the time.
import { hashOf } from '../meta/hash.ts';
import type { Leaf } from './random-values.ts';

export interface NamedVersion {
  name: string;
  version?: string;
}

/**
 * Replaces the random part of a name or an annotation, and of each reference to it, with a hash of the release, so
 * that it changes with each version. Returns the leaves that were not replaced.
 */
export function settleNames(
  leaves: Leaf[],
  release: NamedVersion,
  settled: Map<Leaf, string | undefined>,
): Leaf[] {
  const cosmetic = leaves.filter(({ path, isSecret }) => !isSecret && path.includes('metadata'));
  for (const leaf of cosmetic) settled.set(leaf, stableText(leaf, release));
  const names = cosmetic
    .filter(({ path }) => !path.includes('annotations'))
    .toSorted((a, b) => (b.texts[0]?.length ?? 0) - (a.texts[0]?.length ?? 0));

  for (const leaf of leaves.filter((other) => !settled.has(other))) {
    // Anyone can compute that hash, so it must never replace a password.
    for (const name of names.filter((other) => !leaf.isSecret || !isWhollyRandom(other))) {
      if (!leaf.texts.every((text, at) => text.includes(name.texts[at] || '\0'))) continue;
      const stable = stableText(name, release);
      leaf.texts = leaf.texts.map((text, at) => text.replaceAll(name.texts[at] ?? '', () => stable));
    }
    if (new Set(leaf.texts).size === 1) settled.set(leaf, leaf.texts[0]);
  }
  return leaves.filter((leaf) => !settled.has(leaf));
}

function wordsOf(text = ''): string[] {
  return text.split(/([^A-Za-z0-9]+)/);
}

function isWhollyRandom({ texts: [text] }: Leaf): boolean {
  return wordsOf(text).length === 1;
}

/** The text with its varying words replaced by ones that follow from the release. */
function stableText({ texts }: Leaf, release: NamedVersion): string {
  const [parts = [], ...others] = texts.map(wordsOf);
  if (others.some(({ length }) => length !== parts.length)) return hashOf(release);
  return parts
    .map((part, at) => (others.every((other) => other[at] === part) ? part : hashOf(release, part.length)))
    .join('');
}

/** Whether the texts differ only in the time at which they were rendered. */
export function differInTime(texts: string[], now = new Date()): boolean {
  const date = String.raw`${now.getFullYear()}-?\d\d-?\d\d[T _-]?\d\d([:-]?\d\d){1,2}(\.\d+)?`;
  const seconds = String.raw`${String(now.getTime()).slice(0, 4)}\d{6}`;
  // Go ends a time with the reading of its monotonic clock.
  const time = new RegExp(String.raw`(?<!\d)(${date}|${seconds})(?!\d)| m=\+[\d.]+`, 'g');
  return new Set(texts).size > 1 && new Set(texts.map((text) => text.replace(time, ''))).size === 1;
}

/** A small number, such as the minute of a schedule, is too short to be a secret, and its valid range is not known. */
export function differInSmallNumbers(texts: string[]): boolean {
  const shapes = texts.map((text) => text.replace(/(?<![\dA-Za-z])\d{1,3}(?![\dA-Za-z])/g, '0'));
  return new Set(texts).size > 1 && new Set(shapes).size === 1;
}
