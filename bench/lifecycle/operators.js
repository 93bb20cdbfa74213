// The operators that the benchmark installs: one Deployment and one CRD each, of about the size of real ones.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundle, groupOf, rule, widgetCrd } from '../../test/support/bundles.ts';

const SETTINGS = Object.fromEntries(
  Array.from({ length: 40 }, (_, at) => [
    `setting${at}`,
    { type: 'string', description: 'What it tunes. '.repeat(9) },
  ]),
);

export function release(pkg, version) {
  return bundle(pkg, version, {
    crds: [widgetCrd(pkg, { v1: SETTINGS })],
    description: 'All about this operator. '.repeat(300),
    rules: [
      { apiGroups: [groupOf(pkg)], resources: ['widgets'], verbs: ['*'] },
      rule('configmaps', 'get', 'create'),
    ],
  });
}

/** Channel `stable` ends at 1.0.0, and `fast` goes on to 1.1.0. */
export function writePackage(catalog, pkg, requiredPackage) {
  const [first, second] = [`${pkg}.v1.0.0`, `${pkg}.v1.1.0`];
  const blobs = [
    { schema: 'olm.package', name: pkg, defaultChannel: 'stable' },
    { schema: 'olm.channel', package: pkg, name: 'stable', entries: [{ name: first }] },
    {
      schema: 'olm.channel',
      package: pkg,
      name: 'fast',
      entries: [{ name: first }, { name: second, replaces: first }],
    },
    ...['1.0.0', '1.1.0'].map((version) => bundleBlob(release(pkg, version), requiredPackage)),
  ];
  mkdirSync(catalog, { recursive: true });
  writeFileSync(join(catalog, `${pkg}.json`), blobs.map((blob) => JSON.stringify(blob)).join('\n'));
}

function bundleBlob({ pkg, version, csv, crds }, requiredPackage) {
  const values = [
    ['olm.package', { packageName: pkg, version }],
    ['olm.gvk', { group: groupOf(pkg), version: 'v1', kind: 'Widget' }],
    ...(requiredPackage
      ? [['olm.package.required', { packageName: requiredPackage, versionRange: '>=1.0.0' }]]
      : []),
    ...[csv, ...crds].map((manifest) => ['olm.bundle.object', { data: btoa(JSON.stringify(manifest)) }]),
  ];
  const properties = values.map(([type, value]) => ({ type, value }));
  return { schema: 'olm.bundle', package: pkg, name: csv.metadata.name, image: '', properties };
}
