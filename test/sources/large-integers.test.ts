import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { toJson } from '../../src/meta/json.ts';
import { FULL_ACCESS } from '../../src/sources/access.ts';
import { ContentCache } from '../../src/sources/cache.ts';
import { readLists } from '../../src/sources/config-map/lists.ts';
import { GrpcSource } from '../../src/sources/grpc/source.ts';
import { bundle, widgetCrd } from '../support/bundles.ts';
import { messageOf, serveCatalog } from '../support/grpc-catalog.ts';
import { blobs, bundleFolder, folderWith, inline, json, load, yaml } from './fixtures.ts';

const { signal } = new AbortController();
const crd = widgetCrd('db', { v1: { size: { type: 'integer', maximum: 9223372036854775807n } } });
const release = bundle('db', '1.0.0', { crds: [crd] });

function withInline(text) {
  const all = blobs('db');
  all.at(-1).properties.push(inline(text));
  return json(...all);
}

async function fromGrpc() {
  const { address } = await serveCatalog([
    messageOf(release, { object: [release.csv, crd].map((one) => toJson(one)) }),
  ]);
  const cache = new ContentCache(join(folderWith(), 'cache'), 2 ** 30);
  const source = new GrpcSource({
    address,
    access: FULL_ACCESS,
    cache,
    owner: 'one',
    bundleImages: () => vi.fn(),
  });
  onTestFinished(() => source.close());
  return source.load(signal);
}

function fromConfigMap() {
  const packages = [{ packageName: 'db', channels: [{ name: 'stable', currentCSV: 'db.v1.0.0' }] }];
  const lists = { customResourceDefinitions: [crd], clusterServiceVersions: [release.csv], packages };
  const listed = readLists(
    new Map(Object.entries(lists).map(([key, list]) => [key, Buffer.from(yaml(list))])),
  );
  return load({ 'db.json': json(...listed.blobs.map(([, blob]) => blob)) });
}

const inFolder = (file, text) => () =>
  load({ ...bundleFolder('db', '1.0.0'), [`db/1.0.0/manifests/${file}`]: text });

test.each([
  ['a YAML bundle', inFolder('crd.yaml', yaml(crd))],
  ['a JSON bundle', inFolder('crd.json', toJson(crd))],
  ['a bundle that is parsed in a worker', inFolder('crd.json', toJson(crd) + ' '.repeat(2_000_000))],
  ['an inline object', () => load({ 'db.json': withInline(toJson(crd)) })],
  ['a gRPC catalog', fromGrpc],
  ['a ConfigMap catalog', fromConfigMap],
])('an integer beyond 2^53 arrives from %s', async (_, open) => {
  const snapshot = await open();
  const { manifests } = await snapshot.content(snapshot.catalog.packages.get('db')!.bundles[0]!, signal);
  expect(toJson(manifests)).toContain('"maximum":9223372036854775807');
});
