import { execFileSync } from 'node:child_process';
import fs, { mkdirSync, renameSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MAX_CATALOG_FILE_BYTES } from '../../src/catalog/limits.ts';
import { listingsOf } from '../../src/resolve/listing.ts';
import { directorySource } from '../../src/sources/directory.ts';
import { SourceError } from '../../src/sources/source.ts';
import { blobs, bundleFolder, bystander, folderWith, json, namesIn, write } from './fixtures.ts';

// The kernel's limit on watches is shared by the whole machine, so reaching it has to be simulated.
const watch = vi.spyOn(fs, 'watch');
syncBuiltinESMExports();

const { signal } = new AbortController();
const file = (pkg) => json(...blobs(pkg));
const loadFrom = (root, path = 'main') => directorySource({ root, path }).load(signal);

function swapLink(link, target) {
  symlinkSync(target, `${link}.tmp`);
  renameSync(`${link}.tmp`, link);
}

function writeHuge(path) {
  writeFileSync(path, '');
  truncateSync(path, MAX_CATALOG_FILE_BYTES + 1);
}

describe('loading', () => {
  test.each([
    ['comunity', /comunity does not exist\. Did you mean .*\/community\?$/],
    [
      'zzz/deeper',
      /does not exist\. Create it, or correct the path: .* contains broken, community, empty and link\.$/,
    ],
    ['empty', /empty contains no packages\. Put a file-based catalog in it/],
    ['broken', /broken has no usable package\. db\.json:1: This is not valid JSON/],
    ['../outside', /is outside the catalog root/],
    ['../absent', /is outside the catalog root/],
    ['../root-2', /is outside the catalog root/],
    ['link', /is outside the catalog root/],
    ['link/absent', /is outside the catalog root/],
  ])('the path %s is refused', async (path, message) => {
    const files = ['root/community', 'outside', 'root-2'].map((folder) => [`${folder}/db.json`, file('db')]);
    const root = join(folderWith({ ...Object.fromEntries(files), 'root/broken/db.json': '{"a' }), 'root');
    mkdirSync(join(root, 'empty'));
    symlinkSync('../outside', join(root, 'link'));
    const error = await loadFrom(root, path).catch((reason) => reason);
    expect(error).toBeInstanceOf(SourceError);
    expect(error.message).toMatch(message);
  });

  test('the path may be absolute, the root itself, or one file', async () => {
    const root = folderWith({ 'main/db.json': file('db') });
    for (const path of [join(root, 'main'), '', 'main/db.json']) {
      const snapshot = await loadFrom(root, path);
      expect((await snapshot.content(snapshot.catalog.bundle('db', 'db.v1.0.0')!)).manifests).toHaveLength(1);
    }
  });

  test.each<[string, (path: string, outside: string) => unknown]>([
    ['links to a place outside the catalog root', (path, outside) => symlinkSync(outside, path)],
    ['is a link to nothing', (path) => symlinkSync('absent', path)],
    ['is a loop of symbolic links', (path) => symlinkSync(path, path)],
    ['is a pipe, socket or device', (path) => execFileSync('mkfifo', [path])],
    ['is larger than the limit', writeHuge],
  ])('a file that %s is refused, by a load and by an older snapshot', async (message, make) => {
    const outside = join(folderWith({ 'db.json': file('db') }), 'db.json');
    const root = folderWith({ ...bystander, 'db/x.json': file('db') });
    const before = await loadFrom(root, '.');
    rmSync(join(root, 'db/x.json'));
    make(join(root, 'db/x.json'), outside);

    const after = await loadFrom(root, '.');
    expect(namesIn(after)).toEqual(['other']);
    expect(after.catalog.setAside('db')).toMatchObject({
      file: 'db/x.json',
      message: expect.stringContaining(message),
    });
    await expect(before.content(before.catalog.bundle('db', 'db.v1.0.0')!)).rejects.toThrow(message);
  });

  test('a package folder that links outside the root is set aside', async () => {
    const root = folderWith(bystander);
    symlinkSync(folderWith({ 'x.json': file('db') }), join(root, 'db'));
    const snapshot = await loadFrom(root, '.');
    expect(namesIn(snapshot)).toEqual(['other']);
    expect(snapshot.catalog.setAside('db')?.message).toContain('outside the catalog root');
  });

  test('links to what is already in the catalog, or above it, add nothing', async () => {
    const root = folderWith(bystander);
    write(join(root, 'main'), bundleFolder('db', '1.0.0'));
    symlinkSync('1.0.0', join(root, 'main/db/latest'));
    symlinkSync('../..', join(root, 'main/db/up'));
    const snapshot = await loadFrom(root);
    expect([namesIn(snapshot), snapshot.catalog.problems]).toEqual([['db'], []]);
  });

  test('a reload parses only what changed', async () => {
    const root = folderWith({ ...bystander, 'db.json': file('db') });
    const source = directorySource({ root, path: '.' });
    const first = (await source.load(signal)).catalog;
    write(root, { 'db.json': json(...blobs('db', ['2.0.0'])) });
    const second = (await source.load(signal)).catalog;
    expect(second.bundle('db', 'db.v2.0.0')?.version).toBe('2.0.0');
    expect(second.packages.get('other')?.bundles[0]).toBe(first.bundle('other', 'other.v1.0.0'));
  });
});

describe('watching', () => {
  /** Loads once, and again on every change. The result gives the latest packages, or the latest error. */
  async function follow(root, path = 'main', beforeWatch = () => {}) {
    const source = directorySource({ root, path });
    const controller = new AbortController();
    onTestFinished(() => controller.abort());
    const reload = () => source.load(controller.signal).then(namesIn, (error) => error.message);
    let latest = Promise.resolve(await reload());
    beforeWatch();
    source.watch(() => void (latest = latest.then(reload)), controller.signal);
    return () => latest;
  }

  test('edits, new folders and removals are noticed, even one made before the watch', async () => {
    const root = folderWith({ 'main/a/catalog.json': file('a') });
    const served = await follow(root, 'main', () => write(root, { 'main/a/catalog.json': file('b') }));
    await expect.poll(served).toEqual(['b']);
    write(root, { 'main/x/y/z.json': file('c') });
    await expect.poll(served).toEqual(['b', 'c']);
    write(root, { 'main/x/y/z.json': file('d') });
    await expect.poll(served).toEqual(['b', 'd']);
    rmSync(join(root, 'main/a'), { recursive: true });
    await expect.poll(served).toEqual(['d']);
  });

  test('a folder may appear late, be swapped by a rename, and go', async () => {
    const root = join(folderWith(), 'root');
    const served = await follow(root, 'team/main');
    mkdirSync(root);
    await expect.poll(served).toContain('team/main does not exist');
    write(root, { 'team/main/x.json': file('a'), 'next/main/x.json': file('b') });
    await expect.poll(served).toEqual(['a']);
    renameSync(join(root, 'team'), join(root, 'old'));
    renameSync(join(root, 'next'), join(root, 'team'));
    await expect.poll(served).toEqual(['b']);
    write(root, { 'team/main/x.json': file('c') });
    await expect.poll(served).toEqual(['c']);
    rmSync(join(root, 'team'), { recursive: true });
    await expect.poll(served).toContain('does not exist');
  });

  test.each([
    ['a ConfigMap volume', 'main/..data', '.', 'main'],
    ['git-sync', 'main', '.', 'main'],
    ['a root that is a link', 'main', 'main', '.'],
  ])('the swap of a link is noticed: %s', async (_, link, root, path) => {
    const base = folderWith({ '.1/x.json': file('a'), '.2/x.json': file('b'), '.3/x.json': file('c') });
    if (link !== 'main') {
      mkdirSync(join(base, 'main'));
      symlinkSync('..data/x.json', join(base, 'main/x.json'));
    }
    swapLink(join(base, link), join(base, '.1'));
    const served = await follow(join(base, root), path);
    expect(await served()).toEqual(['a']);
    swapLink(join(base, link), join(base, '.2'));
    await expect.poll(served).toEqual(['b']);
    swapLink(join(base, link), join(base, '.3'));
    await expect.poll(served).toEqual(['c']);
  });

  test.each(['team', 'team/x.json'])(
    'a log that grows beside %s causes no scan, and an edit does',
    async (path) => {
      const root = folderWith({ 'team/x.json': file('a'), 'server.log': '' });
      const watchesOfRoot = () => watch.mock.calls.filter(([folder]) => folder === root).length;
      const served = await follow(root, path);
      await expect.poll(watchesOfRoot).toBe(1);
      writeFileSync(join(root, 'server.log'), 'A line\n');
      await setTimeout(300);
      expect(watchesOfRoot()).toBe(1);
      writeFileSync(join(root, 'team/x.json'), file('b'));
      await expect.poll(served).toEqual(['b']);
    },
  );

  test('changes are still noticed when the kernel has no watches left', async () => {
    watch.mockImplementation(() => {
      throw Object.assign(new Error('System limit for number of file watchers reached'), { code: 'ENOSPC' });
    });
    onTestFinished(() => void watch.mockReset());
    const root = folderWith({ 'main/x.json': file('a') });
    const served = await follow(root);
    for (const pkg of ['b', 'c']) {
      write(root, { 'main/x.json': file(pkg) });
      await expect.poll(served).toEqual([pkg]);
    }
  });

  test('aborting closes every watch', async () => {
    const watches = () => process.getActiveResourcesInfo().filter((name) => name === 'FSEventWrap').length;
    await expect.poll(watches).toBe(0);
    const controller = new AbortController();
    directorySource({ root: folderWith(bystander), path: '.' }).watch(() => {}, controller.signal);
    await expect.poll(watches).toBe(2);
    controller.abort();
    await expect.poll(watches).toBe(0);
  });
});

test('a channel whose file is the same offers the bundles of the files that are not', async () => {
  const [pkg, channel, release] = blobs('db');
  const folder = folderWith({ 'graph.json': json(pkg, channel), 'bundle.json': json(release) });
  const source = directorySource({ root: folder, path: '.' });
  async function offered() {
    const { catalog } = await source.load(new AbortController().signal);
    const db = catalog.packages.get('db')!;
    return listingsOf(catalog, db, db.channels[0]).ordered[0].bundle.content;
  }
  expect(await offered()).toMatchObject({ type: 'inline' });
  write(folder, {
    'bundle.json': json({ ...release, image: 'example.com/db:1', properties: [release.properties[0]] }),
  });
  expect(await offered()).toMatchObject({ type: 'image' });
});
