import { existsSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CRDS } from '../support/cluster.ts';
import { borrowControlPlane } from '../support/control-plane.ts';

const LEFT_BY_OLM = new URL('../../../shared/answers/installed-by-olm.json', import.meta.url);
const manifests = parseAllDocuments(readFileSync(new URL('every-field.yaml', import.meta.url), 'utf8')).map(
  (document) => document.toJS(),
);

let plane;
beforeAll(async () => {
  plane = await borrowControlPlane();
  await plane.kubectl(['apply', '--server-side', '-f', CRDS]);
  await plane.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
});
afterAll(() => plane?.stop());

/** What the API server keeps of an object. It refuses one with a field that the CRD lacks. */
async function stored(object, ...command) {
  const { stdout, stderr } = await plane.kubectl([...command, '--validate=strict', '-o=json', '-f=-'], {
    input: JSON.stringify(object),
  });
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

test.each(manifests)('$kind $apiVersion keeps every field', async (manifest) => {
  expect(await stored(manifest, 'apply')).toMatchObject(manifest);
});

test("OLM's short names, category and columns work", async () => {
  const { stdout } = await plane.kubectl(['get', 'catsrc,sub,csv,og,condition', '-o=name']);
  expect((await plane.kubectl(['get', 'olm', '-o=name'])).stdout.split('\n')).toEqual(
    expect.arrayContaining(stdout.split('\n')),
  );
  expect((await plane.kubectl(['get', 'subs'])).stdout).toMatch(
    /^NAME +PACKAGE +SOURCE +CHANNEL\nfull +full +full +stable\n$/,
  );
});

test.skipIf(!existsSync(LEFT_BY_OLM))('what OLM itself wrote is kept whole, status included', async () => {
  const items = JSON.parse(readFileSync(LEFT_BY_OLM, 'utf8'))
    .items.filter(({ apiVersion }) => apiVersion.startsWith('operators.coreos.com/'))
    .map((item, index) => ({ ...item, metadata: { name: `olm-${index}` } }));
  const list = (objects) => ({ apiVersion: 'v1', kind: 'List', items: objects });
  await stored(list(items), 'apply', '--server-side');
  const kept = await stored(list(items), 'apply', '--server-side', '--subresource=status');

  const withoutNulls = (object) => JSON.parse(JSON.stringify(object, (_, value) => value ?? undefined));
  expect(items.length).toBeGreaterThan(10);
  expect(kept.items).toMatchObject(withoutNulls(items));
});
