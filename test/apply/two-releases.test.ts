import { expect, test } from 'vitest';
import { WRITTEN_BY_ANNOTATION } from '../../src/api/labels.ts';
import { forEarlierRelease } from '../../src/apply/crd/two-releases.ts';
import { integer, object, string, version, widgetCrd } from '../check/crd-fixtures.ts';

const crdWith = (count, type): any =>
  widgetCrd([
    version('v1', object(Object.fromEntries(Array.from({ length: count }, (_, at) => [`f${at}`, type])))),
  ]);

test.each([
  [1, /objects in: [^,]*f0[^,]*\. Use a release/],
  [8, /f4[^,]* and 3 more\. Use a release/],
])(
  'an earlier release with %i fields of another type is refused, with their count',
  async (count, message) => {
    const live = crdWith(count, integer);
    live.metadata.annotations = { [WRITTEN_BY_ANNOTATION]: 'shop/2.0.0/hash' };
    const owner = { name: 'shop.v1.0.0', package: 'shop' };
    const releases: any = { live, shipped: crdWith(count, string), owner, coOwners: ['other/shop.v2.0.0'] };
    await expect(forEarlierRelease(releases, false, {} as any)).rejects.toMatchObject({
      reason: 'OwnerConflict',
      message: expect.stringMatching(message),
    });
  },
);
