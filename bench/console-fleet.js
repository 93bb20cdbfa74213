// What the console's benchmark looks at: a catalog of 333 packages, and 90 installs of them in 18 teams.
import { join } from 'node:path';
import { catalogSources } from '../src/api/catalog-source.ts';
import { operatorGroups } from '../src/api/operator-group.ts';
import { subscriptions } from '../src/api/subscription.ts';
import { namespaces } from '../src/meta/builtin.ts';
import { groupOf, rule, writeBundle } from '../test/support/bundles.ts';
import { release } from './lifecycle/operators.js';
import { until } from './lifecycle/stage.js';

const words = (text) => text.split(' ');
const PRODUCTS = words(
  'postgres cassandra kafka redis prometheus grafana vault minio rabbitmq mongodb etcd nginx jaeger keycloak spark ' +
    'flink mariadb elastic argo tekton istio loki tempo nats pulsar trino airflow harbor velero falco consul envoy ' +
    'clickhouse memcached zookeeper opensearch couchbase',
);
const JOBS = words(
  'operator backup cluster-operator gateway monitoring exporter controller autoscaler migrations',
);
const TEAMS = words(
  'payments search checkout identity billing logistics analytics mobile-backend growth fraud-detection storefront ' +
    'support media pricing inventory notifications data-platform recommendations',
);
const CATEGORIES = ['Database', 'Monitoring', 'Security', 'Storage', 'Networking', 'Streaming & Messaging'];
const LEVELS = ['Basic Install', 'Seamless Upgrades', 'Full Lifecycle', 'Deep Insights', 'Auto Pilot'];
const VERSIONS = words('1.0.0 1.1.0 1.2.0 1.3.0 2.0.0');
const EACH_TEAM = 5;
/** Teams beyond this many run the same packages as an earlier one. */
const DIFFERENT_TEAMS = 10;

/** The heads of the channels `stable` and `fast`. */
export const [INSTALLED, NEXT] = VERSIONS.slice(-2);
export const packages = JOBS.flatMap((job) => PRODUCTS.map((product) => `${product}-${job}`));
export const installs = TEAMS.flatMap((namespace, team) => {
  const first = (team % DIFFERENT_TEAMS) * EACH_TEAM;
  return packages.slice(first, first + EACH_TEAM).map((name) => ({ namespace, name }));
});

/** Of each five packages, the second and third need the first, and the fourth needs both of those. */
const needsOf = (at) => ([[], [1], [2], [1, 2]][at % EACH_TEAM] ?? []).map((back) => packages[at - back]);
const titleOf = (name) => name.replaceAll('-', ' ').replace(/\b\w/g, (letter) => letter.toUpperCase());

function releaseOf(name, at, step) {
  const made = release(name, VERSIONS[step]);
  const { csv, crds } = made;
  for (const kind of ['Backup', 'Restore']) {
    const [crd, plural] = [structuredClone(crds[0]), `${kind.toLowerCase()}s`];
    crd.metadata.name = `${plural}.${groupOf(name)}`;
    crd.spec.names = { kind, plural };
    crds.push(crd);
    csv.spec.customresourcedefinitions.owned.push({ name: crd.metadata.name, kind, version: 'v1' });
  }
  csv.spec.customresourcedefinitions.required = needsOf(at).map((other) => ({
    name: `widgets.${groupOf(other)}`,
    kind: 'Widget',
    version: 'v1',
  }));
  csv.metadata.annotations = {
    description: `Runs ${titleOf(name)} on Kubernetes, with upgrades, backups and metrics.`,
    categories: CATEGORIES[at % CATEGORIES.length],
    capabilities: LEVELS[at % LEVELS.length],
  };
  const icon = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="hsl(${at * 47} 55% 55%)"/></svg>`;
  Object.assign(csv.spec, {
    displayName: titleOf(name),
    provider: { name: `Provider ${at % 100}` },
    icon: [{ mediatype: 'image/svg+xml', base64data: btoa(icon.padEnd(10_000)) }],
    replaces: step > 0 ? `${name}.v${VERSIONS[step - 1]}` : undefined,
  });
  if (VERSIONS[step] !== NEXT) return { ...made, channels: 'stable,fast' };
  const rules = [
    rule('nodes', 'list'),
    rule('events', 'create'),
    ...(at % 2 ? [rule('secrets', 'list')] : []),
  ];
  csv.spec.install.spec.clusterPermissions = [{ serviceAccountName: name, rules }];
  return { ...made, channels: 'fast' };
}

export async function offerCatalog({ folder, client, create }) {
  for (const [at, name] of packages.entries())
    for (const step of VERSIONS.keys()) writeBundle(join(folder, 'bench'), releaseOf(name, at, step));
  const source = { name: 'bench', namespace: 'olm' };
  await create(catalogSources, source, { spec: { sourceType: 'directory', path: 'bench' } });
  const status = await until(async () => {
    const { status: now } = await client.get(catalogSources, source);
    return (now?.packages ?? now?.message) && now;
  }, 100);
  if (status.packages !== packages.length) throw new Error(`The catalog is not whole: ${status.message}`);
}

export async function installFleet({ create }) {
  for (const namespace of TEAMS) {
    await create(namespaces, { name: namespace });
    await create(operatorGroups, { name: 'team', namespace }, { spec: { targetNamespaces: [namespace] } });
  }
  const origin = { channel: 'stable', source: 'bench', sourceNamespace: 'olm' };
  for (const install of installs)
    await create(subscriptions, install, { spec: { name: install.name, ...origin } });
}

export const change = ({ client }, install, spec) => client.patch(subscriptions, install, { spec });
