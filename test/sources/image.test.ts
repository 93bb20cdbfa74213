import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { describe, expect, test, vi } from 'vitest';
import { findOnPath } from '../../src/sandbox/programs.ts';
import { ContentCache } from '../../src/sources/cache.ts';
import { bundle } from '../support/bundles.ts';
import { blobsOf, bundleFiles, jsonLines } from '../support/catalog-images.ts';
import { CONFIGS_LABEL, tarOf, tools, useRegistry } from '../support/registry.ts';
import { catalogLayer, catalogText, imageSource, packagesIn, signal } from './pulling.ts';

const registry = useRegistry();
let count = 0;
const open = (name, options?) => imageSource(registry, `${registry.host}/${name}`, options);
async function sourceOf(layers, image = {}, options = {}) {
  const name = `image-${++count}:v1`;
  await registry.push(name, layers, image);
  return open(name, options);
}
const packagesOf = async (layers, image?, options?) => packagesIn(await sourceOf(layers, image, options));

describe.skipIf(!tools)('catalog images', () => {
  test.each([false, true])('the label names the folder (OCI media types: %s)', async (oci) => {
    const layer = { ...catalogLayer('decoy'), './data/fbc/a.json': catalogText('a') };
    expect(await packagesOf([layer], { oci, labels: { [CONFIGS_LABEL]: '/data/fbc/' } })).toEqual(['a']);
  });

  test('extractContent.catalogDir overrides the label', async () => {
    const layer = { ...catalogLayer('decoy'), 'mine/a.json': catalogText('a') };
    expect(
      await packagesOf([layer], { labels: { [CONFIGS_LABEL]: '/configs' } }, { catalogDir: '/mine' }),
    ).toEqual(['a']);
  });

  test('of an index, a Linux image is read and not an attestation', async () => {
    const platforms = { attestation: 'unknown/unknown', arm: 'linux/arm64' };
    for (const [name, platform] of Object.entries(platforms)) {
      await registry.push(`multi:${name}`, [catalogLayer(name)]);
      await registry.crane('mutate', `${registry.host}/multi:${name}`, `--set-platform=${platform}`);
    }
    const members = Object.keys(platforms).flatMap((name) => ['-m', `${registry.host}/multi:${name}`]);
    for (const flags of [[], ['--docker-empty-base']]) {
      await registry.crane('index', 'append', ...members, ...flags, '-t', `${registry.host}/multi:all`);
      expect(await packagesIn(open('multi:all'))).toEqual(['arm']);
    }
  });

  test('whiteouts hide what is below them, and nothing in their own layer', async () => {
    const base = catalogLayer('a', 'b', 'c');
    expect(await packagesOf([base, { 'configs/.wh.a': '', 'configs/b/.wh.catalog.json': '' }])).toEqual([
      'c',
    ]);
    expect(await packagesOf([base, { ...catalogLayer('d'), 'configs/.wh..wh..opq': '' }])).toEqual(['d']);
    expect(await packagesOf([base, { '.wh.configs': '' }, catalogLayer('e')])).toEqual(['e']);
    expect(await packagesOf([base, { 'configs/a/catalog.json': catalogText('z') }])).toEqual(['b', 'c', 'z']);
  });

  test('links work within the catalog, and nothing is read or written outside it', async () => {
    const outside = registry.file(catalogText('secret'));
    const folder = registry.scratch();
    const layer = {
      'configs/.store/a.json': catalogText('a'),
      'configs/.store/b.json': catalogText('b'),
      'configs/a.json': { type: 'symlink', linkname: '/configs/.store/a.json' },
      'configs/b.json': { type: 'link', linkname: 'configs/.store/b.json' },
      'configs/soft.json': { type: 'symlink', linkname: outside },
      'configs/hard.json': { type: 'link', linkname: outside },
      'configs/door': { type: 'symlink', linkname: folder },
      'configs/door/c.json': catalogText('c'),
      [`configs/${'../'.repeat(12)}${folder}/escaped`]: 'text',
      'configs/pipe': { type: 'fifo' },
    };
    const { catalog } = await (await sourceOf([layer], {}, { folder })).load(signal);
    expect([...catalog.packages.keys()]).toEqual(['a', 'b', 'c']);
    expect(catalog.problems.map(({ file }) => file)).toEqual(['hard.json', 'soft.json']);
    expect(readdirSync(folder)).toEqual(['content-v1']);
  });

  test.each([
    [
      { 'operators.operatorframework.io.index.database.v1': '/database/index.db' },
      /SQLite.*"opm migrate 127\S+ \.\/catalog"/,
    ],
    [{ 'operators.operatorframework.io.bundle.package.v1': 'db' }, /is one bundle, not a catalog/],
    [{}, /\/configs is missing in the image/],
  ])('an image that is no file-based catalog says what it is: %o', async (labels, message) => {
    await expect(packagesOf([{ 'database/index.db': 'SQLite' }], { labels })).rejects.toThrow(message);
  });

  test('a bundle whose inline objects lack its CRD is taken from its image', async () => {
    const release = bundle('db', '1.0.0');
    await registry.push('whole:v1', [bundleFiles(release)]);
    const [pkg, channel, entry] = blobsOf([{ ...release, crds: [] }]);
    const blobs = [pkg, channel, { ...entry, image: `${registry.host}/whole:v1` }];
    const snapshot = await (await sourceOf([{ 'configs/db.json': jsonLines(blobs) }])).load(signal);
    expect((await snapshot.content(snapshot.catalog.bundle('db', 'db.v1.0.0')!)).manifests).toHaveLength(2);
  });

  test('a cache that was cleared under it is filled again', async () => {
    const folder = registry.scratch();
    const source = await sourceOf([catalogLayer('a')], {}, { folder });
    const changed = vi.fn();
    source.watch(changed);
    const contentOf = (snapshot) => snapshot.content(snapshot.catalog.bundle('a', 'a.v1.0.0'));
    const snapshot = await source.load(signal);
    rmSync(folder, { recursive: true });
    await expect(contentOf(snapshot)).rejects.toThrow('cannot be read');
    expect(changed).toHaveBeenCalledOnce();
    expect((await contentOf(await source.load(signal))).manifests).toHaveLength(2);
  });
});

describe.skipIf(!tools)('limits', () => {
  /** Only the header, since that must be enough for a rejection. */
  function claiming(name, size) {
    const archive: any = pack();
    archive.entry({ name, size }).write('x');
    return new Promise((resolve) => archive.once('data', (header) => resolve(gzipSync(header))));
  }
  async function pushRaw(name, layer) {
    await registry.push(name, [{}]);
    const manifest = JSON.parse(await registry.crane('manifest', `${registry.host}/${name}`));
    const base = `http://${registry.host}/v2/${name.split(':')[0]}`;
    const digest = `sha256:${Buffer.from(await crypto.subtle.digest('SHA-256', layer.bytes)).toString('hex')}`;
    await fetch(`${base}/blobs/uploads/?digest=${digest}`, { method: 'POST', body: layer.bytes });
    manifest.layers = Array(layer.copies ?? 1).fill({
      ...manifest.layers[0],
      digest,
      size: layer.size ?? layer.bytes.length,
    });
    const headers = { 'content-type': manifest.mediaType };
    await fetch(`${base}/manifests/v1`, { method: 'PUT', headers, body: JSON.stringify(manifest) });
  }

  test.each([
    [
      'size',
      async () => ({ bytes: await tarOf({}), size: 3 * 2 ** 30 }),
      'limit of 2048 MiB for its compressed size',
    ],
    ['layers', async () => ({ bytes: await tarOf({}), copies: 129 }), 'more than 128 layers'],
    [
      'expansion',
      async () => ({ bytes: await claiming('zeros', 2 ** 30) }),
      'what an image of its size expands to',
    ],
    [
      'name',
      async () => ({ bytes: await tarOf({ [`configs/${'n'.repeat(300)}`]: '' }) }),
      'No file can be named',
    ],
    ['format', async () => ({ bytes: gzipSync('text '.repeat(500)) }), 'not a tar archive'],
    ['truncation', async () => ({ bytes: await claiming('configs/a.json', 5000) }), 'is damaged'],
  ])('%s', async (name, layer, message) => {
    const folder = registry.scratch();
    await pushRaw(`${name}:v1`, await layer());
    await expect(open(`${name}:v1`, { folder }).load(signal)).rejects.toThrow(message);
    expect(readdirSync(join(folder, 'content-v1'))).toEqual([]);
  });

  test.skipIf(!existsSync('/dev/full'))(
    'a disk that fills up in mid-file is named as the cause',
    async () => {
      const cache = new ContentCache(registry.scratch(), 2 ** 30);
      const put = cache.put.bind(cache);
      const write = (_file, content) => writeFile('/dev/full', content);
      cache.put = (subject, fill) => put(subject, (draft) => fill(Object.assign(draft, { write })));
      const layer = { 'configs/large.json': ' '.repeat(2 ** 22) };
      await expect(packagesOf([layer], {}, { cache })).rejects.toThrow('its disk is full');
    },
  );

  test('an uncompressed layer is read', async () => {
    await pushRaw('plain:v1', { bytes: await tarOf(catalogLayer('a')) });
    expect(await packagesIn(open('plain:v1'))).toEqual(['a']);
  });

  test.skipIf(!findOnPath('zstd'))('a zstd layer is read', async () => {
    const compressed = execFileSync('zstd', { input: await tarOf(catalogLayer('a')) });
    expect(await packagesOf([compressed], { oci: true })).toEqual(['a']);
  });

  test('a bundle has tighter ones', async () => {
    const release = bundle('db', '1.0.0');
    const many = Object.fromEntries(
      Array.from({ length: 2001 }, (_, index) => [`manifests/${index}`, { type: 'directory' }]),
    );
    await registry.push('many:v1', [{ ...bundleFiles(release), ...many }]);
    await pushRaw('large:v1', { bytes: await claiming('manifests/a.yaml', 33 * 2 ** 20) });
    for (const [name, message] of [
      ['many', 'more than 2000 files'],
      ['large', 'limit of 32 MiB'],
    ]) {
      const blobs = blobsOf([release], () => `${registry.host}/${name}:v1`);
      const snapshot = await (await sourceOf([{ 'configs/db.json': jsonLines(blobs) }])).load(signal);
      await expect(snapshot.content(snapshot.catalog.bundle('db', 'db.v1.0.0')!)).rejects.toThrow(message);
    }
  });
});
