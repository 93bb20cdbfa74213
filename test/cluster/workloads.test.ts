// A running operator stays running and repaired, whatever the cluster refuses.
import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { bundle, rule } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { governedTeam } from '../support/policies.ts';
import { namespace, operatorGroup } from '../support/team.ts';
import { webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();

const RBAC = 'rbac.authorization.k8s.io';
const object = (apiVersion, kind, name, rest = {}) => ({ apiVersion, kind, metadata: { name }, ...rest });
const roleBinding = (name, role, account) =>
  object(`${RBAC}/v1`, 'RoleBinding', name, {
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [{ kind: 'ServiceAccount', name: account }],
  });
const uidOf = async (team, kind, name) => (await team.get(kind, name))?.metadata.uid;

/** Deletes an object, and gives the one that Steward makes in its place. */
async function repaired(team, kind, name) {
  const uid = await uidOf(team, kind, name);
  await team.delete(kind, name);
  await expect.poll(async () => (await uidOf(team, kind, name)) ?? uid).not.toBe(uid);
  return team.get(kind, name);
}

describe('while its scope is refused', () => {
  test('an operator is repaired as it was, gains no namespace, and loses those that leave', async () => {
    await cluster.apply(namespace('kept'), namespace('leaving'), namespace('wanted'));
    const webhookdefinitions = [webhooksFor('steady').validating];
    const release = bundle('steady', '1.0.0', { modes: ['MultiNamespace'], webhookdefinitions });
    const team = await cluster.team([release], { group: { targetNamespaces: ['kept', 'leaving'] } });
    await team.install('steady', '1.0.0');
    const { template } = (await team.get('Deployment', 'steady')).spec;
    const [role] = await cluster.in('kept').names('Role');
    const webhookTargets = async () =>
      (await cluster.list('ValidatingWebhookConfiguration', `olm.owner.namespace=${team.name}`))[0]
        .webhooks[0].namespaceSelector.matchExpressions?.[0].values;

    const steps: [string, () => Promise<unknown>][] = [
      [
        'UnsupportedOperatorGroup',
        () => team.apply(operatorGroup({ targetNamespaces: ['kept', 'wanted', team.name] })),
      ],
      ['TooManyOperatorGroups', () => team.apply(operatorGroup({}, 'second'))],
      [
        'NoOperatorGroup',
        () => team.delete('OperatorGroup', 'second').then(() => team.delete('OperatorGroup', 'group')),
      ],
    ];
    for (const [reason, change] of steps) {
      await change();
      await expect.poll(() => team.csvStatus('steady.v1.0.0')).toMatchObject({ phase: 'Failed', reason });
      expect((await repaired(team, 'Deployment', 'steady')).spec.template).toEqual(template);
      await repaired(cluster.in('kept'), 'Role', role);
      expect([await cluster.in('leaving').names('Role'), await cluster.in('wanted').names('Role')]).toEqual([
        [],
        [],
      ]);
      expect(await webhookTargets()).toEqual(['kept']);
    }

    const forged = { metadata: { annotations: { 'olm.targetNamespaces': 'kept,wanted' } } };
    await team.patch('ClusterServiceVersion', 'steady.v1.0.0', forged);
    await expect
      .poll(async () => (await team.get('Deployment', 'steady')).spec.template.metadata.annotations)
      .toMatchObject(forged.metadata.annotations);
    expect(await cluster.in('wanted').names('Role')).toEqual([]);
  });

  test('a scoped install is repaired only as its ServiceAccount', async () => {
    const team = await cluster.team([bundle('scoped', '1.0.0')], {
      name: 'scoped',
      group: { targetNamespaces: ['scoped'], serviceAccountName: 'installer' },
    });
    const binding = roleBinding('installer', 'cluster-admin', 'installer');
    await team.apply(object('v1', 'ServiceAccount', 'installer'), binding);
    await team.install('scoped', '1.0.0');
    await team.delete('OperatorGroup', 'group');
    await team.delete('RoleBinding', 'installer');
    await expect.poll(() => team.can('installer', 'patch', 'deployments.apps')).toBe(false);
    await team.delete('Deployment', 'scoped');
    await expect
      .poll(() => team.csvStatus('scoped.v1.0.0'))
      .toMatchObject({
        reason: 'NoOperatorGroup',
        message: expect.stringMatching(/repaired.*scoped:installer/),
      });
    expect(await team.names('Deployment')).toEqual([]);
    await team.apply(binding);
    await expect.poll(() => team.names('Deployment')).toEqual(['scoped']);
  });
});

test('a namespace that leaves the team is closed to its operators, also to suspended ones', async () => {
  const team = await governedTeam(cluster, 'first', [bundle('first', '1.0.0')]);
  await cluster.apply(namespace('given', { team: 'first' }), namespace('dropped', { team: 'first' }));
  await team.apply(operatorGroup({ targetNamespaces: ['dropped', 'first', 'given'] }, 'steward-team'));
  await team.install('first', '1.0.0');
  const label = `olm.operatorgroup.uid/${await uidOf(team, 'OperatorGroup', 'steward-team')}`;
  await expect.poll(() => cluster.names('Namespace', label)).toEqual(['dropped', 'first', 'given']);

  await cluster.apply(namespace('given', { team: 'second' }));
  await expect.poll(() => team.can('first', 'get', 'configmaps', 'given')).toBe(false);
  await expect
    .poll(() => team.condition('first', 'PolicyViolated'))
    .toMatchObject({ message: expect.stringContaining('no longer selects given') });
  const { template } = (await repaired(team, 'Deployment', 'first')).spec;
  expect(template.metadata.annotations['olm.targetNamespaces']).toBe('dropped,first');
  expect(await team.can('first', 'get', 'configmaps', 'dropped')).toBe(true);

  await team.install('first', '1.0.0', { suspend: true });
  await cluster.apply(namespace('dropped'));
  await expect.poll(() => team.can('first', 'get', 'configmaps', 'dropped')).toBe(false);
  await expect.poll(() => cluster.names('Namespace', label)).toEqual(['first']);
  expect(await team.can('first', 'get', 'configmaps')).toBe(true);
});

test('without its bundle, an operator is repaired from its CSV, which grants nothing new', async () => {
  const objects = [object('v1', 'ConfigMap', 'shipped'), roleBinding('shipped', 'view', 'bare')];
  const team = await cluster.team([
    bundle('bare', '1.0.0', { objects, clusterRules: [rule('nodes', 'get')] }),
  ]);
  await team.install('bare', '1.0.0');
  const { template } = (await team.get('Deployment', 'bare')).spec;
  const [role] = await team.names('Role', 'olm.owner=bare.v1.0.0');
  await cluster.stopManager();
  rmSync(team.folder, { recursive: true });
  await team.delete('CatalogSource', 'catalog');
  for (const name of await cluster.in('olm').names('Secret', 'operator-steward.io/archive'))
    await cluster.in('olm').delete('Secret', name);
  await cluster.startManager();
  await expect.poll(() => team.condition('bare', 'Warnings')).toMatchObject({ reason: 'ContentUnavailable' });

  const secrets = {
    op: 'add',
    path: '/spec/install/spec/clusterPermissions/0/rules/-',
    value: rule('secrets', 'get'),
  };
  await team.patch('ClusterServiceVersion', 'bare.v1.0.0', [secrets], { type: 'json' });
  await repaired(team, 'ServiceAccount', 'bare');
  await repaired(team, 'Role', role);
  expect((await repaired(team, 'Deployment', 'bare')).spec.template).toEqual(template);
  expect([
    await team.can('bare', 'get', 'nodes', null),
    await team.can('bare', 'get', 'secrets', null),
  ]).toEqual([true, false]);
  for (const shipped of objects)
    expect((await team.get(shipped, 'shipped')).metadata.deletionTimestamp).toBeUndefined();
});
