// Tells what a writer has added inside an atomic value from what it has changed there. Server-side apply cannot, since it
// gives such a list or map to one writer as a whole.
import { hashOf, sameJson } from '../../meta/hash.ts';
import { isRecord } from '../../meta/object.ts';
import { textAt, valueAt } from '../../meta/strings.ts';

/** Each place is a path inside the value, such as `[v1].served`. The empty path is the value itself. */
export interface Comparison {
  added: string[];
  changed: string[];
}

/** How the live value differs from the release's. Without a release's value, every part of the live one is an addition. */
export function compareValues(release: unknown, live: unknown, place = ''): Comparison {
  const parts = pairsOf(release ?? emptyLike(live), live);
  if (!parts || (Array.isArray(release) && !isNamed(release, live) && !isInOrder(parts, release))) {
    const isSame = live === undefined ? isEmpty(release) : sameJson(release, live);
    return { added: [], changed: isSame ? [] : [place] };
  }
  const inner = parts.map(({ step, ours, theirs }): Comparison =>
    ours == null
      ? { added: theirs === undefined ? [] : [place + step], changed: [] }
      : compareValues(ours, theirs, place + step),
  );
  return { added: inner.flatMap(({ added }) => added), changed: inner.flatMap(({ changed }) => changed) };
}

/** The release's value with those parts of the live one that it lacks, and that `stays` accepts. */
export function withAdditions(
  release: unknown,
  live: unknown,
  stays: (place: string) => boolean,
  place = '',
): unknown {
  const parts = pairsOf(release, live)?.filter(({ step, ours }) => ours != null || stays(place + step));
  if (!parts) return release;
  const valueOf = ({ step, ours, theirs }: Pair) =>
    ours == null ? theirs : withAdditions(ours, theirs, stays, place + step);
  if (!Array.isArray(release))
    return Object.fromEntries(parts.map((part) => [part.step.slice(1), valueOf(part)]));

  // An added item keeps its place before the release's item that followed it, since the order of arguments matters.
  const nextAfter = (at: number) => parts.slice(at).find(isOnBothSides)?.index ?? release.length;
  return parts
    .map((part, at) => ({ part, rank: part.index ?? nextAfter(at) - 0.5 }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ part }) => valueOf(part));
}

/** The API server leaves such a value out of the objects that it stores. */
function isEmpty(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0);
}

/** One key of a map or one item of a list, on either side or on both. */
interface Pair {
  step: string;
  ours?: unknown;
  theirs?: unknown;
  /** The item's position in the release's list. */
  index?: number;
}

/** For a list, the live items come first and in their order. Nothing if the values are not of one type. */
function pairsOf(release: unknown, live: unknown): Pair[] | undefined {
  if (isRecord(release) && isRecord(live)) {
    // In a schema, as in Kubernetes' unions, `type` decides which other keys a map may have.
    if (typeof release.type === 'string' && release.type !== live.type) return undefined;
    const keys = new Set([...Object.keys(release), ...Object.keys(live)]);
    return [...keys].map((key) => ({
      step: `.${key}`,
      ours: valueAt(release, key),
      theirs: valueAt(live, key),
    }));
  }
  if (!Array.isArray(release) || !Array.isArray(live)) return undefined;

  const byName = isNamed(release, live);
  const unpaired = new Set(release.keys());
  const seen = new Map<string, number>();
  const stepOf = (item: unknown) => {
    if (byName) return `[${textAt(item, 'name')}]`;
    const hash = hashOf(item, 8);
    seen.set(hash, (seen.get(hash) ?? 0) + 1);
    return `[${hash}/${seen.get(hash)}]`;
  };
  const paired = live.map((theirs: unknown): Pair => {
    const index = [...unpaired].find((at) =>
      byName
        ? textAt(release[at], 'name') === textAt(theirs, 'name')
        : compareValues(release[at], theirs).changed.length === 0,
    );
    if (index !== undefined) unpaired.delete(index);
    return { step: stepOf(theirs), ours: release[index ?? -1], theirs, index };
  });
  return [
    ...paired,
    ...[...unpaired].map((index) => ({ step: stepOf(release[index]), ours: release[index], index })),
  ];
}

function isOnBothSides({ theirs, index }: Pair): boolean {
  return theirs !== undefined && index !== undefined;
}

function isNamed(...lists: unknown[]): boolean {
  return lists.every(
    (list) =>
      Array.isArray(list) &&
      new Set(list.map((item) => textAt(item, 'name')).filter(Boolean)).size === list.length,
  );
}

/** In a list without names, an item that is missing or moved means that the writer has rewritten the list, as with a command. */
function isInOrder(parts: Pair[], release: unknown[]): boolean {
  const found = parts.filter(isOnBothSides);
  return found.length === release.length && found.every(({ index }, at) => index === at);
}

function emptyLike(value: unknown): unknown {
  return Array.isArray(value) ? [] : isRecord(value) ? {} : undefined;
}
