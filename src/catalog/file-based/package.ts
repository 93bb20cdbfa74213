// Joins the blobs of one package, and checks the rules that span them.
import { isRecord } from '../../meta/object.ts';
import { textAt } from '../../meta/strings.ts';
import { nearest } from '../../text/nearest.ts';
import { compareText, listOf } from '../../text/prose.ts';
import { chainOf, skippedIn } from '../channel.ts';
import type { Bundle, Channel, Package } from '../model.ts';
import { InputError, type Place } from '../problem.ts';
import { compareVersions } from '../version.ts';
import type { Blob, BundlesBlob } from './blob.ts';

type BlobOf<Schema> = Extract<Blob, { schema: Schema }>;
type PlacedBundle = Place & { bundle: Bundle };

/** Throws an InputError for the first rule that the package breaks. */
export function packageFromBlobs(name: string, blobs: readonly Blob[]): Package {
  const withSchema = <Schema extends Blob['schema']>(schema: Schema) =>
    blobs.filter((blob): blob is BlobOf<Schema> => blob.schema === schema);

  const [declaration] = unique(withSchema('olm.package'), () => `Package "${name}"`);
  if (!declaration) {
    throw new InputError(
      `Package "${name}" is not declared. Add an olm.package object of that name.`,
      blobs[0],
    );
  }
  const channels = unique(withSchema('olm.channel'), ({ channel }) => `Channel "${channel.name}"`);
  const bundles = unique(
    withSchema('olm.bundle').flatMap(placedBundles),
    ({ bundle }) => `Bundle "${bundle.name}"`,
  );
  unique(bundles, ({ bundle }) => describeVersion(bundle));

  const { defaultChannel } = declaration;
  const channelNames = channels.map(({ channel }) => channel.name);
  if (!channelNames.includes(defaultChannel)) {
    const meant = nearest(defaultChannel, channelNames);
    const fix = meant ? `Did you mean "${meant}"?` : 'Add an olm.channel of that name.';
    throw new InputError(`The default channel "${defaultChannel}" does not exist. ${fix}`, declaration);
  }
  checkMembership(channels, bundles);
  for (const blob of channels) checkEdges(blob.channel, blob);

  const pkg = {
    name,
    defaultChannel,
    // The channels are copied, since the resolver caches a channel's bundles, which may change while its file does not.
    channels: channels.map(({ channel }) => ({ ...channel })).sort((a, b) => compareText(a.name, b.name)),
    bundles: bundles
      .map(({ bundle }) => bundle)
      .sort((a, b) => compareVersions(a.version, b.version) || compareText(a.name, b.name)),
  };
  shareNames(pkg);
  const [deprecations] = unique(withSchema('olm.deprecations'), () => 'The olm.deprecations object');
  return deprecations ? withDeprecations(pkg, deprecations) : pkg;
}

function placedBundles({ file, bundles, lines }: BundlesBlob): PlacedBundle[] {
  return bundles.map((bundle, at) => ({ file, line: lines[at], bundle }));
}

function identityOf({ properties }: Bundle) {
  return properties.find(({ type }) => type === 'olm.package');
}

function describeVersion(bundle: Bundle): string {
  const release = textAt(identityOf(bundle)?.value, 'release');
  return `Version ${bundle.version}${release ? ` release ${release}` : ''}`;
}

/** Parsing gives each mention of a name a copy of its own, and those copies would be a third of the index. */
function shareNames(pkg: Package): void {
  const names = new Map(pkg.bundles.map(({ name }) => [name, name]));
  const shared = (name: string) => names.get(name) ?? name;
  for (const entry of pkg.channels.flatMap(({ entries }) => entries)) {
    entry.name = shared(entry.name);
    if (entry.replaces) entry.replaces = shared(entry.replaces);
    entry.skips?.forEach((name, at, skips) => (skips[at] = shared(name)));
  }
  for (const bundle of pkg.bundles) {
    bundle.package = pkg.name;
    const identity = identityOf(bundle);
    if (identity && isRecord(identity.value)) {
      identity.type = 'olm.package';
      identity.value.packageName = pkg.name;
    }
  }
}

function unique<T extends Place>(blobs: T[], labelOf: (blob: T) => string): T[] {
  const seen = new Map<string, T>();
  for (const blob of blobs) {
    const label = labelOf(blob);
    const first = seen.get(label);
    if (first)
      throw new InputError(`${label} is also defined at ${first.file}:${first.line}. Keep one.`, blob);
    seen.set(label, blob);
  }
  return blobs;
}

function checkMembership(channels: BlobOf<'olm.channel'>[], bundles: PlacedBundle[]): void {
  const defined = new Set(bundles.map(({ bundle }) => bundle.name));
  const listed = new Set<string>();
  for (const blob of channels) {
    const seen = new Set<string>();
    for (const { name } of blob.channel.entries) {
      const lists = `Channel "${blob.channel.name}" lists "${name}"`;
      if (seen.has(name)) throw new InputError(`${lists} twice. Keep one entry.`, blob);
      if (!defined.has(name)) {
        throw new InputError(`${lists}, but no olm.bundle has that name. Add it, or remove the entry.`, blob);
      }
      seen.add(name);
      listed.add(name);
    }
  }
  const orphan = bundles.find(({ bundle }) => !listed.has(bundle.name));
  if (orphan) {
    throw new InputError(
      `Bundle "${orphan.bundle.name}" is in no channel. Add it to one, or remove it.`,
      orphan,
    );
  }
}

function checkEdges(channel: Channel, place: Place): void {
  const chain = chainOf(channel, place).map(({ name }) => name);
  const skipped = skippedIn(channel.entries);
  const firstSkipped = chain.findIndex((name) => skipped.has(name));
  const reached = new Set(firstSkipped < 0 ? chain : chain.slice(0, firstSkipped));
  const stranded = channel.entries
    .map(({ name }) => name)
    .filter((name) => !reached.has(name) && !skipped.has(name));
  if (stranded.length === 0) return;
  throw new InputError(
    `In channel "${channel.name}", no upgrade leads from ${listOf(stranded)} to the head, ${chain[0]}. ` +
      'Name them in the "replaces" or "skips" of an entry that is not itself skipped.',
    place,
  );
}

function withDeprecations(pkg: Package, blob: BlobOf<'olm.deprecations'>): Package {
  const messages = new Map<string, string>();
  for (const { schema, name = pkg.name, message } of blob.entries) {
    const target = `${schema} "${name}"`;
    if (messages.has(target)) throw new InputError(`${target} is deprecated twice. Keep one entry.`, blob);
    messages.set(target, message);
  }

  function mark<T extends { name: string }>(schema: string, item: T): T {
    const target = `${schema} "${item.name}"`;
    const deprecation = messages.get(target);
    messages.delete(target);
    return deprecation ? { ...item, deprecation } : item;
  }
  const marked = mark('olm.package', {
    ...pkg,
    channels: pkg.channels.map((channel) => mark('olm.channel', channel)),
    bundles: pkg.bundles.map((bundle) => mark('olm.bundle', bundle)),
  });

  const [unknown] = messages.keys();
  if (unknown) throw new InputError(`${unknown} is deprecated, but does not exist. Remove the entry.`, blob);
  return marked;
}
