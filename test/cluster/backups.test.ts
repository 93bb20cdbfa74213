import { expect, test } from 'vitest';
import { grant } from '../support/access.ts';
import { bundle, crdNameOf, groupOf, rule, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { commandLine } from '../support/command-line.ts';
import { runConcurrently } from '../support/concurrency.ts';
import { installByOlm, ownedBy, rbac, roleRef } from '../adopt/olm.ts';

const cluster = useCluster({ managerFlags: ['--backup-limit=100Ki'] });
// The first counts all stranded finalizers, and the second stops the manager.
runConcurrently({ first: ['uninstall and doctor name', 'uninstalling an adopted operator'] });
const steward = (command) => commandLine(cluster)(command);
const TEXT = { type: 'string' };

function crdWith(pkg, spec, status) {
  const crd: any = widgetCrd(pkg, { v1: spec });
  const [version] = crd.spec.versions;
  version.subresources = { status: {} };
  version.schema.openAPIV3Schema.properties.status = { type: 'object', properties: status };
  return crd;
}

const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const secret = (name, owner, password) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, ownerReferences: ownedBy(owner) },
  stringData: { password },
});

async function backupOf(team) {
  const { stdout } = await steward(`backup list -n ${team.name} -o name`);
  expect(stdout).toMatch(/^\S+\n$/);
  return stdout.trim();
}

test('a purge saves the objects, the data that they own and the CRD, and a restore brings them back', async () => {
  const crds = [crdWith('vault', { note: TEXT }, { volume: TEXT })];
  const team = await cluster.team([bundle('vault', '1.0.0', { crds })]);
  await team.install('vault', '1.0.0');
  const ownerReferences = ownedBy(await team.get('Deployment', 'vault'));
  const one = await team.apply(
    withMetadata(widget('vault', 'one', { note: 'mine' }), {
      ownerReferences,
      finalizers: ['vault.example.com/x'],
    }),
  );
  await team.patch(one, 'one', { status: { volume: 'vol-1' } }, { subresource: 'status' });
  const service = await team.apply({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'between', ownerReferences: ownedBy(one) },
    spec: { ports: [{ port: 80 }] },
  });
  await team.apply(secret('direct', one, 'a'), secret('indirect', service, 'b'));

  const purging = steward(`uninstall vault -n ${team.name} --purge --yes`);
  await expect.poll(async () => (await team.get(one, 'one')).metadata.deletionTimestamp).toBeDefined();
  await team.apply(widget('vault', 'late', { note: 'later' }));
  await team.patch(one, 'one', { metadata: { finalizers: null } });
  const { code, stdout } = await purging;
  const name = await backupOf(team);
  expect([code, stdout]).toEqual([0, expect.stringContaining(`Backup ${name} contains 5 objects`)]);
  await expect.poll(() => cluster.get('CustomResourceDefinition', crdNameOf('vault'))).toBeUndefined();
  // The garbage collector may not know the new kind yet.
  for (const owned of ['direct', 'indirect']) await team.delete('Secret', owned);

  expect(await steward(`backup restore ${name} --dry-run`)).toMatchObject({ code: 0 });
  expect([
    await team.names('Secret'),
    await cluster.get('CustomResourceDefinition', crdNameOf('vault')),
  ]).toEqual([[], undefined]);
  const results = async () =>
    (await commandLine(cluster).json(`backup restore ${name}`)).objects.map(({ result }) => result);
  expect(await results()).toEqual(Array(5).fill('Created'));
  const restored = await team.get(one, 'one');
  expect(restored).toMatchObject({ spec: { note: 'mine' }, status: { volume: 'vol-1' } });
  expect([restored.metadata.ownerReferences, restored.metadata.finalizers]).toEqual([undefined, undefined]);
  expect((await team.get(one, 'late')).spec).toEqual({ note: 'later' });
  expect(
    (await team.list('Secret')).map(({ data, metadata }) => [atob(data.password), metadata.ownerReferences]),
  ).toEqual([
    ['a', ownedBy(restored)],
    ['b', undefined],
  ]);
  expect(await results()).toEqual(Array(5).fill('Unchanged'));

  await team.patch('Secret', 'direct', { stringData: { password: 'new' } });
  expect(await steward(`backup restore ${name}`)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('differs in data.password'),
  });
  expect(await steward(`backup restore ${name} --overwrite --yes`)).toMatchObject({ code: 0 });
  expect(atob((await team.get('Secret', 'direct')).data.password)).toBe('a');
  await team.install('vault', '1.0.0');

  expect(await steward(`backup delete ${name}`)).toMatchObject({ code: 0 });
  expect(await cluster.in('olm').names('Secret', `operator-steward.io/backup=${name}`)).toEqual([]);
  expect(await steward(`backup show ${name}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('There is no backup'),
  });
});

test('a user gets only the objects that they may read, what does not fit is told, and a backup expires', async () => {
  const other = await cluster.team([], { group: null });
  const team = await cluster.team(
    [bundle('ledger', '1.0.0', { crds: [widgetCrd('ledger', { v1: { note: TEXT } })] })],
    {
      name: 'books',
      group: { targetNamespaces: ['books', other.name] },
    },
  );
  await team.install('ledger', '1.0.0');
  await team.apply(
    widget('ledger', 'ours', { note: 'visible' }),
    widget('ledger', 'huge', { note: 'x'.repeat(200_000) }),
  );
  await other.apply(widget('ledger', 'theirs', { note: 'private' }));
  expect((await steward('uninstall ledger -n books --purge --yes')).stderr).toMatch(
    /Warning: Backup .* lacks 1 object/,
  );
  const name = await backupOf(other);

  const user = (who) => ({ kind: 'User', name: who });
  const widgets = [{ apiGroups: [groupOf('ledger')], resources: ['widgets'], verbs: ['get'] }];
  const everySecret = [rule('secrets', 'get', 'list', 'delete')];
  await grant(cluster, 'books', user('member'), widgets);
  await grant(cluster, 'olm', user('member'), [rule('configmaps', 'get', 'list')]);
  await grant(cluster, 'olm', user('stranger'), everySecret);
  await grant(cluster, 'books', user('both'), widgets);
  await grant(cluster, 'olm', user('both'), everySecret);
  const show = (who) => steward(`backup show ${name} --as=${who}`);
  await expect.poll(async () => (await show('both')).stderr).toMatch(/BackupKey .* you may not read/);
  const keys = [{ apiGroups: ['operator-steward.io'], resources: ['backupkeys'], verbs: ['get'] }];
  await grant(cluster, undefined, user('both'), keys);
  await expect.poll(async () => (await show('both')).stdout).toContain('visible');
  expect(await show('both')).toMatchObject({
    stdout: expect.not.stringContaining('private'),
    stderr: expect.stringContaining('left out'),
  });
  for (const who of ['member', 'stranger'])
    expect(await show(who)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('may not read'),
    });
  expect(await steward('backup list -o name --as=stranger')).toMatchObject({ code: 0, stdout: '' });
  expect(await steward(`backup delete ${name} --as=both`)).toMatchObject({ code: 1 });

  const [{ savedAt, expiresAt }] = (await commandLine(cluster).json('backup list -n books')).backups;
  expect(Date.parse(expiresAt) - Date.parse(savedAt)).toBe(30 * 86_400_000);
  const annotations = { 'operator-steward.io/expires': new Date(Date.now() + 500).toISOString() };
  await cluster.in('olm').patch('Secret', `steward-backup-${name}`, { metadata: { annotations } });
  await expect
    .poll(() => cluster.in('olm').names('Secret', `operator-steward.io/backup=${name}`))
    .toEqual([]);
});

test('pruned fields come back once the CRD has them again, and later edits stay', async () => {
  const release = (version, replaces, fields) =>
    bundle('meter', version, {
      replaces,
      crds: [crdWith('meter', { note: TEXT, ...fields }, { phase: TEXT, ...fields })],
    });
  const team = await cluster.team([release('1.0.0', undefined, { volume: TEXT })]);
  await team.install('meter', '1.0.0', { version: '1.0.0' });
  const one = await team.apply(widget('meter', 'one', { note: 'old', volume: 'wanted' }));
  await team.patch(one, 'one', { status: { phase: 'Old', volume: 'vol-1' } }, { subresource: 'status' });
  await team.offer(release('2.0.0', '1.0.0', {}), release('3.0.0', '2.0.0', { volume: TEXT }));
  const upgrade = await steward(
    `upgrade meter -n ${team.name} --version 2.0.0 --accept-data-loss 2.0.0 --yes`,
  );
  const name = await backupOf(team);
  expect(upgrade).toMatchObject({ code: 0, stdout: expect.stringContaining(`Backup ${name}`) });
  await team.patch(one, 'one', { spec: { note: 'new' } });

  for (const flag of ['', ' --dry-run'])
    expect(await steward(`backup restore ${name}${flag}`)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('prunes spec.volume and status.volume'),
    });
  expect((await steward(`upgrade meter -n ${team.name} --latest`)).stdout).not.toContain('Backup');
  expect(await steward(`backup restore ${name}`)).toMatchObject({ code: 0 });
  expect(await team.get(one, 'one')).toMatchObject({
    spec: { note: 'new', volume: 'wanted' },
    status: { volume: 'vol-1' },
  });
});

test('uninstall and doctor name the finalizers that nobody will run, and the fix works', async () => {
  const [team, other] = await Promise.all([1, 2].map(() => cluster.team([bundle('sticky', '1.0.0')])));
  const finalizers = ['sticky.example.com/cleanup'];
  for (const place of [team, other]) {
    await place.install('sticky', '1.0.0');
    await place.apply(withMetadata(widget('sticky', 'one'), { finalizers }));
  }
  const findings = async () =>
    (await commandLine(cluster).json('doctor')).findings.filter(
      ({ check }) => check === 'StrandedFinalizers',
    );
  expect(await findings()).toEqual([]);
  const message = expect.stringContaining(
    `1 custom resource, which will block the deletion of namespace ${team.name}: Widget ${team.name}/one`,
  );
  expect((await steward(`uninstall sticky -n ${team.name} --dry-run`)).stdout).toEqual(message);

  await team.install('sticky', '1.0.0', { deletionPolicy: 'Uninstall' });
  expect((await team.get('Subscription', 'sticky')).metadata.finalizers).toEqual([
    'operator-steward.io/removal',
  ]);
  await team.delete('Subscription', 'sticky');
  await expect.poll(() => team.names('Subscription')).toEqual([]);
  expect(await team.events()).toContainEqual(expect.objectContaining({ reason: 'FinalizersLeft', message }));
  const [finding] = await findings();
  expect(finding).toMatchObject({ severity: 'Problem', message });
  const [, ...words] = finding.fix.split('\n')[1].replaceAll("'", '').split(' ');
  expect(await cluster.kubectl(words)).toMatchObject({ exitCode: 0 });
  expect(await findings()).toEqual([]);
});

test('uninstalling an adopted operator whose bundle is unknown removes its ClusterRoles, or names them', async () => {
  const team = await cluster.team();
  await cluster.stopManager();
  await installByOlm(cluster, bundle('relic', '1.0.0'), await team.get('OperatorGroup', 'group'));
  const managed = { 'olm.managed': 'true' };
  const labels = { ...managed, [`operators.coreos.com/relic.${team.name}`]: '' };
  const subjects = [{ kind: 'ServiceAccount', name: 'relic', namespace: team.name }];
  await cluster.apply(
    rbac('ClusterRole', { name: 'relic-proxy', labels }, {}),
    rbac(
      'ClusterRoleBinding',
      { name: 'relic-proxy', labels: managed },
      { roleRef: roleRef('ClusterRole', 'relic-proxy'), subjects },
    ),
    rbac('ClusterRole', { name: 'relic-reader', labels: managed }, {}),
  );
  await cluster.startManager();
  await expect
    .poll(async () =>
      (await cluster.list('OperatorRevision')).some(({ spec }) => spec.csv === 'relic.v1.0.0'),
    )
    .toBe(true);

  const message = expect.stringContaining('its alone: ClusterRole relic-reader.');
  expect(await steward(`uninstall relic -n ${team.name} --yes`)).toMatchObject({ code: 0, stderr: message });
  expect(await team.events()).toContainEqual(expect.objectContaining({ reason: 'RolesLeft', message }));
  const left = async () =>
    [...(await cluster.names('ClusterRole')), ...(await cluster.names('ClusterRoleBinding'))].filter((name) =>
      name.startsWith('relic-'),
    );
  await expect.poll(left).toEqual(['relic-reader']);
  expect((await steward('doctor')).stdout).toContain('kubectl delete clusterrole relic-reader');
});
