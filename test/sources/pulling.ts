import { createPublicKey } from 'node:crypto';
import { FULL_ACCESS } from '../../src/sources/access.ts';
import { bundleImages } from '../../src/sources/bundle-images.ts';
import { ContentCache } from '../../src/sources/cache.ts';
import { ImageSource } from '../../src/sources/image.ts';
import { Registries } from '../../src/sources/oci/registries.ts';
import { bundle } from '../support/bundles.ts';
import { blobsOf, jsonLines } from '../support/catalog-images.ts';
import { certificate } from '../support/registry.ts';

export const { signal } = new AbortController();
export const catalogText = (pkg) => jsonLines(blobsOf([bundle(pkg, '1.0.0')]));
export const catalogLayer = (...packages) =>
  Object.fromEntries(packages.map((pkg) => [`configs/${pkg}/catalog.json`, catalogText(pkg)]));
export const packagesIn = async (source) => [...(await source.load(signal)).catalog.packages.keys()];

/** A source as the manager would make it, with a new cache unless `folder` names one. */
export function imageSource(registry, image, options: any = {}) {
  const {
    registryCredentials = [],
    folder = registry.scratch(),
    owner = 'one',
    catalogDir,
    pems,
    ...network
  } = options;
  const images = new Registries({
    access: FULL_ACCESS,
    caCertificates: [certificate.authority],
    credentials: async () => ({ registryCredentials, advice: 'Log in.' }),
    env: {},
    ...network,
  });
  const keys = pems?.map((pem) => createPublicKey(pem));
  const means = { images, cache: options.cache ?? new ContentCache(folder, 2 ** 30), owner, keys };
  return new ImageSource({ ...means, image, catalogDir, bundleImages: () => bundleImages(means) });
}
