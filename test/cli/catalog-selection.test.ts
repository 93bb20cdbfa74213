import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Catalog } from '../../src/catalog/catalog.ts';
import { Excerpt } from '../../src/cli/catalog/excerpt.ts';
import { select } from '../../src/cli/catalog/selection.ts';
import { parsePackageRequest } from '../../src/cli/resolve/offline.ts';
import { packagePath } from '../../src/package.ts';
import { loadDirectory } from '../../src/sources/directory.ts';

const entries = [
  { name: '1.0.0' },
  { name: '1.1.0', replaces: '1.0.0' },
  { name: '1.1.1' },
  { name: '1.2.0', replaces: '1.1.0', skips: ['1.1.1'] },
  { name: '2.0.0', replaces: '1.2.0' },
];
const bundles: any = entries.map(({ name }) => ({ name, package: 'db', version: name, properties: [] }));
const channels = [
  { name: 'old', entries: entries.slice(0, 1) },
  { name: 'stable', entries },
];
const catalog = new Catalog({
  packages: [{ name: 'db', defaultChannel: 'stable', channels, bundles }],
  problems: [],
});

test.each([
  ['db', false, '1.0.0 1.1.0 1.1.1 1.2.0 2.0.0'],
  ['db', true, '1.0.0 2.0.0'],
  ['db/stable@^1', true, '1.2.0'],
  ['db/stable@1.1.1', false, '1.1.1'],
  ['db/stable@~1.1', false, '1.1.0 1.1.1 1.2.0'],
  ['db/stable@1.1.0||2.0.0', false, '1.1.0 1.2.0 2.0.0'],
])('%s (latest: %s) takes %s', async (text, latest, expected) => {
  const [pkg] = (await select(catalog, [parsePackageRequest(text)], { latest })).packages;
  expect(pkg.bundles.map(({ name }) => name).join(' ')).toBe(expected);
});

test.each([
  ['dc', 'Did you mean db?'],
  ['db/beta', 'It has old and stable.'],
  ['db@3', 'No version of db matches "3"'],
  ['db@newest', 'not a version or a range'],
])('%s is refused', (text, message) =>
  expect(select(catalog, [parsePackageRequest(text)], {})).rejects.toThrow(message),
);

const corpus = packagePath('../shared/corpus');
test.skipIf(!existsSync(corpus)).each([
  ['file-based', undefined, false],
  ['graph', undefined, true],
  ['graph', '<1.0.0 || >=2.0.0', false],
])(
  'an excerpt of the real %s catalog (%s, latest: %s) reads back as it was chosen',
  async (name, version, latest) => {
    const folder = mkdtempSync(join(tmpdir(), 'steward-excerpt-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const { catalog: whole } = await loadDirectory(join(corpus, name));
    const requests = [...whole.packages.values()]
      .filter((pkg) => !version || pkg.bundles.some((bundle) => /^[02-9]\.[\d.]+$/.test(bundle.version)))
      .map((pkg) => ({ package: pkg.name, version }));
    const { packages } = await select(whole, requests, { latest });
    await (await Excerpt.of(join(corpus, name), packages)).write(folder, new Map());
    const { catalog: excerpt } = await loadDirectory(folder);
    expect(excerpt.problems).toEqual([]);
    expect([...excerpt.packages.values()]).toEqual(packages);
  },
);
