// What happens around the moment at which Steward writes a CRD: writes to its objects, crashes, and two releases at once.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { backupNameOf, isIndex } from '../../src/apply/backup/format.ts';
import { entriesOf, getBackup } from '../../src/apply/backup/read.ts';
import { issue } from '../../src/apply/generated/ca.ts';
import { FENCE_LABEL } from '../../src/check/crd/fence.ts';
import { bundle, crdNameOf, groupOf, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { runConcurrently } from '../support/concurrency.ts';

const cluster = useCluster({ managerFlags: ['--backup-limit=64Ki'] });
// The first must write while the manager waits at the fence, and the second stops the manager.
runConcurrently({ first: ['that was under way before the fence', 'a crash leaves no fence'] });

const string = { type: 'string' };
const [size, colour, shape] = [{ size: { type: 'integer' } }, { colour: string }, { shape: string }];
const liveCrd = (pkg) => cluster.get('CustomResourceDefinition', crdNameOf(pkg));
const fieldsOf = (crd) => Object.keys(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties);
const isFenced = (crd) => JSON.stringify(crd.spec).includes(FENCE_LABEL);
const stored = (team, pkg, name, version = 'v1') => team.get(widget(pkg, name, {}, version), name);
/** The status code of a write that is refused, or else the spec in its reply. */
const attempt = (write) =>
  write.then(
    ({ spec }) => spec,
    ({ status }) => status,
  );

function crdOf(pkg, spec, status?) {
  const crd: any = widgetCrd(pkg, { v1: spec });
  const [version] = crd.spec.versions;
  if (status) {
    version.subresources = { status: {} };
    version.schema.openAPIV3Schema.properties.status = { type: 'object', properties: status };
  }
  return crd;
}
const release = (major, crd) =>
  bundle(crd.spec.group.split('.')[0], `${major}.0.0`, {
    replaces: major > 1 ? `${major - 1}.0.0` : undefined,
    crds: [crd],
  });

async function running(pkg, crd, spec = {}) {
  const team = await cluster.team([release(1, crd)]);
  await team.install(pkg, '1.0.0', spec);
  return team;
}

const setStatus = (team, pkg, name, status) =>
  team.patch(widget(pkg, name), name, { status }, { subresource: 'status' });

async function backupsOf(team) {
  const location = { client: cluster.client, namespace: 'olm' };
  const found = [];
  for (const secret of (await cluster.in('olm').list('Secret')).filter(isIndex)) {
    const backup = await getBackup(location, backupNameOf(secret));
    if (backup.operator.namespace !== team.name) continue;
    const entries = [];
    for await (const entry of entriesOf(location, backup)) entries.push(entry);
    found.push({ ...backup, entries });
  }
  return found;
}

const expectLifted = (pkg) =>
  expect
    .poll(async () => {
      const crd = await liveCrd(pkg);
      return isFenced(crd) || FENCE_LABEL in crd.metadata.labels;
    })
    .toBe(false);

/** Runs `meanwhile` during the admission of each real write to the package's CRD, or else to its objects. */
async function intercept({ onTestFinished }, pkg, meanwhile, target: 'crd' | 'objects' = 'crd') {
  const { certificate, key, authority } = await issue(['localhost'], new Date(Date.now() + 3_600_000));
  let isCalled = false;
  const server = createServer({ cert: certificate, key }, (incoming, reply) => {
    const answer = async ({ request, ...review }: any) => {
      isCalled = true;
      const allowed = request.dryRun || (await meanwhile(request.object, request.oldObject)) !== 'deny';
      reply.setHeader('content-type', 'application/json');
      reply.end(JSON.stringify({ ...review, response: { uid: request.uid, allowed } }));
    };
    json(incoming)
      .then(answer)
      .catch(() => reply.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const [group, resource] =
    target === 'crd' ? ['apiextensions.k8s.io', 'customresourcedefinitions'] : [groupOf(pkg), 'widgets'];
  await cluster.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: `${pkg}-${target}` },
    webhooks: [
      {
        name: 'outside.example.com',
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
        timeoutSeconds: 30,
        clientConfig: {
          url: `https://localhost:${(server.address() as any).port}/`,
          caBundle: Buffer.from(authority).toString('base64'),
        },
        rules: [
          { apiGroups: [group], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: [resource] },
        ],
        matchConditions:
          target === 'crd' ? [{ name: 'own', expression: `request.name == "${crdNameOf(pkg)}"` }] : [],
      },
    ],
  });
  const probe = () =>
    target === 'crd'
      ? cluster.patch('CustomResourceDefinition', crdNameOf(pkg), {}, { dryRun: true })
      : cluster.client.create(
          { apiVersion: `${group}/v1`, kind: 'Widget', plural: 'widgets', namespaced: true },
          { ...widget(pkg, ''), metadata: { name: 'probe', namespace: 'default' } },
          { dryRun: true },
        );
  await expect.poll(() => probe().then(() => isCalled)).toBe(true);
}

const blocked = (team, pkg) =>
  expect.poll(async () => (await team.condition(pkg, 'UpgradeBlocked'))?.message);

describe('a write to an object', () => {
  test('during the real CRD write is refused only if it would be harmed', async (context) => {
    const pkg = 'during';
    const team = await running(pkg, crdOf(pkg, { ...size, ...colour }, { id: string, phase: string }));
    await team.apply(widget(pkg, 'one', { size: 1 }));
    await setStatus(team, pkg, 'one', { id: 'vol-1' });
    let outcomes;
    await intercept(context, pkg, async (crd) => {
      if (fieldsOf(crd).includes('colour')) return;
      outcomes ??= {
        dropped: await attempt(team.apply(widget(pkg, 'red', { colour: 'red' }))),
        invalid: await attempt(team.apply(widget(pkg, 'big', { size: 10 }))),
        odd: await attempt(team.apply(widget(pkg, 'odd', { size: 7 }))),
        status: await attempt(setStatus(team, pkg, 'one', { id: 'vol-2' })),
        harmless: await attempt(team.apply(widget(pkg, 'small', { size: 2 }))),
      };
    });
    const bounded = { type: 'integer', maximum: 9, 'x-kubernetes-validations': [{ rule: 'self != 7' }] };
    team.publish(release(2, crdOf(pkg, { size: bounded }, { phase: string })));
    await team.runs(pkg, '2.0.0');
    expect(outcomes).toEqual({ dropped: 422, invalid: 422, odd: 422, status: 422, harmless: { size: 2 } });
    await expectLifted(pkg);

    const backups = await backupsOf(team);
    expect(backups).toMatchObject([
      { cause: 'Upgrade', entries: [{ object: { status: { id: 'vol-1' } }, lost: [['status', 'id']] }] },
    ]);
    await expect.poll(async () => JSON.stringify(await team.events())).toContain(backups[0].name);
  });

  test('that was under way before the fence is checked, and the fence is lifted', async (context) => {
    const pkg = 'slow';
    const team = await running(pkg, crdOf(pkg, { ...size, ...colour }));
    let isInAdmission = false;
    const untilNewWritesAreRefused = async ({ metadata }) => {
      if (metadata.name !== 'red') return;
      isInAdmission = true;
      const probe = () => team.patch(widget(pkg, ''), 'one', { spec: { colour: 'blue' } }, { dryRun: true });
      await context.expect.poll(() => attempt(probe())).toBe(422);
    };
    await team.apply(widget(pkg, 'one', { size: 1 }));
    await intercept(context, pkg, untilNewWritesAreRefused, 'objects');
    const write = team.apply(widget(pkg, 'red', { colour: 'red' }));
    await expect.poll(() => isInAdmission).toBe(true);

    team.publish(release(2, crdOf(pkg, size)));
    expect((await write).spec).toEqual({ colour: 'red' });
    await blocked(team, pkg).toMatch(/red, spec\.colour would be lost/);
    await expectLifted(pkg);
    expect((await stored(team, pkg, 'red')).spec).toEqual({ colour: 'red' });
  });

  test('is fenced more widely if the live schema cannot hold the new rule', async (context) => {
    const pkg = 'coarse';
    const team = await running(pkg, crdOf(pkg, size));
    let outcome;
    await intercept(context, pkg, async (crd) => {
      if (fieldsOf(crd).includes('shape'))
        outcome ??= await attempt(team.apply(widget(pkg, 'w', { size: 1 })));
    });
    const next = crdOf(pkg, { ...size, ...shape });
    next.spec.versions[0].schema.openAPIV3Schema.properties.spec['x-kubernetes-validations'] = [
      { rule: 'has(self.shape)' },
    ];
    team.publish(release(2, next));
    await team.runs(pkg, '2.0.0');
    expect(outcome).toBe(422);
  });

  test('to the status is refused by a fence on whole objects', async (context) => {
    const pkg = 'whole';
    const open = crdOf(pkg, size, {});
    open.spec.versions[0].schema.openAPIV3Schema = {
      type: 'object',
      'x-kubernetes-preserve-unknown-fields': true,
    };
    const team = await running(pkg, open);
    await team.apply(widget(pkg, 'one', { size: 1 }));
    let outcome;
    await intercept(context, pkg, async (crd) => {
      if (crd.spec.versions[0].schema.openAPIV3Schema.properties)
        outcome ??= await attempt(setStatus(team, pkg, 'one', { id: 'vol-1' }));
    });
    team.publish(release(2, crdOf(pkg, size, { phase: string })));
    await team.runs(pkg, '2.0.0');
    expect(outcome).toBe(422);
  });

  test('is refused as a migration begins, and an accepted loss is saved first', async (context) => {
    const pkg = 'moving';
    const team = await running(pkg, widgetCrd(pkg, { v2: size, v1: { ...size, ...colour } }), {
      acceptDataLoss: '2.0.0',
    });
    await team.apply(widget(pkg, 'red', { size: 1, colour: 'red' }));
    let outcome;
    await intercept(context, pkg, async ({ spec }) => {
      if (spec.versions[0].storage)
        outcome ??= await attempt(team.apply(widget(pkg, 'late', { colour: 'blue' })));
    });
    team.publish(release(2, widgetCrd(pkg, { v2: size })));
    await team.runs(pkg, '2.0.0');
    expect(outcome).toBe(422);
    expect((await stored(team, pkg, 'red', 'v2')).spec).toEqual({ size: 1 });
    expect(await backupsOf(team)).toMatchObject([{ entries: [{ object: { spec: { colour: 'red' } } }] }]);
  });

  test('is refused during a repair, which saves the status that it prunes', async (context) => {
    const pkg = 'edited';
    const colours = (maxLength) => ({ ...size, colour: { ...string, maxLength } });
    const limitOf = (crd) =>
      crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.colour.maxLength;
    const team = await running(pkg, crdOf(pkg, colours(1), { disk: { type: 'object' } }));
    await team.install(pkg, '1.0.0', { suspend: true });
    await cluster.apply(crdOf(pkg, colours(9), { disk: { 'x-kubernetes-preserve-unknown-fields': true } }));
    await team.apply(widget(pkg, 'one', { size: 1 }));
    const status = { disk: { id: 'vol-1' } };
    await expect.poll(async () => (await setStatus(team, pkg, 'one', status)).status).toEqual(status);
    let outcome;
    await intercept(context, pkg, async (crd) => {
      if (limitOf(crd) === 1 && !isFenced(crd))
        outcome ??= await attempt(team.apply(widget(pkg, 'red', { colour: 'red' })));
    });
    await team.install(pkg, '1.0.0');
    await expect.poll(async () => limitOf(await liveCrd(pkg))).toBe(1);
    expect(outcome).toBe(422);
    expect(await backupsOf(team)).toMatchObject([{ cause: 'Repair', entries: [{ object: { status } }] }]);
    await expect
      .poll(async () => (await team.events()).find(({ reason }) => reason === 'Reverted')?.message)
      .toMatch(/colour\.maxLength and .*disk, set by admin/);
  });
});

test('a crash leaves no fence, though the plan is gone, and a retry adds no backup', async (context) => {
  const pkg = 'crashed';
  const team = await running(pkg, crdOf(pkg, { ...size, ...colour }, { id: string }));
  await team.apply(widget(pkg, 'one', { size: 1 }));
  await setStatus(team, pkg, 'one', { id: 'vol-1' });
  let attempts = 0;
  await intercept(context, pkg, async (crd) => {
    if (fieldsOf(crd).includes('colour')) return undefined;
    if (attempts === 1) await cluster.stopManager('SIGKILL');
    attempts++;
    return 'deny';
  });
  team.publish(release(2, crdOf(pkg, size, { phase: string })));
  await expect.poll(() => attempts).toBe(2);
  expect(isFenced(await liveCrd(pkg))).toBe(true);
  expect(await backupsOf(team)).toHaveLength(1);

  // A suspended operator's CRD is not repaired, so only the fence's own controller can lift it.
  await team.subscribe(pkg, { suspend: true });
  for (const name of await team.names('InstallPlan')) await team.delete('InstallPlan', name);
  await cluster.startManager();
  await expectLifted(pkg);
  await expect
    .poll(() => attempt(team.apply(widget(pkg, 'red', { colour: 'red' }))))
    .toEqual({ colour: 'red' });
});

test('status that does not fit in a backup blocks the upgrade, unless the loss is accepted', async () => {
  const pkg = 'bulky';
  const team = await running(pkg, crdOf(pkg, size, { log: string }));
  for (const name of ['one', 'two']) {
    await team.apply(widget(pkg, name, { size: 1 }));
    await setStatus(team, pkg, name, { log: 'x'.repeat(40_000) });
  }
  team.publish(release(2, crdOf(pkg, size, { phase: string })));
  await blocked(team, pkg).toMatch(/drop status\.log from 2 objects.*64 KiB.*acceptDataLoss/);
  expect((await liveCrd(pkg)).metadata.generation).toBe(1);

  await team.install(pkg, '2.0.0', { acceptDataLoss: '2.0.0' });
  expect(await backupsOf(team)).toMatchObject([{ omitted: 1, entries: [{}] }]);
});

describe('a rollback', () => {
  const both = { colour: 'red', shape: 'round' };
  const expectBothUsable = (team, pkg) =>
    expect.poll(() => attempt(team.apply(widget(pkg, 'both', both)))).toEqual(both);
  /** Edits the CRD, and waits for an install to put it back. */
  const provokeRepair = async (pkg) => {
    await cluster.patch('CustomResourceDefinition', crdNameOf(pkg), {
      metadata: { labels: { 'olm.managed': null } },
    });
    await expect.poll(async () => (await liveCrd(pkg)).metadata.labels['olm.managed']).toBe('true');
  };

  test('keeps the fields of both versions, and the next upgrade is checked again', async () => {
    const pkg = 'back';
    const team = await running(pkg, crdOf(pkg, colour));
    team.publish(release(2, crdOf(pkg, shape)));
    await team.runs(pkg, '2.0.0');
    await team.install(pkg, '1.0.0', { rollbackTo: '1.0.0' });
    await expectBothUsable(team, pkg);

    await team.subscribe(pkg);
    await blocked(team, pkg).toMatch(/both, spec\.colour would be lost/);
    await team.apply(widget(pkg, 'both', { shape: 'round' }));
    await team.runs(pkg, '2.0.0');
    expect(fieldsOf(await liveCrd(pkg))).toEqual(['shape']);
  });

  test("adds its fields to a shared CRD, and the other team's repair and upgrade keep them", async () => {
    const pkg = 'joint';
    const releases = [release(1, crdOf(pkg, colour)), release(2, crdOf(pkg, shape))];
    const [ahead, behind] = [await cluster.team(releases), await cluster.team(releases)];
    await behind.install(pkg, '1.0.0', { startingCSV: `${pkg}.v1.0.0`, version: '1.0.0' });
    await behind.install(pkg, '2.0.0');
    await ahead.install(pkg, '2.0.0');
    expect(fieldsOf(await liveCrd(pkg))).toEqual(['shape']);

    await behind.install(pkg, '1.0.0', { rollbackTo: '1.0.0' });
    await provokeRepair(pkg);
    ahead.publish(release(3, crdOf(pkg, { ...shape, ...size })));
    await ahead.runs(pkg, '3.0.0');
    await expectBothUsable(behind, pkg);
    await provokeRepair(pkg);
    expect((await stored(behind, pkg, 'both')).spec).toEqual(both);
  });

  test('keeps the status fields of a release that has dropped a version, and a large bound', async () => {
    const pkg = 'fewer';
    const count = { count: { type: 'integer', maximum: 9223372036854775807n } };
    const earlier = crdOf(pkg, { ...colour, ...count }, colour);
    earlier.spec.versions.unshift({ ...earlier.spec.versions[0], name: 'v1beta1', storage: false });
    const team = await running(pkg, earlier);
    team.publish(release(2, crdOf(pkg, count, shape)));
    await team.runs(pkg, '2.0.0');
    await team.apply(widget(pkg, 'one'));
    await setStatus(team, pkg, 'one', { shape: 'round' });
    await team.install(pkg, '1.0.0', { rollbackTo: '1.0.0' });
    const { spec, status } = (await liveCrd(pkg)).spec.versions[0].schema.openAPIV3Schema.properties;
    expect(Object.keys(status.properties)).toEqual(['colour', 'shape']);
    expect(Number(spec.properties.count.maximum)).toBe(2 ** 63);
    expect((await stored(team, pkg, 'one')).status).toEqual({ shape: 'round' });
  });

  test('stops if a field has another type and is in use', async () => {
    const pkg = 'retyped';
    const team = await running(pkg, crdOf(pkg, { size: string }));
    team.publish(release(2, crdOf(pkg, size)));
    await team.runs(pkg, '2.0.0');
    await expect.poll(() => attempt(team.apply(widget(pkg, 'one', { size: 1 })))).toEqual({ size: 1 });
    await team.subscribe(pkg, { rollbackTo: '1.0.0' });
    await expect
      .poll(() => team.condition(pkg, 'RolledBack'))
      .toMatchObject({
        reason: 'RollbackUnsafe',
        message: expect.stringMatching(/one, spec\.size must be string/),
      });

    const other = await cluster.team([release(1, crdOf(pkg, { size: string }))]);
    await other.subscribe(pkg);
    await expect
      .poll(async () => (await other.condition(pkg, 'Ready'))?.message)
      .toMatch(/spec\.size has type integer in place of string/);
  });
});
