// The upgrade graph: which entries an operator can move to, in one hop or in several.
import type { ChannelEntry } from '../catalog/model.ts';
import { parseRange, type Range, RangeSyntaxError } from '../catalog/range.ts';
import { compareVersions } from '../catalog/version.ts';
import type { Listing } from './listing.ts';
import { remember } from './maps.ts';

/** Where an operator stands. The version is strict, or empty when it is not known. */
export interface Position {
  name: string;
  version: string;
}

const NO_RANGE: Range = { includes: () => false };
const skipRanges = new WeakMap<ChannelEntry, Range>();

export function isNewer(to: Position, from: Position): boolean {
  return from.version === '' || compareVersions(to.version, from.version) > 0;
}

export function isOlder(to: Position, from: Position): boolean {
  return from.version !== '' && compareVersions(to.version, from.version) < 0;
}

/** The entries that are one hop away, in the order given. */
export function hopsFrom<T extends Listing>(from: Position, listings: readonly T[]): T[] {
  const passed = new Set<string>();
  return listings.filter((listing) => {
    if (listing.bundle.name === from.name) passed.add(listing.channel);
    // Builds of one version can cover each other with their skipRange, and would take turns for ever.
    return leadsTo(listing, from) && (!passed.has(listing.channel) || isNewer(listing.bundle, from));
  });
}

/** The entries that any number of hops lead to. */
export function reachableFrom<T extends Listing>(from: Position, listings: readonly T[]): Set<T> {
  const reached: T[] = [];
  for (const listing of oldestFirst(listings)) {
    if (leadsTo(listing, from) || reached.findLast(({ bundle }) => leadsTo(listing, bundle)))
      reached.push(listing);
  }
  return new Set(reached);
}

/** The target, and the entries from which any number of hops lead to it. */
export function leadingTo<T extends Listing>(target: T, listings: readonly T[]): Set<T> {
  const leading: T[] = [target];
  for (const listing of oldestFirst(listings).reverse()) {
    const { bundle } = listing;
    if (bundle === target.bundle || leading.findLast((next) => leadsTo(next, bundle))) leading.push(listing);
  }
  return new Set(leading);
}

/** No edge leads to a lower version, so one pass in this order follows every path. */
function oldestFirst<T extends Listing>(listings: readonly T[]): T[] {
  return listings.toReversed().sort((a, b) => compareVersions(a.bundle.version, b.bundle.version));
}

function leadsTo({ bundle, edges }: Listing, from: Position): boolean {
  const declared =
    edges.replaces === from.name ||
    edges.skips?.includes(from.name) ||
    skipRangeOf(edges).includes(from.version);
  return declared && bundle.name !== from.name && !isOlder(bundle, from);
}

function skipRangeOf(edges: ChannelEntry): Range {
  const { skipRange } = edges;
  if (!skipRange) return NO_RANGE;
  return remember(skipRanges, edges, () => {
    try {
      return parseRange(skipRange);
    } catch (error) {
      // Only a gRPC catalog can serve one that does not parse, and OLM ignores it too.
      if (error instanceof RangeSyntaxError) return NO_RANGE;
      throw error;
    }
  });
}
