import { beforeEach, describe, expect, test, vi } from 'vitest';
import { Share } from '../../src/controllers/catalog-source/shares.ts';
import { ContentCache } from '../../src/sources/cache.ts';
import { SourceError } from '../../src/sources/source.ts';
import { BundlePulls } from '../../src/state/catalogs/bundle-pulls.ts';
import { tools, useRegistry } from '../support/registry.ts';
import { catalogLayer, imageSource, packagesIn, signal } from './pulling.ts';

const KiB = 1024;
const registry = useRegistry();
let share: Share;
beforeEach(() => {
  // A team's share is a quarter.
  share = new Share(new ContentCache(registry.scratch(), 4000 * KiB), 4000 * KiB);
  vi.useFakeTimers({ toFake: ['Date'] });
  return () => void vi.useRealTimers();
});

const push = (name, size) =>
  registry.push(`${name}:v1`, [{ ...catalogLayer(name), 'configs/padding.json': ' '.repeat(size) }]);
const open = (name) => imageSource(registry, `${registry.host}/${name}:v1`, { cache: share, owner: name });
const fill = (subject, size) =>
  share.put(subject, (draft) => draft.write('file', Buffer.alloc(size), size).then(() => 'v1'));

/** Tries twice a minute, as the manager does, and counts the tries that fetched anything. */
async function fetchesIn(minutes, attempt) {
  const puts = vi.spyOn(share, 'put');
  puts.mockClear();
  for (let tries = 0; tries < 2 * minutes; tries++) {
    vi.setSystemTime(Date.now() + 30_000);
    await expect(attempt()).rejects.toThrow("does not fit in the team's share of the cache, 1000 KiB");
  }
  return puts.mock.calls.length;
}

describe.skipIf(!tools)("what does not fit in a team's share of the cache", () => {
  test('is fetched ever more seldom, and at once when its image changes', async () => {
    await push('huge', 1200 * KiB);
    const source = open('huge');
    await fetchesIn(30, () => source.load(signal));
    expect(await fetchesIn(30, () => source.load(signal))).toBeOneOf([3, 4]);

    await push('huge', 100 * KiB);
    expect(await packagesIn(source)).toEqual(['huge']);
  });

  test('is fetched at once when enough room is made, and not for less', async () => {
    await push('late', 600 * KiB);
    const [large, small] = [await fill('large', 600 * KiB), await fill('small', 10 * KiB)];
    const source = open('late');
    await fetchesIn(30, () => source.load(signal));

    const puts = vi.spyOn(share, 'put');
    puts.mockClear();
    small.release();
    await expect(source.load(signal)).rejects.toThrow('share of the cache');
    expect(puts).not.toHaveBeenCalled();
    large.release();
    expect(await packagesIn(source)).toEqual(['late']);
  });

  test('is treated alike if it is a bundle', async () => {
    const [pulls, catalog, bundle, content] = [
      new BundlePulls(),
      {},
      { name: 'db.v1' },
      { digest: 'd' },
    ] as any[];
    const other = await fill('other', 600 * KiB);
    const pull = () =>
      pulls.result(catalog, bundle, () =>
        fill('bundle', 600 * KiB).then(
          () => content,
          (cause) => Promise.reject(new SourceError(cause.message, { cause })),
        ),
      );
    await fetchesIn(30, pull);
    expect(await fetchesIn(30, pull)).toBeOneOf([3, 4]);
    other.release();
    expect(await pull()).toBe(content);
  });
});
