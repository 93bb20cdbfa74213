// The part of a catalog that some packages need: a catalog in its own right, whose channels have no gaps.
import Range from 'semver/classes/range.js';
import { attempt } from '../../attempt.ts';
import type { Catalog } from '../../catalog/catalog.ts';
import { chainOf } from '../../catalog/channel.ts';
import type { Bundle, Channel, ChannelEntry, Package } from '../../catalog/model.ts';
import { describeProblem } from '../../catalog/problem.ts';
import { explain } from '../../resolve/explain.ts';
import { resolve } from '../../resolve/resolve.ts';
import { nearest } from '../../text/nearest.ts';
import { listOf } from '../../text/prose.ts';
import { OfflineCatalog, type PackageRequest } from '../resolve/offline.ts';

interface Selected {
  packages: Package[];
  /** For each bundle whose dependencies the catalog cannot meet, why not. */
  warnings: string[];
}

export async function select(
  catalog: Catalog,
  requests: PackageRequest[],
  { latest = false },
): Promise<Selected> {
  const selection = new Selection(catalog);
  for (const request of requests) {
    const pkg = packageOf(request, catalog);
    const matches = channelsOf(request, pkg).flatMap((channel) => {
      const names = matching(request, channel, catalog);
      return (latest ? names.slice(0, 1) : names).map((name) => ({ channel, name }));
    });
    if (matches.length === 0) {
      const versions = listOf(pkg.bundles.map(({ version }) => version).reverse());
      throw new Error(`No version of ${pkg.name} matches "${request.version}" there. It has ${versions}.`);
    }
    for (const { channel, name } of matches) selection.want(channel, name);
  }
  const warnings = await selection.addDependencies();
  return { packages: selection.packages(), warnings };
}

function packageOf({ package: name }: PackageRequest, catalog: Catalog): Package {
  const pkg = catalog.packages.get(name);
  if (pkg) return pkg;
  const fault = catalog.setAside(name);
  if (fault) throw new Error(`Package ${name} is set aside. ${describeProblem(fault)}`);
  const meant = nearest(name, catalog.packages.keys());
  throw new Error(
    `The catalog has no package "${name}". ${meant ? `Did you mean ${meant}?` : 'Correct the name.'}`,
  );
}

function channelsOf({ channel }: PackageRequest, { name, channels }: Package): Channel[] {
  const chosen = channels.filter((candidate) => (channel ?? candidate.name) === candidate.name);
  if (chosen.length > 0) return chosen;
  throw new Error(
    `${name} has no channel "${channel}". It has ${listOf(channels.map((other) => other.name))}.`,
  );
}

/** Gives the names of the matching entries, the most preferred first. */
function matching({ package: pkg, version }: PackageRequest, channel: Channel, catalog: Catalog): string[] {
  const entries = new Set([...chainOf(channel), ...channel.entries, ...(channel.detached ?? [])]);
  const range = version === undefined ? undefined : rangeOf(version);
  const names = Array.from(entries, ({ name }) => name);
  return names.filter((name) => !range || range.test(catalog.bundle(pkg, name)?.version ?? ''));
}

function rangeOf(text: string): Range {
  const range = attempt(() => new Range(text));
  if (range) return range;
  throw new Error(`"${text}" is not a version or a range. Write it as in 1.2.3 or ^1.2.`);
}

class Selection {
  readonly #catalog: Catalog;
  readonly #wanted = new Map<Channel, Set<string>>();

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  want(channel: Channel, name: string): void {
    this.#wanted.set(channel, (this.#wanted.get(channel) ?? new Set<string>()).add(name));
  }

  /** Adds what the resolver would install with each bundle, until that adds nothing. */
  async addDependencies(): Promise<string[]> {
    const offline = new OfflineCatalog('source', this.#catalog);
    const done = new Set<Bundle>();
    const warnings: string[] = [];
    for (let before = -1; done.size > before;) {
      before = done.size;
      for (const { bundle, channel } of this.#members()) {
        if (done.has(bundle)) continue;
        done.add(bundle);
        if (!bundle.properties.some(({ type }) => type.endsWith('.required') || type === 'olm.constraint'))
          continue;
        const request = { package: bundle.package, channel, version: bundle.version };
        const { resolved, failed } = await resolve(offline.problem([request]));
        warnings.push(...failed.map(({ failure }) => explain(failure)));
        for (const chosen of resolved.flatMap(({ install }) => install.flat())) {
          const { channels = [] } = this.#catalog.packages.get(chosen.bundle.package) ?? {};
          const home = channels.find(({ name }) => name === chosen.channel);
          if (home && chosen.subscriptions.length === 0) this.want(home, chosen.bundle.name);
        }
      }
    }
    return warnings;
  }

  packages(): Package[] {
    return [...this.#catalog.packages.values()].flatMap((pkg) => {
      const channels = pkg.channels.flatMap((channel) => {
        const wanted = this.#wanted.get(channel);
        return wanted ? [trimmed(channel, wanted)] : [];
      });
      const [first] = channels;
      if (!first) return [];
      const names = new Set(channels.flatMap(entriesOf).map(({ name }) => name));
      const defaultChannel = (channels.find(({ name }) => name === pkg.defaultChannel) ?? first).name;
      return [
        { ...pkg, defaultChannel, channels, bundles: pkg.bundles.filter(({ name }) => names.has(name)) },
      ];
    });
  }

  *#members(): Generator<{ bundle: Bundle; channel: string }> {
    for (const pkg of this.packages()) {
      for (const channel of pkg.channels) {
        for (const { name } of entriesOf(channel)) {
          const bundle = this.#catalog.bundle(pkg.name, name);
          if (bundle) yield { bundle, channel: channel.name };
        }
      }
    }
  }
}

function entriesOf({ entries, detached = [] }: Channel): ChannelEntry[] {
  return [...entries, ...detached];
}

/** Keeps the part of the `replaces` chain that spans the wanted entries. A skipped entry also keeps the entry that skips it. */
function trimmed(channel: Channel, wanted: ReadonlySet<string>): Channel {
  const detached = channel.detached?.filter(({ name }) => wanted.has(name));
  const attached = channel.entries.filter(({ name }) => wanted.has(name));
  if (attached.length <= 1) return { ...channel, entries: attached, detached };

  const chain = chainOf(channel);
  const kept = new Set(attached);
  for (const entry of kept) {
    const skipper = [...chain, ...channel.entries].find(({ skips }) => skips?.includes(entry.name));
    if (skipper && !chain.includes(entry)) kept.add(skipper);
  }
  const span = chain.slice(
    chain.findIndex((entry) => kept.has(entry)),
    chain.findLastIndex((entry) => kept.has(entry)) + 1,
  );
  for (const entry of span) kept.add(entry);
  return { ...channel, entries: channel.entries.filter((entry) => kept.has(entry)), detached };
}
