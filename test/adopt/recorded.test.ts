// Takes over the state that was recorded from a real OLM.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../src/package.ts';
import { bundle, writeBundle } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { catalogSource, namespace } from '../support/team.ts';
import { certificateFor, create, expectAdopted, installOlmCrds, migrate, vitalsOf } from './olm.ts';

const RECORDING = packagePath('../shared/answers/installed-by-olm.json');
const NAMESPACES = ['operators', 'team-a', 'team-b', 'team-b-apps'];
/** Owners come before what they own. */
const ORDER = [
  'Namespace',
  'CustomResourceDefinition',
  'OperatorGroup',
  'Subscription',
  'ClusterServiceVersion',
  'OperatorCondition',
];
const WITH_STATUS = ['OperatorGroup', 'Subscription', 'ClusterServiceVersion', 'InstallPlan'];

describe.skipIf(!existsSync(RECORDING))('what OLM installed', () => {
  const cluster = useCluster({ bare: true, admissionWebhooks: false });
  const catalog = () => join(cluster.catalogRoot, 'bench');
  const team = (name) => cluster.team([], { name, group: null });

  beforeAll(async () => {
    const { items } = JSON.parse(readFileSync(RECORDING, 'utf8'));
    for (const { spec } of items.filter(({ kind }) => kind === 'Subscription'))
      cpSync(packagePath(`../shared/corpus/operators/${spec.name}`), join(catalog(), spec.name), {
        recursive: true,
      });
    await installOlmCrds(cluster);
    await cluster.apply(namespace('olm'));
    await create(cluster, {
      ...catalogSource('bench', 'bench'),
      metadata: { name: 'bench', namespace: 'olm' },
    });
    await loadAll(
      items.filter(({ kind, metadata }) => kind !== 'CatalogSource' && metadata.name !== 'default'),
    );
  });

  /** A CRD that lacked one of OLM's fields would drop it. */
  async function contentOfOlmsKinds() {
    const lists = [...WITH_STATUS, 'OperatorCondition'].map((kind) => cluster.list(kind, '!olm.copiedFrom'));
    return (await Promise.all(lists)).flat().map(({ spec, status }) => ({ spec, status }));
  }

  /** With new uids, and with new certificates in place of those whose keys were not recorded. */
  async function loadAll(items) {
    const renewed = new Map();
    for (const { metadata, data } of items.filter(({ kind }) => kind === 'Secret')) {
      const fresh = await certificateFor(`${metadata.name.replace(/-cert$/, '')}.${metadata.namespace}`);
      renewed.set(metadata.annotations.olmcahash, fresh.hash).set(data.olmCAKey, fresh.data.olmCAKey);
      Object.assign(data, fresh.data);
    }
    const rank = ({ kind }) => (ORDER.includes(kind) ? ORDER.indexOf(kind) : ORDER.length);
    for (const item of items.toSorted((a, b) => rank(a) - rank(b))) {
      const text = [...renewed].reduce(
        (json, [old, fresh]) => json.replaceAll(old, fresh),
        JSON.stringify(item),
      );
      const {
        metadata: { uid, resourceVersion: _version, managedFields, ...metadata },
        status,
        ...rest
      } = JSON.parse(text);
      if (rest.kind === 'Service') rest.spec = { ...rest.spec, clusterIP: undefined, clusterIPs: undefined };
      const created = await create(cluster, {
        ...rest,
        metadata,
        status: WITH_STATUS.includes(rest.kind) ? status : undefined,
      });
      renewed.set(uid, created.metadata.uid);
      await cluster.in(metadata.namespace).patch(rest, metadata.name, { metadata: { managedFields } });
    }
  }

  test(
    'is taken over with no Deployment and no right changed, and its Manual plan still waits',
    { timeout: 300_000 },
    async () => {
      const before = await vitalsOf(cluster, NAMESPACES);
      expect(Object.keys(before.deployments)).toHaveLength(6);
      const content = await contentOfOlmsKinds();
      const { stdout, stderr, exitCode } = await migrate(cluster, '--yes', '--output=json');
      expect(exitCode, stderr).toBe(0);
      expect(await contentOfOlmsKinds()).toEqual(content);
      expect(JSON.parse(stdout).operators.flatMap(({ held, notes }) => [...held, ...notes])).toEqual([
        'The plan for etcdoperator.v0.9.4 waits for approval.',
      ]);

      await cluster.startManager();
      await expectAdopted(cluster);
      await expect.poll(() => cluster.names('ClusterServiceVersion', 'operator-steward.io/hold')).toEqual([]);
      expect(await vitalsOf(cluster, NAMESPACES)).toEqual(before);
      expect(await cluster.names('ClusterServiceVersion', 'olm.copiedFrom')).toEqual([]);
      expect(
        (await cluster.list('OperatorRevision')).map(({ spec }) => `${spec.origin?.package} ${spec.state}`),
      ).toEqual(
        ['cert-manager', 'etcd', 'cass-operator-community', 'hawtio-operator'].map(
          (name) => `${name} Applied`,
        ),
      );
      const { status } = await cluster.in('team-a').get('Subscription', 'etcd');
      expect(status).toMatchObject({
        installedCSV: 'etcdoperator.v0.9.2',
        installPlanRef: { name: 'install-qt9sx' },
      });
      const conditions = (await cluster.list('Subscription')).flatMap((found) => found.status.conditions);
      expect(conditions.filter(({ type }) => ['InstallPlanMissing', 'Held'].includes(type))).toEqual([]);
    },
  );

  test('upgrades when that plan is approved', async () => {
    const owners = await team('team-a');
    expect((await owners.pendingPlan('etcdoperator.v0.9.4')).metadata.name).toBe('install-qt9sx');
    await owners.approve('etcdoperator.v0.9.4');
    await expect.poll(() => owners.names('ClusterServiceVersion')).toEqual(['etcdoperator.v0.9.4']);
    await expect
      .poll(async () => (await owners.get('InstallPlan', 'install-qt9sx')).status.phase)
      .toBe('Complete');
  });

  test('upgrades to a release that drops a variable', async () => {
    const [pkg, owners] = ['hawtio-operator', await team('team-b')];
    const { spec } = await owners.get('ClusterServiceVersion', `${pkg}.v1.2.0`);
    const dropped = spec.install.spec.deployments[0].spec.template.spec.containers[0].env.pop();
    const names = async () => (await owners.container(pkg)).env.map(({ name }) => name);
    expect(await names()).toContain(dropped.name);

    const { channel } = (await owners.get('Subscription', pkg)).spec;
    const { install, customresourcedefinitions } = spec;
    const definition = await cluster.get('CustomResourceDefinition', 'hawtios.hawt.io');
    const crds = [{ ...definition, metadata: { name: definition.metadata.name }, status: undefined }];
    writeBundle(
      catalog(),
      bundle(pkg, '1.3.0', {
        replaces: '1.2.0',
        channels: channel,
        crds,
        install,
        customresourcedefinitions,
      }),
    );
    await owners.runs(pkg, '1.3.0');
    expect(await names()).not.toContain(dropped.name);
    expect(await cluster.in('team-b-apps').names('Role', `olm.owner=${pkg}.v1.2.0`)).toEqual([]);
  });
});
