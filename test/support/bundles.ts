// Small operators for tests. Each package has an API group of its own, so tests can share a cluster.
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { toJson } from '../../src/meta/json.ts';

const MODES = ['OwnNamespace', 'SingleNamespace', 'MultiNamespace', 'AllNamespaces'];

export const groupOf = (pkg) => `${pkg}.example.com`;
export const crdNameOf = (pkg) => `widgets.${groupOf(pkg)}`;
export const rule = (resource, ...verbs) => ({ apiGroups: [''], resources: [resource], verbs });

/** `versions` maps each name to the properties of its `spec`. The last one is the storage version. */
export function widgetCrd(pkg, versions: any = { v1: { size: { type: 'integer' } } }, spec = {}) {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: crdNameOf(pkg) },
    spec: {
      group: groupOf(pkg),
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: Object.entries(versions).map(([name, properties], index, all) => ({
        name,
        served: true,
        storage: index === all.length - 1,
        schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } },
      })),
      ...spec,
    },
  };
}

export function widget(pkg, name, spec = {}, version = 'v1') {
  return { apiVersion: `${groupOf(pkg)}/${version}`, kind: 'Widget', metadata: { name }, spec };
}

export function deployment(
  name,
  { image = `${name}:1`, account = name, labels = { app: name }, ...container }: any = {},
) {
  const pod = { serviceAccountName: account, containers: [{ name: 'manager', image, ...container }] };
  return {
    name,
    spec: { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  };
}

/** One release. `requires` lists packages whose Widget API it needs. Other options go into the CSV's spec. */
export function bundle(pkg, version, options: any = {}) {
  const {
    crds = [widgetCrd(pkg)],
    requires = [],
    dependencies = [],
    objects = [],
    modes = MODES,
    channels = 'stable',
    image = `${pkg}:${version}`,
    deployments = [deployment(pkg, { image })],
    rules = [rule('configmaps', 'get')],
    clusterRules,
    replaces,
    annotations,
    ...spec
  } = options;
  const grant = (granted) => (granted ? [{ serviceAccountName: pkg, rules: granted }] : undefined);
  const owned = crds.map(({ metadata, spec: { names, versions } }) => ({
    name: metadata.name,
    kind: names.kind,
    version: versions.at(-1).name,
  }));
  const csv = {
    apiVersion: 'operators.coreos.com/v1alpha1',
    kind: 'ClusterServiceVersion',
    metadata: { name: `${pkg}.v${version}`, annotations },
    spec: {
      displayName: pkg,
      version,
      replaces: replaces && `${pkg}.v${replaces}`,
      installModes: MODES.map((type) => ({ type, supported: modes.includes(type) })),
      customresourcedefinitions: {
        owned,
        required: requires.map((other) => ({ name: crdNameOf(other), kind: 'Widget', version: 'v1' })),
      },
      install: {
        strategy: 'deployment',
        spec: { deployments, permissions: grant(rules), clusterPermissions: grant(clusterRules) },
      },
      ...spec,
    },
  };
  return { pkg, version, channels, csv, crds, objects, dependencies };
}

/** The folder appears whole, so a manager that is watching never reads half of it. */
export function writeBundle(catalog, { pkg, version, channels, csv, crds, objects, dependencies }) {
  const prefix = 'operators.operatorframework.io.bundle';
  const annotations = {
    [`${prefix}.package.v1`]: pkg,
    [`${prefix}.channels.v1`]: channels,
    [`${prefix}.channel.default.v1`]: channels.split(',')[0],
  };
  const files = [
    ['metadata/annotations.yaml', { annotations }],
    ['metadata/dependencies.yaml', { dependencies }],
    ...[csv, ...crds, ...objects].map((manifest, index) => [`manifests/${index}.json`, manifest]),
  ];
  const draft = mkdtempSync(join(dirname(catalog), 'draft-'));
  for (const [path, content] of files) {
    mkdirSync(dirname(join(draft, path)), { recursive: true });
    writeFileSync(join(draft, path), toJson(content));
  }
  mkdirSync(join(catalog, pkg), { recursive: true });
  rmSync(join(catalog, pkg, version), { recursive: true, force: true });
  renameSync(draft, join(catalog, pkg, version));
}
