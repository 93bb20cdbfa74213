// Seeded catalogs for the resolver's benchmark, as lists of file-based catalog blobs.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Gives whole numbers below a bound. */
function randomFrom(seed) {
  return (bound) => Math.floor(((seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647) * bound);
}

const api = (type, owner, kind) => ({ type, value: { group: `${owner}.example.com`, version: 'v1', kind } });
const needs = (packageName, versionRange) => ({
  type: 'olm.package.required',
  value: { packageName, versionRange },
});

function packageOf(name, count, propertiesOf) {
  const majors = Array.from({ length: count }, (_, index) => index + 1);
  const bundleName = (major) => `${name}.v${major}.0.0`;
  const entries = majors.map((major) => ({ name: bundleName(major), replaces: bundleName(major - 1) }));
  return [
    { schema: 'olm.package', name, defaultChannel: 'stable' },
    { schema: 'olm.channel', package: name, name: 'stable', entries },
    ...majors.map((major) => ({
      schema: 'olm.bundle',
      package: name,
      name: bundleName(major),
      image: `example.com/${name}:${major}`,
      properties: [
        { type: 'olm.package', value: { packageName: name, version: `${major}.0.0` } },
        ...propertiesOf(major),
      ],
    })),
  ];
}

/** The size and shape of a public catalog: long channels, several APIs a bundle, few dependencies. */
export function ordinaryCatalog() {
  const random = randomFrom(1);
  return Array.from({ length: 333 }, (_, index) => {
    const name = `op${index}`;
    const owned = Array.from({ length: 1 + random(10) }, (__, kind) => api('olm.gvk', name, `Kind${kind}`));
    const provider = `op${random(index)}`;
    const wanted = [[needs(provider, '>=1.0.0')], [api('olm.gvk.required', provider, 'Kind0')]][
      index > 0 ? random(20) : -1
    ];
    return packageOf(name, 1 + random(42), () => [...owned, ...(wanted ?? [])]);
  }).flat();
}

/** Deep dependencies with narrow ranges, and APIs that several packages fight over. */
export function tangledCatalog() {
  const random = randomFrom(2);
  const range = () => [`>=${1 + random(4)}.0.0`, `<${3 + random(4)}.0.0`, `!${1 + random(6)}.0.0`][random(3)];
  return Array.from({ length: 60 }, (_, index) => {
    const providers = Array.from({ length: index < 5 ? 0 : 1 + random(3) }, () => `op${random(index)}`);
    const shared = index < 14 ? [api('olm.gvk', 'shared', `Kind${index % 7}`)] : [];
    return packageOf(`op${index}`, 6, () => [
      ...(random(30) > 0 ? shared : []),
      ...providers.map((name) => needs(name, range())),
    ]);
  }).flat();
}

/** The catalog, and further copies of it whose packages and APIs have other names. */
export function multiplied(blobs, times) {
  const renamed = (blob, prefix) => {
    const named = new Set(['package', 'packageName', 'group', 'replaces']);
    const copy = JSON.parse(JSON.stringify(blob), (key, value) => (named.has(key) ? prefix + value : value));
    if (copy.schema !== 'olm.channel') copy.name = prefix + copy.name;
    for (const entry of copy.entries ?? []) {
      entry.name = prefix + entry.name;
      entry.skips &&= entry.skips.map((name) => prefix + name);
    }
    return copy;
  };
  return Array.from({ length: times }, (_, copy) =>
    copy === 0 ? blobs : blobs.map((blob) => renamed(blob, `c${copy}-`)),
  ).flat();
}

/** As <package>/catalog.json, one blob to a line. */
export function writeCatalog(path, blobs) {
  const files = new Map();
  for (const blob of blobs) {
    const name = blob.package ?? blob.name;
    files.set(name, `${files.get(name) ?? ''}${JSON.stringify(blob)}\n`);
  }
  for (const [name, text] of files) {
    mkdirSync(join(path, name), { recursive: true });
    writeFileSync(join(path, name, 'catalog.json'), text);
  }
  return path;
}

export function readCatalog(path) {
  return readdirSync(path).flatMap((name) => readLines(join(path, name, 'catalog.json')));
}

export function readLines(file) {
  return readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}
