// Custom resources outside a team's namespaces are not its members' to read, change or give up.
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { bundle, crdNameOf, groupOf, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { ANYTHING, forbid, governedTeam } from '../support/policies.ts';
import { namespace, operatorGroup } from '../support/team.ts';

const cluster = useCluster();
// This test leaves objects that nobody can list.
runConcurrently({ last: ['does not give up objects that cannot be read'] });

const size = { size: { type: 'integer' } };
const colour = { colour: { type: 'string' } };
const liveCrd = (pkg) => cluster.get('CustomResourceDefinition', crdNameOf(pkg));
const withCluster = (...rules) => ({ permissions: { namespaced: ANYTHING, cluster: rules } });
const expectMessage = (team, pkg, type) =>
  expect.poll(async () => (await team.condition(pkg, type))?.message);

async function running(name, releases, limits = {}, spec = {}) {
  const team = await governedTeam(cluster, name, releases, limits);
  await team.member.subscribe(releases[0].pkg, spec);
  await team.runs(releases[0].pkg, releases[0].version);
  return team;
}

const mayConvert = (pkg) =>
  withCluster({ apiGroups: [groupOf(pkg)], resources: ['widgets'], verbs: ['get', 'update'] });
const conversion = {
  strategy: 'Webhook',
  webhook: {
    conversionReviewVersions: ['v1'],
    clientConfig: { service: { name: 'convert', namespace: 'system' } },
  },
};
const converting = (pkg, version = '1.0.0', versions?, more = {}) =>
  bundle(pkg, version, {
    objects: [
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'convert' }, spec: { ports: [{ port: 443 }] } },
    ],
    crds: [widgetCrd(pkg, versions, { conversion })],
    ...more,
  });

describe("a conversion webhook in a team's namespace", () => {
  const converter = async (pkg) =>
    (await liveCrd(pkg)).spec.conversion.webhook?.clientConfig.service.namespace;
  const needsRight = /beyond TeamPolicy .*cluster: .*"widgets".*"get","update"/;

  test('serves the team alone for nothing, and others only with a right to their objects', async () => {
    const releases = [converting('duo')];
    const first = await running('duo-a', releases);
    expect(await converter('duo')).toBe('duo-a');
    const second = await governedTeam(cluster, 'duo-b', releases);
    await second.member.subscribe('duo');
    await second.expectRejection('duo', needsRight);
    expect(await second.names('ClusterServiceVersion')).toEqual([]);

    const [plan] = await second.list('InstallPlan');
    await first.limit(withCluster(...parse(plan.status.missingRights).permissions.cluster));
    await second.runs('duo', '1.0.0');
    expect(await converter('duo')).toBe('duo-a');

    await first.limit({});
    await expectMessage(first, 'duo', 'PolicyViolated').toMatch(needsRight);
    expect(await converter('duo')).toBe('duo-a');
    await second.limit(mayConvert('duo'));
    await expect.poll(() => converter('duo')).toBe('duo-b');
    await expectMessage(first, 'duo', 'PolicyViolated').toBeUndefined();
  });

  test.each([
    ['same', '1.0.0'],
    ['older', '0.9.0'],
  ])("gives way to the platform's (%s release)", async (pkg, version) => {
    const team = await running(pkg, [converting(pkg)]);
    const platform = await cluster.team([converting(pkg, version)]);
    await platform.install(pkg, version);
    expect(await converter(pkg)).toBe(platform.name);
    await team.runs(pkg, '1.0.0');
  });

  test("sees no object of another namespace's, until the platform's install takes the job", async () => {
    const releases = [converting('lone')];
    const team = await running('lone', releases);
    const creation = (where) => async () => {
      const input = JSON.stringify(widget('lone', 'tried'));
      return (await cluster.kubectl(['create', '-n', where, '--dry-run=server', '-f=-'], { input })).stderr;
    };
    await expect.poll(creation('default')).toMatch(/another team's webhook, in namespace lone/);
    expect(await creation('lone')()).toBe('');
    const shipped = {
      ...widget('lone', ''),
      metadata: { name: 'shipped', labels: { 'olm.managed': 'true' } },
    };
    const create = (...flags) =>
      cluster.kubectl(['create', '-n=default', '-f=-', ...flags], { input: JSON.stringify(shipped) });
    expect((await create('--dry-run=server')).stderr).toBe('');
    expect((await create()).stderr).toMatch(/another team's webhook/);

    await team.apply(operatorGroup({}));
    await expectMessage(team, 'lone', 'PolicyViolated').toMatch(/targets all namespaces/);
    await cluster.apply(namespace('lone-too', { team: 'lone' }));
    await expect.poll(creation('lone-too')).toBe('');
    expect(await creation('default')()).toMatch(/another team's webhook/);
    await team.apply(operatorGroup({ targetNamespaces: ['lone'] }));
    await team.runs('lone', '1.0.0');

    await (await cluster.team(releases)).install('lone', '1.0.0');
    await expect.poll(creation('default')).toBe('');
    await expect
      .poll(() => cluster.names('ValidatingAdmissionPolicy'))
      .not.toContain(`steward-conversion-${crdNameOf('lone')}`);
  });

  test('is kept to its team before the CRD calls it', async () => {
    await running('early', [converting('early')]);
    const guard = await cluster.get(
      'ValidatingAdmissionPolicyBinding',
      `steward-conversion-${crdNameOf('early')}`,
    );
    const [guarded, created] = [guard, await liveCrd('early')].map(({ metadata }) =>
      Date.parse(metadata.creationTimestamp),
    );
    expect(created).toBeGreaterThan(guarded);
  });

  test('does not inherit the job while another team has objects at stake', async () => {
    const releases = [converting('successor')];
    const platform = await cluster.team(releases);
    await platform.install('successor', '1.0.0', { deletionPolicy: 'Uninstall' });
    const teams = [await running('successor-a', releases), await running('successor-b', releases)];
    await platform.delete('Subscription', 'successor');
    for (const team of teams) await expectMessage(team, 'successor', 'PolicyViolated').toMatch(needsRight);
    expect(await converter('successor')).toBeUndefined();

    await teams[1].limit(mayConvert('successor'));
    await expect.poll(() => converter('successor')).toBe('successor-b');
  });

  test('does not come with an upgrade of a shared CRD, nor over objects that others have left', async () => {
    const team = await running('late', [bundle('late', '1.0.0')]);
    const other = await running('late-b', [bundle('late', '1.0.0')], {}, { deletionPolicy: 'Uninstall' });
    await other.apply(widget('late', 'left'));
    team.publish(converting('late', '2.0.0', undefined, { replaces: '1.0.0' }));
    await expectMessage(team, 'late', 'UpgradeBlocked').toMatch(needsRight);

    await other.member.kubectl(['delete', 'subscription/late']);
    await expectMessage(team, 'late', 'UpgradeBlocked').toMatch(/objects in namespace late-b.*stored/);
    await other.delete(widget('late', ''), 'left');
    await team.runs('late', '2.0.0');
  });
});

test("Purge deletes the objects in the team's namespaces alone, though its operator serves all", async () => {
  const team = await governedTeam(cluster, 'purger', [bundle('purger', '1.0.0')], withCluster(...ANYTHING));
  await cluster.apply(namespace('purger-too', { team: 'purger' }));
  await team.apply(operatorGroup({}));
  await expect.poll(() => team.names('OperatorGroup')).toEqual(['group']);
  await team.member.subscribe('purger', { deletionPolicy: 'Purge' });
  await team.runs('purger', '1.0.0');
  for (const place of ['purger', 'purger-too', 'default'])
    await cluster.in(place).apply(widget('purger', place));

  await team.member.kubectl(['delete', 'subscription/purger']);
  expect(await cluster.names(widget('purger', ''))).toEqual(['default']);
});

describe('acceptDataLoss', () => {
  const release = (pkg, version, properties, spec?) =>
    bundle(pkg, version, {
      replaces: version === '1.0.0' ? undefined : '1.0.0',
      crds: [widgetCrd(pkg, { v1: properties }, spec)],
    });
  const accepting = { acceptDataLoss: '2.0.0' };

  test("gives up the team's objects alone, though its operator serves all", async () => {
    const team = await running(
      'loser',
      [release('loser', '1.0.0', colour)],
      withCluster(...ANYTHING),
      accepting,
    );
    await team.apply(operatorGroup({}));
    await expect.poll(() => team.can('loser', 'get', 'configmaps', 'default')).toBe(true);
    for (const place of ['loser', 'default'])
      await cluster.in(place).apply(widget('loser', 'red', { colour: 'red' }));
    team.publish(release('loser', '2.0.0', size));
    await expectMessage(team, 'loser', 'UpgradeBlocked').toMatch(/harm 1 object: in default\/red/);
    await cluster.in('default').delete(widget('loser', ''), 'red');
    await team.runs('loser', '2.0.0');
  });

  test('does not give up cluster-scoped objects', async () => {
    const wide = { scope: 'Cluster' };
    const team = await running('nobodys', [release('nobodys', '1.0.0', colour, wide)], {}, accepting);
    await cluster.apply(widget('nobodys', 'red', { colour: 'red' }));
    team.publish(release('nobodys', '2.0.0', size, wide));
    await expectMessage(team, 'nobodys', 'UpgradeBlocked').toMatch(/harm 1 object/);
  });

  test("does not give up objects that cannot be read, which may be anyone's", async () => {
    const team = await running(
      'blind',
      [converting('blind', '1.0.0', { v2: colour, v1: colour })],
      mayConvert('blind'),
      accepting,
    );
    await cluster.in('default').apply(widget('blind', 'red', { colour: 'red' }));
    team.publish(converting('blind', '2.0.0', { v2: size, v1: size }, { replaces: '1.0.0' }));
    await expectMessage(team, 'blind', 'UpgradeBlocked').toMatch(/cannot be read/);
  });
});

test("a member sees a migration's progress on the plan, until it is over", async () => {
  const both = bundle('mover', '1.0.0', { crds: [widgetCrd('mover', { v2: size, v1: size })] });
  const team = await running('mover', [both]);
  for (const name of ['a', 'b', 'c']) await team.apply(widget('mover', name, { size: 1 }));
  const allow = await forbid(cluster, team.name, 'UPDATE', 'widgets');
  await expect
    .poll(() => team.patch(widget('mover', ''), 'a', { spec: { size: 2 } }, { dryRun: true }).catch(String))
    .toMatch(/no UPDATE/);
  const migration = async () =>
    (await team.member.kubectl(['get', 'installplans', '-o=jsonpath={.items[*].status.migration}'])).stdout;

  team.publish(bundle('mover', '2.0.0', { replaces: '1.0.0', crds: [widgetCrd('mover', { v2: size })] }));
  await expect
    .poll(async () => parse(await migration()))
    .toEqual({ crd: crdNameOf('mover'), to: 'v2', done: 0, total: 3 });
  await allow();
  await team.runs('mover', '2.0.0');
  expect(await migration()).toBe('');
});
