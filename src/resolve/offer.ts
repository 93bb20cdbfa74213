// Finds the catalog, package and channel that a Subscription names, or says which of them is missing.
import type { Catalog } from '../catalog/catalog.ts';
import type { Channel, Package } from '../catalog/model.ts';
import { describeProblem } from '../catalog/problem.ts';
import { nearest } from '../text/nearest.ts';
import { type Entry, nameOf, type Unread } from './candidate.ts';
import { UpgradeGraph } from './edges.ts';
import type { Cause } from './failure.ts';
import { type ChannelListings, channelsOf, listingsOf } from './listing.ts';
import type { SubscriptionRequest, VisibleCatalog } from './problem.ts';
import type { Universe } from './universe.ts';

/** What a Subscription may draw on. */
export interface Offer {
  /** Best first. */
  ordered: Entry[];
  skipped: Entry[];
  graph: UpgradeGraph;
  /** The catalogs that were never read and might have the package too. */
  unread: Unread[];
  /** The package's other channels that pass a test, for suggesting one. */
  otherChannels(test: (listings: ChannelListings) => boolean): string[];
}

interface Source {
  catalog: VisibleCatalog;
  content: Catalog;
  pkg: Package;
}

export function offerFor(request: SubscriptionRequest, universe: Universe): Offer | Cause {
  const { catalog: named, channel: channelName } = request;
  const catalogs = universe.catalogs.filter(
    ({ name, namespace }) => !named || (name === named.name && namespace === named.namespace),
  );
  if (catalogs.length === 0) {
    const { namespace } = universe.problem;
    return { kind: 'unknown-catalog', catalog: named, namespace, visible: universe.catalogs.map(nameOf) };
  }

  const sources = catalogs.flatMap((catalog) => {
    const pkg = catalog.content?.packages.get(request.package);
    return catalog.content && pkg ? [{ catalog, content: catalog.content, pkg }] : [];
  });
  const channels = sources.flatMap(({ catalog, content, pkg }) =>
    channelsOf(pkg)
      .filter(({ name }) => !channelName || name === channelName)
      .map((channel) => ({ catalog, ...listingsOf(content, pkg, channel) })),
  );
  const unread = catalogs
    .filter(({ content }) => !content)
    .map((catalog) => universe.unreadPackage(catalog, request.package));

  const [first] = channels;
  if (!first) {
    if (unread[0]) return unreadCause(unread[0]);
    return sources.length > 0
      ? missingChannel(request, sources)
      : missingPackage(request, catalogs, universe);
  }
  if (first.problem !== undefined) {
    return {
      kind: 'broken-channel',
      package: request.package,
      catalog: nameOf(first.catalog),
      problem: first.problem,
    };
  }

  const entries = (which: 'ordered' | 'skipped') =>
    channels.flatMap((channel) => channel[which].map((listing) => universe.entry(channel.catalog, listing)));
  const [ordered, skipped] = [entries('ordered'), entries('skipped')];
  return {
    ordered,
    skipped,
    graph: new UpgradeGraph(request.failedBundles ?? [], [...ordered, ...skipped]),
    unread,
    otherChannels: (test) =>
      channelNames(
        sources,
        ({ content, pkg }, channel) =>
          Boolean(channelName) && channel.name !== channelName && test(listingsOf(content, pkg, channel)),
      ),
  };
}

export function unreadCause({ catalog, wanted }: Unread): Cause {
  return { kind: 'unread-catalog', catalog: nameOf(catalog), trouble: catalog.trouble, wanted };
}

function channelNames(sources: Source[], keep: (source: Source, channel: Channel) => boolean) {
  const channels = sources.flatMap((source) =>
    channelsOf(source.pkg).filter((channel) => keep(source, channel)),
  );
  return [...new Set(channels.map(({ name }) => name))];
}

function missingChannel({ package: name, channel = '' }: SubscriptionRequest, sources: Source[]): Cause {
  return { kind: 'unknown-channel', package: name, channel, channels: channelNames(sources, () => true) };
}

function missingPackage(
  { package: name }: SubscriptionRequest,
  searched: VisibleCatalog[],
  universe: Universe,
): Cause {
  const setAside = setAsideIn(searched, name);
  if (setAside) return { ...setAside, package: name };

  const other = universe.catalogs.find(({ content }) => content?.packages.has(name));
  return {
    kind: 'unknown-package',
    package: name,
    searched: searched.map(nameOf),
    foundIn: other && nameOf(other),
    isEmpty: searched.every(({ content }) => content?.packages.size === 0) || undefined,
    nearest: nearest(
      name,
      searched.flatMap(({ content }) => [...(content?.packages.keys() ?? [])]),
    ),
  };
}

export function setAsideIn(catalogs: VisibleCatalog[], packageName: string) {
  for (const catalog of catalogs) {
    const found = catalog.content?.setAside(packageName);
    if (found)
      return { kind: 'set-aside', catalog: nameOf(catalog), problem: describeProblem(found) } as const;
  }
  return undefined;
}
