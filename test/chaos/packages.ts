// The operators that a story is about. Every package has the same seven releases, each of which adds a field to its CRD.
import { bundle, deployment, groupOf, rule, widgetCrd } from '../support/bundles.ts';
import { blobsOf, bundleFiles, jsonLines } from '../support/catalog-images.ts';
import { webhooksFor } from '../support/webhook-server.ts';

export const FIRST_WITH_V2 = 3;
/** Its pods never start. */
export const BROKEN = 4;
export const FIRST_WITHOUT_V1 = 5;
/** It asks for more than the policy allows or, in a lossy package, drops a field that is in use. */
export const TRAP = 7;

export const PACKAGES = {
  plain: { catalog: 'folder', isExtensible: true },
  hooked: { catalog: 'folder', webhook: webhooksFor('hooked').validating, isLossy: true },
  needy: { catalog: 'folder', requires: ['base'] },
  pulled: { catalog: 'image', webhook: webhooksFor('pulled').validating, isLossy: true, isExtensible: true },
};

/**
 * An extensible package has one more CRD, in a group of this name, to which the second writer adds a field. That CRD
 * keeps one version, since a new version would lack the field and so block the upgrade.
 */
export const extensibleOf = (pkg) => `extensible.${pkg}`;
export const EXTENSIBLE = Object.keys(PACKAGES)
  .filter((pkg) => PACKAGES[pkg].isExtensible)
  .map(extensibleOf);

/** What the policies allow. A release names each resource outright, so that checking it takes no logic of Steward's. */
export const ALLOWED = {
  namespaced: [
    rule('configmaps', 'get'),
    rule('pods', 'list'),
    ...Object.keys(PACKAGES).map((pkg) => ({
      apiGroups: [groupOf(pkg)],
      resources: ['widgets'],
      verbs: ['*'],
    })),
  ],
  cluster: [rule('nodes', 'get')],
};

export const versionOf = (number) => `${number}.0.0`;

/** The Secret that every release ships, for the operator to store keys in. */
export const keysOf = (pkg) => `${pkg}-keys`;

/** The ConfigMap that every release ships, for the second writer to edit. */
export const configOf = (pkg) => `${pkg}-config`;

/** The release that a CRD came from. */
export function releaseOf(crd) {
  const { properties } = crd.spec.versions.at(-1).schema.openAPIV3Schema.properties.spec;
  return Object.keys(properties).filter((field) => field.startsWith('since')).length;
}

function release(pkg, number) {
  const { webhook, requires, isLossy, isExtensible } = PACKAGES[pkg];
  const fields = Object.fromEntries([
    ...Array.from({ length: number }, (_, at) => [`since${at + 1}`, { type: 'integer' }]),
    ...(number === TRAP && isLossy ? [] : [['size', { type: 'integer' }]]),
  ]);
  const versions = {
    ...(number < FIRST_WITHOUT_V1 && { v1: fields }),
    ...(number >= FIRST_WITH_V2 && { v2: fields }),
  };
  const settings = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: `${pkg}-${number % 2}` },
    data: { number: `${number}` },
  };
  const keys = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: keysOf(pkg) },
    data: { shipped: btoa(`${number}`) },
  };
  const config = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: configOf(pkg) },
    data: { number: `${number}`, logLevel: 'info' },
  };
  const account = {
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name: pkg },
    imagePullSecrets: [{ name: `shipped-${Math.floor(number / 2)}` }],
  };
  const extensible = widgetCrd(extensibleOf(pkg), { v1: fields });
  // A selector is immutable, so every second release has its Deployment replaced.
  const labels = { app: pkg, series: `${Math.floor(number / 2)}` };
  return bundle(pkg, versionOf(number), {
    replaces: number > 1 ? versionOf(number - 1) : undefined,
    crds: [widgetCrd(pkg, versions), ...(isExtensible ? [extensible] : [])],
    objects: [settings, keys, config, account],
    deployments: [deployment(pkg, { image: `${pkg}:${versionOf(number)}`, labels })],
    rules: [ALLOWED.namespaced[number % 2]],
    clusterRules: number === TRAP && !isLossy ? [rule('secrets', 'list')] : ALLOWED.cluster,
    requires,
    webhookdefinitions: webhook && [webhook],
  });
}

const releasesOf = (pkg) => Array.from({ length: TRAP }, (_, at) => release(pkg, at + 1));

export function folderCatalog() {
  const packages = Object.keys(PACKAGES).filter((pkg) => PACKAGES[pkg].catalog === 'folder');
  return [bundle('base', '1.0.0'), ...packages.flatMap(releasesOf)];
}

/** Gives the catalog's image, as it is pulled through the gate. */
export async function pushImageCatalog(registry, gate) {
  const releases = releasesOf('pulled');
  for (const one of releases) await registry.push(`pulled:${one.version}`, [bundleFiles(one)]);
  const blobs = blobsOf(releases, ({ version }) => `${gate.host}/pulled:${version}`);
  await registry.push(`catalog:${gate.port}`, [{ 'configs/catalog.json': jsonLines(blobs) }]);
  return `${gate.host}/catalog:${gate.port}`;
}
