// Installs and removes the newest bundle of each real package, one at a time, on a cluster with no other CRDs.
import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { compareVersions } from '../../src/catalog/version.ts';
import { describe as nameOf } from '../../src/meta/resource.ts';
import { packagePath } from '../../src/package.ts';
import { loadDirectory } from '../../src/sources/directory.ts';
import { useCluster } from '../support/cluster.ts';
import { catalogSource, namespace } from '../support/team.ts';
import { startCounting } from './counts.ts';
import { duePermissions, grantedPermissions } from './permissions.ts';
import { REJECTIONS } from './rejections.ts';

const folder = resolve(process.env.STEWARD_CORPUS ?? packagePath('../shared/corpus/operators'));
if (!existsSync(folder))
  throw new Error(`There is no corpus at ${folder}. Set STEWARD_CORPUS to a folder of bundles.`);
const snapshot = await loadDirectory(folder);
const packages = [...snapshot.catalog.packages.values()];

const [HOME, TARGET, SECOND_TARGET, OUTSIDE] = ['home', 'target', 'second-target', 'outside'];
const TARGETS = {
  SingleNamespace: [TARGET],
  OwnNamespace: [HOME],
  AllNamespaces: undefined,
  MultiNamespace: [TARGET, SECOND_TARGET],
};
const PLACES = [HOME, TARGET, OUTSIDE, 'kube-system'];
const PATIENCE = { timeout: 90_000, interval: 200 };

const cluster = useCluster({ catalogRoot: dirname(folder), admissionWebhooks: false });
const tally = { installed: 0, refused: 0 };
let team, newcomers, everyonesPermissions;

beforeAll(async () => {
  await cluster.apply(...[TARGET, SECOND_TARGET, OUTSIDE].map((name) => namespace(name)));
  await cluster.in('olm').apply(catalogSource('corpus', basename(folder)));
  team = await cluster.team([], { name: HOME });
  await vi.waitFor(async () => {
    const { status } = await cluster.in('olm').get('CatalogSource', 'corpus');
    if (status?.connectionState?.lastObservedState !== 'READY') throw new Error('The catalog is not ready');
    if (!(await team.get('ServiceAccount', 'default'))) throw new Error('The namespace is not set up');
    if ((await cluster.names('ClusterRole', 'olm.owner')).length < 3)
      throw new Error('The group has no roles');
  }, PATIENCE);
  everyonesPermissions = await grantedPermissions(
    cluster.client,
    { namespace: HOME, name: 'default' },
    OUTSIDE,
  );
  newcomers = await startCounting(cluster.client);
});

afterAll(() =>
  console.log(
    `Of ${packages.length} packages, ${tally.installed} installed and ${tally.refused} were refused.`,
  ),
);

describe('the corpus', () => {
  test('has no package that is set aside', () => {
    expect(snapshot.catalog.problems.filter(({ severity }) => severity === 'error')).toEqual([]);
  });

  test.for(packages.map(({ name }) => name))('%s', { timeout: 400_000 }, async (name, { onTestFinished }) => {
    onTestFinished(clearAway, 200_000);
    const { bundle, channel } = newestOf(snapshot.catalog.packages.get(name));
    const { manifests } = await snapshot.content(bundle);
    const targets = targetsFor(bundle, manifests);
    await retarget(targets);
    await team.subscribe(name, {
      source: 'corpus',
      sourceNamespace: 'olm',
      channel,
      startingCSV: bundle.name,
    });

    const rejection = await vi.waitFor(() => outcomeOf(name), PATIENCE);
    expect(rejection ?? 'installed').toMatch(REJECTIONS[bundle.name] ?? /^installed$/);
    await (rejection ? checkNothingWritten() : checkInstall(bundle, targets));

    await uninstall();
    await expect.poll(() => leftovers(rejection ? [] : manifests), PATIENCE).toEqual([]);
    tally[rejection ? 'refused' : 'installed']++;
  });

  test('made the manager log no error', () => {
    expect(cluster.errors()).toEqual([]);
  });
});

function newestOf({ bundles, channels, defaultChannel }: any) {
  const bundle = bundles.toSorted((a, b) => compareVersions(a.version, b.version)).at(-1);
  const holders = channels
    .filter(({ entries, detached = [] }) =>
      [...entries, ...detached].some(({ name }) => name === bundle.name),
    )
    .map(({ name }) => name);
  return { bundle, channel: holders.includes(defaultChannel) ? defaultChannel : holders[0] };
}

/** The narrowest scope shows best whether permissions leak. Dependencies and conversion often need the widest. */
function targetsFor(bundle, manifests) {
  const { spec } = manifests.find(({ kind }) => kind === 'ClusterServiceVersion');
  const needsWidest =
    bundle.properties.some(({ type }) => /required|constraint/.test(type)) ||
    spec.webhookdefinitions?.some(({ type }) => type === 'ConversionWebhook');
  const preferred = [...(needsWidest ? ['AllNamespaces'] : []), ...Object.keys(TARGETS)];
  return TARGETS[preferred.find((mode) => bundle.installModes?.includes(mode)) ?? 'AllNamespaces'];
}

async function retarget(targets) {
  await team.patch('OperatorGroup', 'group', { spec: { targetNamespaces: targets ?? null } });
  const resolved = async () => (await team.get('OperatorGroup', 'group')).status?.namespaces;
  await expect.poll(resolved).toEqual(targets?.toSorted() ?? ['']);
}

/** Gives the rejection, or nothing once every operator runs. Until then it throws what is being waited for. */
async function outcomeOf(name) {
  const subscriptions = await team.list('Subscription');
  const conditionsOf = (subscription) => subscription.status?.conditions ?? [];
  const own = conditionsOf(subscriptions.find(({ metadata }) => metadata.name === name));
  const failure = own.find(
    ({ type, status }) => /^(Resolution|InstallPlan)Failed$/.test(type) && status === 'True',
  );
  if (failure) return failure.message;
  const readiness = subscriptions.map((found) => conditionsOf(found).find(({ type }) => type === 'Ready'));
  if (readiness.every((ready) => ready?.status === 'True')) return undefined;
  throw new Error(`Neither installed nor refused: ${JSON.stringify(readiness)}`);
}

async function checkNothingWritten() {
  const records = ['Subscription', 'InstallPlan', 'Operator'];
  expect((await newcomers()).filter(({ kind }) => !records.includes(kind)).map(nameOf)).toEqual([]);
}

async function checkInstall(bundle, targets) {
  expect(await team.csvStatus(bundle.name)).toMatchObject({ phase: 'Succeeded' });
  const bundles = await installedManifests();
  const present = (await newcomers()).map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  expect(present).toEqual(expect.arrayContaining(bundles.flatMap(promisedObjects)));
  await checkPermissions(bundles, targets);
}

/** All but objects of add-ons and of the operator's own API, which may be left out. */
function promisedObjects(manifests) {
  const { install } = manifests.find(({ kind }) => kind === 'ClusterServiceVersion').spec;
  const accounts = [install.spec.permissions ?? [], install.spec.clusterPermissions ?? []].flat();
  return [
    ...manifests
      .filter(({ apiVersion }) => /^([^.]*|.*\.k8s\.io\/.*)$/.test(apiVersion))
      .map(({ kind, metadata }) => `${kind} ${metadata.name}`),
    ...install.spec.deployments.map(({ name }) => `Deployment ${name}`),
    ...accounts.map(({ serviceAccountName }) => `ServiceAccount ${serviceAccountName}`),
  ].filter((object) => object !== 'ServiceAccount default');
}

async function installedManifests() {
  const contents = (await team.list('Subscription')).map(({ spec, status }) =>
    snapshot.content(snapshot.catalog.bundle(spec.name, status.installedCSV)!),
  );
  return (await Promise.all(contents)).map(({ manifests }) => manifests);
}

async function checkPermissions(bundles, targets) {
  for (const name of await team.names('ServiceAccount')) {
    for (const place of PLACES) {
      const account = { namespace: HOME, name };
      const differences = async () => {
        const lists = bundles.map((manifests) =>
          duePermissions(cluster, manifests, { account, place, targets }),
        );
        const due = new Set([...everyonesPermissions, ...(await Promise.all(lists)).flat()]);
        const held = new Set(await grantedPermissions(cluster.client, account, place));
        return {
          lacking: [...due].filter((right) => !held.has(right)),
          excess: [...held].filter((right) => !due.has(right)),
        };
      };
      // The API server's authorizer reads from a cache.
      await expect.poll(differences, { message: `${name} in ${place}` }).toEqual({ lacking: [], excess: [] });
    }
  }
}

async function uninstall() {
  for (const kind of ['Subscription', 'ClusterServiceVersion']) {
    for (const name of await team.names(kind)) await team.delete(kind, name);
  }
}

async function leftovers(manifests) {
  const isCrd = ({ kind }) => kind === 'CustomResourceDefinition';
  const mayStay = ({ kind, metadata }) =>
    isCrd({ kind }) || (kind === 'ClusterRole' && metadata.ownerReferences?.some(isCrd));
  const ownKinds = manifests
    .filter(isCrd)
    .flatMap(({ spec: { group, names } }) =>
      manifests
        .filter(({ apiVersion, kind }) => kind === names.kind && apiVersion.startsWith(`${group}/`))
        .map(({ apiVersion, kind }) => ({ apiVersion, kind, plural: names.plural })),
    );
  return (await newcomers(ownKinds)).filter((object) => !mayStay(object)).map(nameOf);
}

/** Each package starts from the same cluster, whatever became of the one before. */
async function clearAway() {
  await uninstall();
  await vi.waitFor(async () => {
    const remaining = await newcomers();
    for (const object of remaining.filter(({ metadata }) => !metadata.deletionTimestamp)) {
      await cluster.in(object.metadata.namespace).delete(object, object.metadata.name);
    }
    if (remaining.length > 0) throw new Error(`Still there: ${remaining.map(nameOf).join(', ')}`);
  }, PATIENCE);
}
