import { expect, test } from 'vitest';
import * as library from '../src/library.ts';
import { packagePath } from '../src/package.ts';

const { compare, explain, readBundle, readCatalog, render, resolve } = library;
const keystore = (version) => readBundle(packagePath(`catalog/keystore/${version}`));

test('the surface is what the manual lists', () => {
  expect(Object.keys(library).sort().join(' ')).toBe(
    'Catalog compare explain explainBlocked readBundle readCatalog render resolve',
  );
});

test('a failure to resolve is data that can be explained', async () => {
  const { catalog } = await readCatalog(packagePath('catalog'));
  const { failed } = await resolve({
    namespace: 'shop',
    catalogs: [{ name: 'samples', namespace: 'olm', priority: 0, content: catalog }],
    subscriptions: [{ name: 'typo', package: 'keystor' }],
    installed: [],
  });
  expect(explain(failed[0].failure)).toContain('keystore');
});

test("renderings take a Subscription's settings, and can be compared", async () => {
  const place = { namespace: 'shop', targetNamespaces: ['shop'] };
  const before = render(await keystore('1.0.0'), place);
  const after = render(await keystore('1.1.0'), { ...place, config: { nodeSelector: { pool: 'a' } } });
  expect(after.objects.find(({ kind }) => kind === 'Deployment')).toMatchObject({
    spec: { template: { spec: { nodeSelector: { pool: 'a' } } } },
  });
  expect(compare(before, after)).toMatchObject({
    imagesAdded: [expect.stringContaining('1.1.0')],
    crdChanges: [{ description: 'v1: spec.backup is added' }],
  });
});

test.each([
  [{ namespace: 'shop', config: { env: 'A=1' } }, /^options\.config\.env is invalid/],
  [{ namespace: 'shop', targetNamespaces: ['a', ''] }, /OperatorGroup shop\/operators is invalid/],
])('rendering refuses %j', async (options, message) => {
  const loaded = await keystore('1.0.0');
  expect(() => render(loaded, options)).toThrow(message);
});
