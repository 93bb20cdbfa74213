// The upgrade graph: which entries an operator can move to, in one upgrade step or in several.
import type { ChannelEntry } from '../catalog/model.ts';
import { InputError } from '../catalog/problem.ts';
import { parseRange, type Range } from '../catalog/range.ts';
import { compareVersions, parseLenientVersion } from '../catalog/version.ts';
import type { Listing } from './listing.ts';
import { remember } from '../collections.ts';
import type { FailedBundle } from './problem.ts';

/** Where an operator stands. The version is strict, or empty when it is not known. */
export interface Position {
  name: string;
  version: string;
}

export type Edge = 'replaces' | 'skips' | 'skipRange';

const NO_RANGE: Range = { includes: () => false };
const skipRanges = new WeakMap<ChannelEntry, Range>();

export function isNewer(to: Position, from: Position): boolean {
  return from.version === '' || compareVersions(to.version, from.version) > 0;
}

export function isOlder(to: Position, from: Position): boolean {
  return from.version !== '' && compareVersions(to.version, from.version) < 0;
}

/** The edges as one Subscription sees them: they pass through the bundles that it has had to roll back. */
export class UpgradeGraph {
  /** Oldest first, each with the entries that lead to it. One that was withdrawn from the catalog has none. */
  readonly #failed: (Position & { listings: Listing[] })[];
  readonly #origins = new Map<Position, Position[]>();

  constructor(failed: readonly FailedBundle[], offered: readonly Listing[]) {
    this.#failed = failed
      .flatMap(({ name, version: given }) => {
        const listings = offered.filter(({ bundle }) => bundle.name === name);
        const version = listings[0]?.bundle.version ?? parseLenientVersion(given);
        return version ? { name, version, listings } : [];
      })
      .sort((a, b) => compareVersions(a.version, b.version));
  }

  /** The entries that are one upgrade step away, in the order given. */
  upgradesFrom<T extends Listing>(from: Position, listings: readonly T[]): T[] {
    const passed = new Set<string>();
    return listings.filter((listing) => {
      if (listing.bundle.name === from.name) passed.add(listing.channel);
      // Builds of one version can cover each other with their skipRange, and would take turns for ever.
      return this.#leadsTo(listing, from) && (!passed.has(listing.channel) || isNewer(listing.bundle, from));
    });
  }

  /** The entries that any number of upgrade steps lead to, oldest first. */
  reachableFrom<T extends Listing>(from: Position, listings: readonly T[]): Set<T> {
    const reached: T[] = [];
    for (const listing of oldestFirst(listings)) {
      if (this.#leadsTo(listing, from) || reached.findLast(({ bundle }) => this.#leadsTo(listing, bundle)))
        reached.push(listing);
    }
    return new Set(reached);
  }

  /** The target, and the entries from which any number of upgrade steps lead to it. */
  leadingTo<T extends Listing>(target: T, listings: readonly T[]): Set<T> {
    const leading: T[] = [target];
    for (const listing of oldestFirst(listings).reverse()) {
      const { bundle } = listing;
      if (bundle === target.bundle || leading.findLast((next) => this.#leadsTo(next, bundle)))
        leading.push(listing);
    }
    return new Set(leading);
  }

  #leadsTo(listing: Listing, from: Position): boolean {
    return (
      listing.bundle.name !== from.name && this.#originsAt(from).some((origin) => edgeTo(listing, origin))
    );
  }

  /** The position itself, and the failed bundles that lie straight ahead of it. */
  #originsAt(from: Position): Position[] {
    return remember(this.#origins, from, () => {
      const origins = [from];
      for (const failed of this.#failed) {
        const isAhead =
          failed.listings.length > 0
            ? failed.listings.some((listing) => origins.some((origin) => edgeTo(listing, origin)))
            : isNewer(failed, from);
        if (isAhead) origins.push(failed);
      }
      return origins;
    });
  }
}

/** No edge leads to a lower version, so one pass in this order follows every path. */
function oldestFirst<T extends Listing>(listings: readonly T[]): T[] {
  return listings.toReversed().sort((a, b) => compareVersions(a.bundle.version, b.bundle.version));
}

/** The kind of edge that leads from a position straight to an entry, if any does. */
export function edgeTo({ bundle, edges }: Listing, from: Position): Edge | undefined {
  const edge =
    (edges.replaces === from.name && 'replaces') ||
    (edges.skips?.includes(from.name) && 'skips') ||
    (skipRangeOf(edges).includes(from.version) && 'skipRange');
  return edge && bundle.name !== from.name && !isOlder(bundle, from) ? edge : undefined;
}

function skipRangeOf(edges: ChannelEntry): Range {
  const { skipRange } = edges;
  if (!skipRange) return NO_RANGE;
  return remember(skipRanges, edges, () => {
    try {
      return parseRange(skipRange);
    } catch (error) {
      // Only a gRPC catalog can serve one that does not parse, and OLM ignores it too.
      if (error instanceof InputError) return NO_RANGE;
      throw error;
    }
  });
}
