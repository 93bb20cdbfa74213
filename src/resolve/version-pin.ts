// A Subscription's spec.version: which entries match it, and which upgrade steps lead towards the best of them.
import Range from 'semver/classes/range.js';
import { compareVersions } from '../catalog/version.ts';
import type { Entry } from './candidate.ts';
import { isNewer, isOlder, type Position } from './edges.ts';
import type { Listing } from './listing.ts';
import type { Offer } from './offer.ts';

const LONGEST_RANGE = 256;

export interface VersionPin<T = Entry> {
  text: string;
  includes(version: string): boolean;
  /** Best first. Skipped entries count only if nothing else matches, as when one is named exactly. */
  matches: T[];
}

/** Nothing if the text is not a range. */
export function pinOf<T extends Listing>(
  text: string,
  { ordered, skipped }: { ordered: T[]; skipped: T[] },
): VersionPin<T> | undefined {
  const range = parse(text);
  if (!range) return undefined;

  // Ranges ignore build metadata, but someone who writes 1.0.0+2 does not mean 1.0.0+3.
  const build = /^[=v\s]*(\S+\+\S+)\s*$/.exec(text)?.[1];
  const includes = (version: string) => (build ? version === build : range.test(version));
  const matching = (entries: T[]) => entries.filter(({ bundle }) => includes(bundle.version));
  const inOrder = matching(ordered);
  const highestFirst = (a: T, b: T) => compareVersions(b.bundle.version, a.bundle.version);
  return { text, includes, matches: inOrder.length > 0 ? inOrder : matching(skipped).sort(highestFirst) };
}

/** The matches that would be an improvement on where an operator stands. */
export function targetsFrom(from: Position, pin: VersionPin): Entry[] {
  const installedRank = pin.matches.findIndex(({ bundle }) => bundle.name === from.name);
  return pin.matches.filter(
    ({ bundle }, rank) =>
      isNewer(bundle, from) || (!isOlder(bundle, from) && (installedRank < 0 || rank < installedRank)),
  );
}

export interface Route {
  target: Entry;
  /** The entries that lie on some path to the target, the target among them. */
  via: Entry[];
  /** The entries of `via` that are one upgrade step away, best first. */
  next: Entry[];
}

/** The way to the best match that can be reached through usable entries. */
export function routeFrom(
  from: Position,
  pin: VersionPin,
  offer: Offer,
  usable: (entry: Entry) => boolean = () => true,
): Route | undefined {
  const targets = targetsFrom(from, pin);
  if (targets.length === 0) return undefined;

  const ahead = [...new Set([...targets, ...offer.ordered])].filter((entry) => !isOlder(entry.bundle, from));
  const reachable = offer.graph.reachableFrom(from, inOrderOf(offer, ahead.filter(usable)));
  const target = targets.find((entry) => reachable.has(entry));
  if (!target) return undefined;
  const via = inOrderOf(offer, offer.graph.leadingTo(target, inOrderOf(offer, reachable)));
  return { target, via, next: offer.graph.upgradesFrom(from, via) };
}

/** A skipped entry is only ever here as a match, so it goes first. */
function inOrderOf({ ordered, skipped }: Offer, entries: Iterable<Entry>): Entry[] {
  const wanted = new Set(entries);
  return [...skipped, ...ordered].filter((entry) => wanted.has(entry));
}

function parse(text: string): Range | undefined {
  if (text.length > LONGEST_RANGE) return undefined;
  try {
    return new Range(text);
  } catch {
    return undefined;
  }
}
