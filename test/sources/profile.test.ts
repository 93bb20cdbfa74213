import { expect, test } from 'vitest';
import { loadDirectory } from '../../src/sources/directory.ts';
import { blobs, bundleFolder, crd, csv, folderWith, json, load, write, yaml } from './fixtures.ts';

const profileIn = (snapshot) => snapshot.profile(snapshot.catalog.bundle('db', 'db.v1.0.0'));
const icon = { mediatype: 'image/png', base64data: 'aWNvbg==' };

function inImage(...properties) {
  const [pkg, channel, bundle] = blobs('db');
  return [
    pkg,
    channel,
    { ...bundle, image: 'example.com/db:1', properties: [bundle.properties[0], ...properties] },
  ];
}

test("a bundle folder's profile is its CSV, read without its other files", async () => {
  const folder = folderWith({
    ...bundleFolder('db', '1.0.0', { displayName: 'DB' }),
    'db/1.0.0/manifests/crd.yaml': yaml(crd('Thing', 'v1')),
  });
  const snapshot = await loadDirectory(folder);
  write(folder, { 'db/1.0.0/manifests/crd.yaml': 'broken: [' });
  expect(await profileIn(snapshot)).toEqual({
    csv: csv('db', '1.0.0', { displayName: 'DB' }),
    isWhole: true,
  });

  write(folder, { 'db/1.0.0/manifests/csv.yaml': yaml(csv('db', '2.0.0')) });
  await expect(profileIn(snapshot)).rejects.toThrow('has changed in db/1.0.0');
});

test("an inline CSV comes with the package's description and icon, even after they move in their file", async () => {
  const [pkg, ...rest] = blobs('db');
  const described = yaml({ ...pkg, description: 'Stores things', icon });
  const folder = folderWith({ 'package.yaml': described, 'rest.json': json(...rest) });
  const snapshot = await loadDirectory(folder);
  const expected = { csv: csv('db', '1.0.0'), isWhole: true, description: 'Stores things', icon };
  expect(await profileIn(snapshot)).toEqual(expected);

  write(folder, { 'rest.json': json(...rest.toReversed()) });
  expect(await profileIn(snapshot)).toEqual(expected);
});

test("olm.csv.metadata is given in a CSV's shape", async () => {
  const owned = [{ name: 'things.example.com', kind: 'Thing', version: 'v1' }];
  const value = { annotations: { certified: false }, displayName: 'DB', crdDescriptions: { owned } };
  const snapshot = await load({ 'db.json': json(...inImage({ type: 'olm.csv.metadata', value })) });
  expect(await profileIn(snapshot)).toEqual({
    csv: csv(
      'db',
      '1.0.0',
      { displayName: 'DB', customresourcedefinitions: { owned } },
      { certified: 'false' },
    ),
    isWhole: false,
  });
});

test('a bundle that is only in its image has an empty profile', async () => {
  expect(await profileIn(await load({ 'db.json': json(...inImage()) }))).toEqual({ isWhole: false });
});
