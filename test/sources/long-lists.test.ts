// Lists that are within the limits, and yet too long to spread into a call or to copy for each item.
import { expect, test } from 'vitest';
import { splitDocuments } from '../../src/catalog/documents/split.ts';
import { CatalogFileReader } from '../../src/catalog/file-based/file-reader.ts';
import { readLists } from '../../src/sources/config-map/lists.ts';
import { csv } from './fixtures.ts';

const bytesOf = (value) => Buffer.from(JSON.stringify(value));

test('a fault that names no package is laid on each of 200,000 in its file', () => {
  const lists = ['a', 'b', 'c', 'd'].map((prefix) =>
    Array.from({ length: 50_000 }, (_, n) => ({
      schema: 'olm.package',
      name: `${prefix}${n}`,
      defaultChannel: 'stable',
    })),
  );
  const reader = new CatalogFileReader('all.json');
  const file = Buffer.concat([...lists, { schema: 'olm.channel' }].map(bytesOf));
  for (const raw of splitDocuments('all.json', file)) reader.add(raw);

  const { problems } = reader.finish();
  expect(problems.length).toBe(200_000);
  expect(problems.at(-1)).toMatchObject({
    severity: 'error',
    package: 'd49999',
    message: expect.stringContaining('"package" is missing'),
  });
});

test("a ConfigMap's list of 80,000 namesakes takes no longer than one of different names", () => {
  function read(nameOf) {
    const crds = Array.from({ length: 80_000 }, (_, n) => ({ metadata: { name: nameOf(n) } }));
    const files = new Map([
      ['customResourceDefinitions', bytesOf(crds)],
      ['clusterServiceVersions', bytesOf([csv('db', '1.0.0')])],
      ['packages', bytesOf([{ packageName: 'db', channels: [{ name: 'stable', currentCSV: 'db.v1.0.0' }] }])],
    ]);
    const before = process.cpuUsage();
    const { blobs, problems } = readLists(files);
    const { user, system } = process.cpuUsage(before);
    expect([blobs.length, problems]).toEqual([3, []]);
    return user + system;
  }
  const different = read((n) => `crd${n}`);
  expect(read(() => 'crd')).toBeLessThan(10 * different);
});
