// Small catalogs, written to a folder that lasts for one test.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { loadDirectory } from '../../src/sources/directory.ts';
import { onTestFinished } from '../support/running-test.ts';

export const yaml = (...documents) => documents.map((document) => stringify(document)).join('---\n');
export const json = (...documents) => documents.map((document) => JSON.stringify(document)).join('\n');

export function write(folder, files) {
  for (const [path, content] of Object.entries<any>(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export function folderWith(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'steward-catalog-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return write(folder, files);
}

export const load = (files) => loadDirectory(folderWith(files));
export const namesIn = ({ catalog }) => [...catalog.packages.keys()];

export function csv(pkg, version, spec = {}, annotations = {}) {
  return {
    apiVersion: 'operators.coreos.com/v1alpha1',
    kind: 'ClusterServiceVersion',
    metadata: { name: `${pkg}.v${version}`, annotations },
    spec: { version, ...spec },
  };
}

export function crd(kind, ...versions) {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${kind.toLowerCase()}s.example.com` },
    spec: {
      group: 'example.com',
      versions: versions.map((name) => ({ schema: { openAPIV3Schema: { type: 'object' } }, name })),
      names: { kind },
    },
  };
}

export function bundleFolder(
  pkg,
  version,
  { channels = 'stable', defaultChannel, annotations, ...spec }: any = {},
) {
  const prefix = 'operators.operatorframework.io.bundle';
  return {
    [`${pkg}/${version}/manifests/csv.yaml`]: yaml(csv(pkg, version, spec, annotations)),
    [`${pkg}/${version}/metadata/annotations.yaml`]: yaml({
      annotations: {
        [`${prefix}.package.v1`]: pkg,
        [`${prefix}.channels.v1`]: channels,
        [`${prefix}.channel.default.v1`]: defaultChannel,
      },
    }),
  };
}

export const inline = (manifest) => ({
  type: 'olm.bundle.object',
  value: { data: Buffer.from(typeof manifest === 'string' ? manifest : json(manifest)).toString('base64') },
});

/** The package, its one channel and a bundle for each version, each replacing the one before. */
export function blobs(pkg, versions = ['1.0.0']): any[] {
  const names = versions.map((version) => `${pkg}.v${version}`);
  return [
    { schema: 'olm.package', name: pkg, defaultChannel: 'stable' },
    {
      schema: 'olm.channel',
      package: pkg,
      name: 'stable',
      entries: names.map((name, index) => ({ name, replaces: names[index - 1] })),
    },
    ...versions.map((version, index) => ({
      schema: 'olm.bundle',
      package: pkg,
      name: names[index],
      properties: [{ type: 'olm.package', value: { packageName: pkg, version } }, inline(csv(pkg, version))],
    })),
  ];
}

/** A sound package to put beside a broken one. */
export const bystander = { 'other/catalog.json': json(...blobs('other')) };
