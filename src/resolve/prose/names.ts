// How explanations name bundles, versions and catalogs.
import { compareVersions } from '../../catalog/version.ts';
import { compareText, listOf, truncate } from '../../text/prose.ts';
import type { Release } from '../failure.ts';
import { groupBy } from '../../collections.ts';
import type { CatalogName } from '../problem.ts';

const MOST_VERSIONS_LISTED = 3;

export function packageName({ package: pkg, name }: Release): string {
  return pkg ?? name;
}

/** "etcd 0.9.2", or the name of the CSV if that is all there is to go by. */
export function releaseName({ package: pkg, name, version }: Release): string {
  return pkg && version ? `${pkg} ${version}` : name;
}

/** "1.0.0 and 1.1.0", or "1.0.0 to 2.4.0 (12 versions)". */
export function versionList(versions: string[], joiner = 'and'): string {
  const sorted = [...new Set(versions)].sort((a, b) => compareVersions(a, b) || compareText(a, b));
  if (sorted.length <= MOST_VERSIONS_LISTED) return listOf(sorted, { joiner });
  return `${sorted[0]} to ${sorted.at(-1)} (${sorted.length} versions)`;
}

export function versionsOf(releases: Release[], joiner = 'and'): string {
  return versionList(
    releases.map(({ version }) => version),
    joiner,
  );
}

/** "etcd 0.9.2 and 0.9.4", or for several packages "etcd (0.9.2 and 0.9.4) and vault 1.0.0". */
export function releaseList(releases: Release[]): string {
  const packages = groupBy(releases, (release) => (release.version ? packageName(release) : release));
  const names = packages.map((same) => {
    if (same.every(({ version }) => version === same[0].version)) return releaseName(same[0]);
    const versions = versionsOf(same);
    return `${packageName(same[0])} ${packages.length > 1 ? `(${versions.replace(/ \(.*/, '')})` : versions}`;
  });
  return listOf(names, { limit: 3 });
}

/** A present-tense verb that agrees with `releaseList`. */
export function agreeing(releases: Release[], singular: string, plural = singular.slice(0, -1)): string {
  return new Set(releases.map(releaseName)).size === 1 ? singular : plural;
}

export function catalogName({ name, namespace }: CatalogName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** "catalog olm/a", or "catalogs olm/a and olm/b". */
export function catalogList(catalogs: CatalogName[]): string {
  return `${catalogs.length === 1 ? 'catalog' : 'catalogs'} ${listOf(catalogs.map(catalogName))}`;
}

export function channelList(channels: string[]): string {
  return `channel ${listOf(channels, { limit: 3, joiner: 'or' })}`;
}

/** Text from a catalog, made to sit inside a sentence. */
export function oneLine(text: string): string {
  return truncate(text.replace(/\s+/g, ' ').trim().replace(/\.$/, ''), 300);
}

/** The line that ends an explanation. */
export function advice(...remedies: (string | false | undefined)[]): string {
  return `To fix this, ${[...new Set(remedies.filter(Boolean))].slice(0, 3).join(', or ')}.`;
}
