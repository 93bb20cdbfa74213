// The operators of bundles.ts as bundle images and file-based catalogs.
import { groupOf } from './bundles.ts';

export const jsonLines = (blobs) => blobs.map((blob) => `${JSON.stringify(blob)}\n`).join('');

export function bundleFiles({ pkg, channels, csv, crds, objects }) {
  const prefix = 'operators.operatorframework.io.bundle';
  const annotations = { [`${prefix}.package.v1`]: pkg, [`${prefix}.channels.v1`]: channels };
  return Object.fromEntries([
    ['metadata/annotations.yaml', JSON.stringify({ annotations })],
    ...[csv, ...crds, ...objects].map((manifest, index) => [
      `manifests/${index}.json`,
      JSON.stringify(manifest),
    ]),
  ]);
}

/** One package's releases, oldest first. `imageOf` names a release's image; without it, the manifests are inline. */
export function blobsOf(releases, imageOf?) {
  const [{ pkg }] = releases;
  const entries = releases.map(({ csv }) => ({ name: csv.metadata.name, replaces: csv.spec.replaces }));
  const inline = ({ csv, crds, objects }) =>
    [csv, ...crds, ...objects].map((manifest) => ({
      type: 'olm.bundle.object',
      value: { data: btoa(JSON.stringify(manifest)) },
    }));
  return [
    { schema: 'olm.package', name: pkg, defaultChannel: 'stable' },
    { schema: 'olm.channel', package: pkg, name: 'stable', entries },
    ...releases.map((release) => ({
      schema: 'olm.bundle',
      package: pkg,
      name: release.csv.metadata.name,
      image: imageOf?.(release),
      properties: [
        { type: 'olm.package', value: { packageName: pkg, version: release.version } },
        { type: 'olm.gvk', value: { group: groupOf(pkg), kind: 'Widget', version: 'v1' } },
        ...release.dependencies.map(({ value: { packageName, version } }) => ({
          type: 'olm.package.required',
          value: { packageName, versionRange: version },
        })),
        ...(imageOf ? [] : inline(release)),
      ],
    })),
  ];
}
