// Builds a package's channels from what its bundles declare.
import compareBuild from 'semver/functions/compare-build.js';
import { compareText, listOf } from '../../text/prose.ts';
import { chainOf } from '../channel.ts';
import type { CatalogProblem, Channel, ChannelEntry, Package } from '../model.ts';
import { InputError, warningAt } from '../problem.ts';
import { compareVersions } from '../version.ts';
import type { FolderBundle } from './bundle.ts';
import type { GraphMode } from './graph-mode.ts';

/** Throws an InputError when the bundles give no graph. */
export function packageFromFolders(
  name: string,
  folders: readonly FolderBundle[],
  mode: GraphMode,
): { package: Package; warnings: CatalogProblem[] } {
  const newestFirst = folders.toSorted((a, b) => compareBundles(b, a));
  const byName = indexByName(newestFirst);
  const warnings: CatalogProblem[] = [];

  const names = [...new Set(folders.flatMap(({ channels }) => channels))].sort(compareText);
  const channels = names.map((channel) => {
    const members = newestFirst.filter(({ channels }) => channels.includes(channel));
    if (mode === 'replaces') return channelByReplaces(channel, members, byName, warnings);
    return channelByVersion(channel, members, mode);
  });
  const defaultChannel = chooseDefault(names, newestFirst, mode, warnings);
  const bundles = newestFirst.map(({ bundle }) => bundle).reverse();
  return { package: { name, defaultChannel, channels, bundles }, warnings };
}

function compareBundles(a: FolderBundle, b: FolderBundle): number {
  // Releases order as build metadata does: none comes first, and numbers count as numbers.
  const rebuild = ({ bundle, release }: FolderBundle) =>
    release ? `0.0.0+${release}` : `0.0.0${buildOf(bundle.version)}`;
  return compareVersions(a.bundle.version, b.bundle.version) || compareBuild(rebuild(a), rebuild(b));
}

function buildOf(version: string): string {
  return /\+.*/.exec(version)?.[0] ?? '';
}

function indexByName(folders: FolderBundle[]): Map<string, FolderBundle> {
  const byName = new Map<string, FolderBundle>();
  for (const folder of folders) {
    const { name } = folder.bundle;
    const first = byName.get(name);
    if (first)
      throw new InputError(
        `Bundle "${name}" is also defined in ${first.file}. Rename or remove one.`,
        folder,
      );
    byName.set(name, folder);
  }
  return byName;
}

function sameVersion(channel: string, a: FolderBundle, b: FolderBundle): InputError {
  return new InputError(
    `In channel "${channel}", ${a.bundle.name} and ${b.bundle.name} both have version ${a.bundle.version}, ` +
      'so neither is the newer. Change "spec.version" in one.',
    b,
  );
}

function channelByReplaces(
  name: string,
  members: FolderBundle[],
  byName: Map<string, FolderBundle>,
  warnings: CatalogProblem[],
): Channel {
  const [head, second] = members;
  if (head && second && compareBundles(head, second) === 0) throw sameVersion(name, head, second);

  const chain = new Set<FolderBundle>();
  for (let next = head; next && !chain.has(next); next = byName.get(next.entry.replaces ?? ''))
    chain.add(next);
  const entries = new Map([...chain].map(({ entry }) => [entry.name, entry]));
  for (const skipped of [...chain].flatMap(({ entry }) => entry.skips ?? [])) {
    if (byName.has(skipped) && !entries.has(skipped)) entries.set(skipped, { name: skipped });
  }

  const detached = members.map(({ entry }) => entry).filter((entry) => !entries.has(entry.name));
  const channel = {
    name,
    entries: [...entries.values()].reverse(),
    ...(detached.length > 0 && { detached }),
  };
  const last = [...chain].at(-1);
  if (last) {
    chainOf(channel, last);
    const gap = describeGap(channel, last.entry);
    if (gap) warnings.push(warningAt(last, gap));
  }
  return channel;
}

function describeGap({ name, detached }: Channel, last: ChannelEntry): string | undefined {
  const missing = last.replaces && `${last.name} replaces ${last.replaces}, which is not in the catalog.`;
  if (!detached) return missing && `${missing} Add that bundle if anyone needs to install it.`;
  return (
    `${missing ? `${missing} ` : ''}In channel "${name}", no chain of "replaces" leads from the head to ` +
    `${listOf(detached.map((entry) => entry.name))}, which can be installed but may never be upgraded. ` +
    'Add the bundles in between, or name these in the "replaces" or "skips" of a newer one.'
  );
}

function channelByVersion(name: string, members: FolderBundle[], mode: GraphMode): Channel {
  const entries: ChannelEntry[] = [];
  let newer: FolderBundle | undefined;
  let link: ChannelEntry | undefined;
  for (const member of members) {
    const { version } = member.bundle;
    if (newer && compareVersions(newer.bundle.version, version) === 0 && newer.release === member.release) {
      throw sameVersion(name, newer, member);
    }
    const { skipRange } = member.entry;
    const entry: ChannelEntry = { name: member.bundle.name, ...(skipRange && { skipRange }) };
    if (link && newer && mode === 'semver-skippatch' && minorOf(newer.bundle.version) === minorOf(version)) {
      (link.skips ??= []).push(entry.name);
    } else {
      if (link) link.replaces = entry.name;
      link = entry;
    }
    entries.push(entry);
    newer = member;
  }
  return { name, entries: entries.reverse() };
}

function minorOf(version: string): string {
  return version.split('.', 2).join('.');
}

function chooseDefault(
  names: string[],
  newestFirst: FolderBundle[],
  mode: GraphMode,
  warnings: CatalogProblem[],
): string {
  const declaring = newestFirst.filter(({ defaultChannel }) => defaultChannel);
  const fallback = mode === 'replaces' ? newestFirst[0] : newestFirst.at(-1);
  const chosen =
    declaring.find(({ defaultChannel = '' }) => names.includes(defaultChannel))?.defaultChannel ??
    fallback?.channels.toSorted(compareText)[0] ??
    '';

  const [declared] = declaring;
  if (declared ? declared.defaultChannel !== chosen : names.length > 1) {
    const cause = declared
      ? `No bundle is in the default channel "${declared.defaultChannel}"`
      : 'No bundle names a default channel';
    const fix = 'Set operators.operatorframework.io.bundle.channel.default.v1 in the newest bundle.';
    warnings.push(warningAt(declared ?? newestFirst[0] ?? {}, `${cause}, so "${chosen}" is used. ${fix}`));
  }
  return chosen;
}
