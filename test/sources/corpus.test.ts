import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { channelOrder } from '../../src/catalog/channel.ts';
import { packagePath } from '../../src/package.ts';
import { loadDirectory, readBundleFolder } from '../../src/sources/directory.ts';

const corpus = packagePath('../shared/corpus');
const bundlesOf = ({ catalog }) => [...catalog.packages.values()].flatMap(({ bundles }) => bundles);
const errorsOf = ({ catalog }) => catalog.problems.filter(({ severity }) => severity === 'error');

describe.skipIf(!existsSync(corpus))('real operators', () => {
  let operators, graph;
  beforeAll(async () => {
    operators = await loadDirectory(resolve(corpus, 'operators'));
    graph = await loadDirectory(resolve(corpus, 'graph'));
  });

  test('every package loads', async () => {
    const fileBased = await loadDirectory(resolve(corpus, 'file-based'));
    const summary = (snapshot) => [
      snapshot.catalog.packages.size,
      bundlesOf(snapshot).length,
      errorsOf(snapshot),
    ];
    expect([operators, graph, fileBased].map(summary)).toEqual([
      [132, 155, []],
      [333, 7023, []],
      [18, 386, []],
    ]);
  });

  test('bundle folders provide and require what the catalog derived from them says', () => {
    const relations = ({ properties }) =>
      new Set(properties.filter(({ type }) => /^olm\.(gvk|package)/.test(type)));
    const pairs = bundlesOf(operators).map((bundle) => [
      bundle,
      graph.catalog.bundle(bundle.package, bundle.name),
    ]);
    const known = pairs.filter(([, twin]) => twin);
    expect(known).toHaveLength(154);
    for (const [bundle, twin] of known) expect(relations(bundle), `${bundle.name}`).toEqual(relations(twin));
  });

  test('a bundle below a gap can still be chosen', () => {
    const [stable] = operators.catalog.packages.get('authorino-operator').channels;
    expect(channelOrder(stable).map(({ name }) => name)).toEqual([
      'authorino-operator.v0.16.0',
      'authorino-operator.v0.13.0',
    ]);
  });

  test('every irregular bundle can be read, and in full gives what was indexed', async () => {
    const rows = readFileSync(resolve(corpus, 'oddities.tsv'), 'utf8').trim().split('\n').slice(1);
    const oddities = await loadDirectory(resolve(corpus, 'oddities'));
    for (const path of new Set(rows.map((row) => row.split('\t')[1] ?? ''))) {
      const { bundle, content } = await readBundleFolder(resolve(corpus, path));
      const { catalog } = path.startsWith('operators/') ? operators : oddities;
      expect(catalog.bundle(bundle.package, bundle.name)).toEqual({ ...bundle, content: expect.anything() });
      expect(content.manifests.filter(({ kind }) => kind === 'ClusterServiceVersion')).toHaveLength(1);
    }
  });
});
