// What catalogs offer, in order of preference. It is worked out on first use and kept for as long as the
// catalog is, because the same questions are asked on every event in every namespace.
import { LRUCache } from 'lru-cache';
import type { Catalog } from '../catalog/catalog.ts';
import { channelOrder } from '../catalog/channel.ts';
import type { Bundle, Channel, ChannelEntry, Package } from '../catalog/model.ts';
import { InputError } from '../catalog/problem.ts';
import { compareText } from '../text/prose.ts';
import type { Meter } from './cel/types.ts';
import { remember } from '../collections.ts';
import { passes, type Requirement, type Test } from './requirement.ts';

/** What testing one requirement against one catalog may cost. */
export const MOST_PER_REQUIREMENT = 5_000_000;

/** One bundle in one channel. */
export interface Listing {
  bundle: Bundle;
  channel: string;
  edges: ChannelEntry;
}

export interface ChannelListings {
  /** Head first. */
  ordered: Listing[];
  /** The entries that the order leaves out. Only a Subscription that names one can install it. */
  skipped: Listing[];
  /** Why the channel has no order. */
  problem?: string;
}

export interface Matches {
  /** Absent when the requirement costs too much to test. */
  listings?: Listing[];
  cost: number;
}

const byChannel = new WeakMap<Channel, ChannelListings>();
const byRequirement = new WeakMap<Catalog, LRUCache<string, Matches>>();

/** Installed CSVs bring requirements of their own, so the catalog alone does not bound what is remembered. */
const REMEMBERED = {
  maxSize: 16_000_000,
  sizeCalculation: ({ listings = [] }: Matches, key: string) => key.length + 8 * listings.length,
};

/** The default channel, then the rest by name. */
export function channelsOf({ channels, defaultChannel }: Package): Channel[] {
  const rank = ({ name }: Channel) => Number(name !== defaultChannel);
  return channels.toSorted((a, b) => rank(a) - rank(b) || compareText(a.name, b.name));
}

export function listingsOf(catalog: Catalog, pkg: Package, channel: Channel): ChannelListings {
  const list = (entries: ChannelEntry[]) =>
    entries.flatMap((edges) => {
      const bundle = catalog.bundle(pkg.name, edges.name);
      return bundle ? [{ bundle, channel: channel.name, edges }] : [];
    });

  return remember(byChannel, channel, () => {
    try {
      const order = new Set(channelOrder(channel));
      const skipped = channel.entries.filter((entry) => !order.has(entry));
      return {
        ordered: list([...order]),
        skipped: list(skipped.sort((a, b) => compareText(a.name, b.name))),
      };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { ordered: [], skipped: [], problem: error.message };
    }
  });
}

/** The entries that meet a requirement: those of default channels first, then by package and channel. */
export function matchesIn(catalog: Catalog, { key, test }: Requirement): Matches {
  const known = remember(byRequirement, catalog, () => new LRUCache(REMEMBERED));
  return remember(known, key, () => {
    const meter: Meter = { spent: 0, limit: MOST_PER_REQUIREMENT };
    const inDefault: Listing[] = [];
    const elsewhere: Listing[] = [];
    for (const pkg of packagesThatMayPass(catalog, test)) {
      const passing = new Set(pkg.bundles.filter((bundle) => passes(test, bundle, meter)));
      if (meter.spent > meter.limit) return { cost: meter.spent };
      if (passing.size === 0) continue;
      for (const channel of channelsOf(pkg)) {
        const found = channel.name === pkg.defaultChannel ? inDefault : elsewhere;
        for (const listing of listingsOf(catalog, pkg, channel).ordered) {
          if (passing.has(listing.bundle)) found.push(listing);
        }
      }
    }
    return { listings: [...inDefault, ...elsewhere], cost: meter.spent };
  });
}

/** In order of name. */
export function packagesThatMayPass(catalog: Catalog, test: Test): Iterable<Package> {
  return lookUp(catalog, test) ?? catalog.packages.values();
}

/** Nothing when the indexes cannot narrow the test down. */
function lookUp(catalog: Catalog, test: Test): Package[] | undefined {
  switch (test.kind) {
    case 'package': {
      const pkg = catalog.packages.get(test.name);
      return pkg ? [pkg] : [];
    }
    case 'api':
      return catalog.providersOf(test.api);
    case 'all':
      return test.parts.map((part) => lookUp(catalog, part)).find((found) => found !== undefined);
    case 'any': {
      const found = test.parts.map((part) => lookUp(catalog, part));
      if (!found.every((packages) => packages !== undefined)) return undefined;
      return [...new Set(found.flat())].sort((a, b) => compareText(a.name, b.name));
    }
    default:
      return undefined;
  }
}
