// Backs one cluster up as Velero would, and restores it into another whose manager is already running.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test, vi } from 'vitest';
import { hasStatus } from '../../src/kube/errors.ts';
import { bundle, deployment, rule } from '../support/bundles.ts';
import { startCluster } from '../support/cluster.ts';
import { governedTeam } from '../support/policies.ts';
import { webhooksFor } from '../support/webhook-server.ts';
import { create, expectAdopted } from './olm.ts';

const CSV = 'ClusterServiceVersion';
const KINDS = [
  'CustomResourceDefinition',
  'ClusterRole',
  'ClusterRoleBinding',
  'ValidatingWebhookConfiguration',
  'Operator',
  'ServiceAccount',
  'Secret',
  'ConfigMap',
  'Service',
  'Role',
  'RoleBinding',
  'Deployment',
  'OperatorCondition',
  'CatalogSource',
  'OperatorGroup',
  'InstallPlan',
  'OperatorRevision',
  'Subscription',
  CSV,
];
const leading = (...first) => [...first, ...KINDS.filter((kind) => !first.includes(kind))];
const shuffled = (seed) =>
  fc.sample(fc.shuffledSubarray(KINDS, { minLength: KINDS.length }), { seed, numRuns: 1 })[0]!;

/** By team, whose operator has the same name. */
const RESTORES: Record<
  string,
  { order: string[]; hasRevisions?: boolean; keepsFields?: boolean; keepsOwners?: boolean }
> = {
  alfa: {
    order: leading('OperatorRevision', 'CatalogSource', 'OperatorGroup', 'Subscription'),
    hasRevisions: true,
  },
  bravo: { order: leading('Deployment', CSV, 'OperatorGroup', 'CatalogSource'), keepsFields: true },
  charlie: {
    order: leading('CatalogSource', 'OperatorGroup', 'Subscription', 'InstallPlan'),
    keepsOwners: true,
  },
  delta: { order: shuffled(1), hasRevisions: true, keepsFields: true },
  echo: { order: shuffled(2) },
};
const TEAMS = Object.keys(RESTORES);

const catalogRoot = mkdtempSync(join(tmpdir(), 'steward-restore-'));
const webhooks = Object.fromEntries(TEAMS.map((name) => [name, [webhooksFor(name).validating]]));
const release = (pkg, version, options = {}) =>
  bundle(pkg, version, {
    webhookdefinitions: webhooks[pkg],
    clusterRules: [rule('nodes', 'get')],
    ...options,
  });
const teams = {};
let cluster;
afterAll(async () => {
  await cluster?.stop();
  rmSync(catalogRoot, { recursive: true, force: true });
});

async function installAndUpgrade(name) {
  const deployments = [deployment(name, { image: `${name}:2`, env: [{ name: 'LEGACY', value: 'on' }] })];
  const team = await cluster.team(
    [release(name, '1.0.0'), release(name, '2.0.0', { replaces: '1.0.0', deployments })],
    { name },
  );
  const spec = { startingCSV: `${name}.v1.0.0`, config: { nodeSelector: { pool: 'a' } } };
  await team.install(name, '2.0.0', spec);
  teams[name] = team;
}

/** Velero leaves alone what exists. It drops owner references, and other tools fix them. */
async function restore({ status: _status, metadata, ...rest }, { keepsFields, keepsOwners }: any = {}) {
  const { name, namespace, labels, annotations, managedFields } = metadata;
  const place = cluster.in(namespace);
  const ownerReferences: object[] = [];
  for (const owner of keepsOwners && rest.kind === 'InstallPlan' ? metadata.ownerReferences : [])
    ownerReferences.push({ ...owner, uid: (await place.get(owner.kind, owner.name)).metadata.uid });
  if (rest.kind === 'Service') rest.spec = { ...rest.spec, clusterIP: undefined, clusterIPs: undefined };
  try {
    await create(
      cluster,
      { ...rest, metadata: { name, namespace, labels, annotations, ownerReferences } },
      'velero-server',
    );
    if (keepsFields && managedFields) await place.patch(rest.kind, name, { metadata: { managedFields } });
  } catch (error) {
    if (!hasStatus(error, 404, 409)) throw error;
  }
  // The manager has seen it before the next comes.
  if (['Subscription', CSV].includes(rest.kind))
    await vi.waitUntil(async () => (await place.get(rest.kind, name)).status, { timeout: 45_000 });
}

test(
  'every operator is adopted as it was, in any order, with or without its revisions',
  { timeout: 400_000 },
  async () => {
    cluster = await startCluster({ catalogRoot });
    await Promise.all(TEAMS.map(installAndUpgrade));
    const backup = (await Promise.all(['Namespace', ...KINDS].map((kind) => cluster.list(kind)))).flat();
    await cluster.stop();
    // This one must do with its stored bundle.
    rmSync(join(catalogRoot, 'delta'), { recursive: true });
    teams['delta'].publish(bundle('unrelated', '1.0.0', { crds: [] }));

    cluster = await startCluster({ catalogRoot, audit: true });
    for (const stored of backup.filter(({ metadata }) => metadata.name.startsWith('steward-bundle-')))
      await restore(stored);
    const restoreTeam = async ([name, { order, hasRevisions, ...manner }]) => {
      const own = backup.filter(
        ({ metadata }) =>
          metadata.namespace === name || (!metadata.namespace && metadata.name.includes(name)),
      );
      for (const kind of ['Namespace', ...order].filter(
        (other) => hasRevisions || other !== 'OperatorRevision',
      ))
        for (const saved of own.filter((found) => found.kind === kind)) await restore(saved, manner);
    };
    // This one is slow to start, which for a new version would mean a rollback.
    cluster.rollOut('alfa:2', 'failed');
    await Promise.all(Object.entries(RESTORES).map(restoreTeam));
    await expect
      .poll(async () => (await cluster.in('alfa').get('Subscription', 'alfa')).status.conditions)
      .toContainEqual(expect.objectContaining({ type: 'Ready', reason: 'InstallCheckFailed' }));
    cluster.rollOut('alfa:2', 'available');
    await expectAdopted(cluster);

    for (const name of TEAMS) {
      const { metadata, spec } = await cluster.in(name).get('Deployment', name);
      const saved = backup.find((found) => found.kind === 'Deployment' && found.metadata.name === name);
      expect({ generation: metadata.generation, spec }, name).toEqual({ generation: 1, spec: saved.spec });
      const [csv, ...others] = await cluster.in(name).list(CSV);
      expect([csv.metadata.name, ...others]).toEqual([`${name}.v2.0.0`]);
      expect(metadata.ownerReferences).toMatchObject([{ uid: csv.metadata.uid }]);
      expect(csv.status.warnings, name).toBeUndefined();
      const group = await cluster.in(name).get('OperatorGroup', 'group');
      const hooks = await cluster.list('ValidatingWebhookConfiguration', `olm.owner.namespace=${name}`);
      expect(hooks.map((hook) => hook.webhooks[0].namespaceSelector.matchLabels)).toEqual([
        { [`olm.operatorgroup.uid/${group.metadata.uid}`]: '' },
      ]);
    }
    const made = cluster
      .requests()
      .filter(({ verb, objectRef }) =>
        verb === 'create'
          ? ['installplans', 'clusterserviceversions'].includes(objectRef.resource)
          : verb === 'delete' && objectRef.resource === 'deployments',
      );
    expect(made.map(({ requestURI }) => requestURI)).toEqual([]);
  },
);

test('a restored operator upgrades, and loses what the next version drops', async () => {
  for (const name of ['alfa', 'echo']) {
    const team = await cluster.team([], { name });
    team.publish(release(name, '3.0.0', { replaces: '2.0.0' }));
    await team.runs(name, '3.0.0');
    expect((await team.container(name)).env.map((variable) => variable.name)).toEqual([
      'OPERATOR_CONDITION_NAME',
    ]);
  }
});

test('a revision that is deleted is made again, and repair goes on', async () => {
  const revision = async () =>
    (await cluster.list('OperatorRevision')).find(({ spec }) => spec.namespace === 'bravo');
  const { metadata, spec } = await revision();
  await cluster.delete('OperatorRevision', metadata.name);
  await expect
    .poll(async () => (await revision())?.spec)
    .toMatchObject({ origin: spec.origin, state: 'Applied' });

  const [role] = await cluster.names('ClusterRole', 'olm.owner=bravo.v2.0.0');
  await cluster.delete('ClusterRole', role);
  await expect.poll(() => cluster.get('ClusterRole', role)).toBeDefined();
  expect((await cluster.in('bravo').get('Deployment', 'bravo')).metadata.generation).toBe(1);
});

test('a CSV that poses as restored gets nothing that its TeamPolicy forbids', async () => {
  const greedy = bundle('greedy', '1.0.0', { clusterRules: [rule('secrets', 'get')] });
  const newer = bundle('newer', '2.0.0');
  const packages = [{ name: 'greedy' }, { name: 'newer', version: '^1' }];
  const team = await governedTeam(cluster, 'posing', [greedy, newer], { packages });
  for (const { pkg, csv } of [greedy, newer]) {
    await team.subscribe(pkg, { installPlanApproval: 'Manual' });
    const properties = [{ type: 'olm.package', value: { packageName: pkg, version: '1.0.0' } }];
    const annotations = { 'operatorframework.io/properties': JSON.stringify({ properties }) };
    const metadata = { ...csv.metadata, labels: { 'olm.managed': 'true' }, annotations };
    await team.apply({ ...csv, metadata, spec: { ...csv.spec, version: '1.0.0' } });
    await expect
      .poll(() => team.csvStatus(metadata.name))
      .toMatchObject({ phase: 'Failed', reason: 'PolicyViolation' });
  }
  expect(await team.can('greedy', 'get', 'secrets', null)).toBe(false);
  expect(await team.can('newer', 'get', 'configmaps')).toBe(false);
});
