// Writes the olm.deprecations object of a package.

interface Deprecable {
  name: string;
  deprecation?: string;
}

/** Empty if no part of the package is deprecated. */
export function deprecationsOf(
  pkg: Deprecable & { channels: Deprecable[]; bundles: Deprecable[] },
): object[] {
  const entriesFor = (schema: string, parts: Deprecable[]) =>
    parts.map(({ name, deprecation }) => ({ reference: { schema, name }, message: deprecation }));
  const entries = [
    { reference: { schema: 'olm.package' }, message: pkg.deprecation },
    ...entriesFor('olm.channel', pkg.channels),
    ...entriesFor('olm.bundle', pkg.bundles),
  ].filter(({ message }) => message);
  return entries.length > 0 ? [{ schema: 'olm.deprecations', package: pkg.name, entries }] : [];
}
