// Real upgrades that change CRDs, each with the old release's own examples stored first.
import { cpSync, existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/package.ts';
import { bundle, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { catalogSource } from '../support/team.ts';

const corpus = packagePath('../shared/corpus/operators');
const cluster = useCluster({ admissionWebhooks: false });

const group = 'security-profiles-operator.x-k8s.io';
const selinux = {
  ...widgetCrd('', { v1alpha2: {} }, { group, names: { kind: 'SelinuxProfile', plural: 'selinuxprofiles' } }),
  metadata: { name: `selinuxprofiles.${group}` },
};

const UPGRADES = [
  { pkg: 'hawtio-operator', from: '0.5.0', to: '1.0.0', isLocal: true, held: /spec\.version would be lost/ },
  { pkg: 'cert-manager', from: '1.6.2', to: '1.7.1-rc1' },
  // Its example's spec.ha does not fit its own CRD.
  {
    pkg: 'eclipse-amlen-operator',
    from: '0.0.1',
    to: '1.0.0',
    omit: 'ha',
    held: /cannot be migrated.*No release in between/,
  },
  { pkg: 'redis-operator', from: '0.15.0', to: '0.15.1', held: /spec\.podSecurityContext would be lost/ },
  { pkg: 'bpfman-operator', from: '0.5.6', to: '0.6.0', held: /scope from Cluster to Namespaced/ },
  // It has no examples, and the new release ships no CRDs.
  { pkg: 'codeflare-operator', from: '1.2.0', to: '1.3.0' },
];

test.skipIf(!existsSync(corpus)).for(UPGRADES)(
  '$pkg $from to $to',
  { timeout: 300_000 },
  async ({ pkg, from, to, held, omit, isLocal }) => {
    const team = await cluster.team([], { name: pkg, group: isLocal ? undefined : {} });
    mkdirSync(team.folder);
    for (const part of [from, to, 'ci.yaml'])
      cpSync(join(corpus, pkg, part), join(team.folder, pkg, part), { recursive: true });
    team.publish(bundle('selinux', '1.0.0', { crds: [selinux] }));
    await team.apply(catalogSource('catalog', pkg));
    const running = async () => {
      const csv = await team.get(
        'ClusterServiceVersion',
        (await team.get('Subscription', pkg)).status?.installedCSV ?? 'none',
      );
      return (await team.condition(pkg, 'Ready'))?.status === 'True' ? csv : undefined;
    };

    await team.subscribe(pkg, { version: from });
    await expect.poll(running).toMatchObject({ spec: { version: from } });
    const stored = await storeExamples(team, await running(), omit);
    expect(stored.length).toBeGreaterThan(0);

    await team.subscribe(pkg, { version: to });
    const hold = async () => {
      const blocked = await team.condition(pkg, 'UpgradeBlocked');
      return blocked?.reason === 'CRDUpgradeUnsafe' ? blocked.message : '';
    };
    await expect.poll(hold).toMatch(held ?? /^$/);
    await expect.poll(running).toMatchObject({ spec: { version: held ? from : to } });
    for (const object of stored) {
      const { metadata, spec } = await team.get(object, object.metadata.name);
      expect({ uid: metadata.uid, spec }).toEqual({ uid: object.metadata.uid, spec: object.spec });
    }

    console.log(
      `${pkg} ${from} to ${to}, with ${stored.length} objects stored. ${(await hold()) || 'Upgraded.'}`,
    );
  },
);

/** Those that the release's own CRDs accept. With no examples, a bare object of each kind. */
async function storeExamples(team, { metadata, spec }, omit) {
  const bare = spec.customresourcedefinitions.owned.map(({ name, version, kind }) => ({
    apiVersion: `${name.slice(name.indexOf('.') + 1)}/${version}`,
    kind,
    spec: {},
  }));
  const examples = JSON.parse(metadata.annotations['alm-examples'] ?? '[]');
  const stored: any[] = [];
  for (const [index, { apiVersion, kind, spec: given }] of (examples.length > 0
    ? examples
    : bare
  ).entries()) {
    const example = {
      apiVersion,
      kind,
      metadata: { name: `example-${index}` },
      spec: { ...given, [omit]: undefined },
    };
    const { stdout, exitCode } = await cluster.kubectl(
      ['create', '-n', team.name, '--validate=false', '-o=json', '-f=-'],
      {
        input: JSON.stringify(example),
      },
    );
    if (exitCode === 0) stored.push(JSON.parse(stdout));
  }
  return stored;
}
