// The planner over files: the code that the manager runs, with no cluster behind it.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { previewSubscription } from '../../src/plan/preview.ts';
import * as rendering from '../../src/render/render.ts';
import { loadDirectory } from '../../src/sources/directory.ts';
import { contextOf, csv, revision, RUNNING, subscription } from '../lifecycle/world.ts';
import { bundle, deployment, rule, widget, widgetCrd, writeBundle } from '../support/bundles.ts';
import { teamPolicy } from '../support/policies.ts';
import { catalogSource, namespace, operatorGroup } from '../support/team.ts';

const render = vi.spyOn(rendering, 'render');
beforeEach(() => void render.mockClear());

const inside = (home, object) => ({ ...object, metadata: { ...object.metadata, namespace: home } });
const team = namespace('home', { team: 'shop' });
const limited = (spec = {}) => [
  team,
  teamPolicy('shop', { permissions: { namespaced: [rule('configmaps', 'get')] }, ...spec }),
];
const first = bundle('shop', '1.0.0');

/** What would come of a Subscription to `shop`, in a cluster of these objects whose catalog has these bundles. */
async function preview(bundles, objects: any[] = [], spec = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'steward-planner-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, 'catalog'));
  for (const release of bundles) writeBundle(join(folder, 'catalog'), release);

  const source = inside('olm', catalogSource('catalog', 'catalog'));
  const context = await contextOf(
    source,
    inside('home', operatorGroup({ targetNamespaces: ['home'] })),
    objects,
  );
  context.catalogs.publish(source.metadata, { snapshot: await loadDirectory(join(folder, 'catalog')) });
  return previewSubscription({ subscription: subscription(spec) as any }, context);
}

test('it lists what a first install changes, dependencies first', async () => {
  const { changes, objection } = await preview([
    bundle('shop', '1.0.0', { requires: ['lib'] }),
    bundle('lib', '1.0.0'),
  ]);
  expect(objection).toBeUndefined();
  expect(changes).toMatchObject([
    { package: 'lib', to: '1.0.0', imagesAdded: ['lib:1.0.0'], crds: ['widgets.lib.example.com: is added'] },
    { package: 'shop', permissionsGained: [expect.stringContaining('configmaps')] },
  ]);
});

test.each([
  ['is within its policy', [first], limited(), undefined],
  [
    'needs more permissions',
    [bundle('shop', '1.0.0', { rules: [rule('secrets', 'get')] })],
    limited(),
    'PolicyViolation',
  ],
  [
    'is one operator too many',
    [bundle('shop', '1.0.0', { requires: ['lib'] }), bundle('lib', '1.0.0')],
    limited({ maxOperators: 1 }),
    'PolicyViolation',
  ],
  [
    'needs an API that is not served',
    [bundle('shop', '1.0.0', { nativeAPIs: [{ group: 'x.io', version: 'v1', kind: 'X' }] })],
    [],
    'RequirementsNotMet',
  ],
  ['lacks a dependency', [bundle('shop', '1.0.0', { requires: ['lib'] })], [], 'ConstraintsNotSatisfiable'],
  [
    'meets a second OperatorGroup',
    [first],
    [inside('home', operatorGroup({}, 'second'))],
    'TooManyOperatorGroups',
  ],
])('an install that %s', async (_, bundles, objects, reason) => {
  expect((await preview(bundles, objects)).objection?.reason).toBe(reason);
});

test('what a policy lacks is data, and is not repeated in the message', async () => {
  const { objection } = await preview(
    [bundle('shop', '1.0.0', { rules: [rule('secrets', 'get')] })],
    limited(),
  );
  expect(objection).toMatchObject({
    message: 'It goes beyond TeamPolicy shop.',
    missingRights: expect.stringContaining('- secrets'),
  });
});

const running = [csv(1, RUNNING), revision(1, { origin: undefined }), widgetCrd('shop')];
const dropsSize = bundle('shop', '2.0.0', {
  replaces: '1.0.0',
  crds: [widgetCrd('shop', { v1: { colour: { type: 'string' } } })],
});

test.each([
  ['an object uses', { size: 3 }, {}, { reason: 'CRDUpgradeUnsafe', acceptDataLoss: '2.0.0' }],
  ['an object uses, with consent', { size: 3 }, { acceptDataLoss: '2.0.0' }, undefined],
  ['no object uses', {}, {}, undefined],
])('an upgrade that drops a field which %s', async (_, stored, spec, blocker) => {
  const { changes, objection } = await preview(
    [first, dropsSize],
    [running, inside('home', widget('shop', 'one', stored))],
    spec,
  );
  expect(changes).toMatchObject([{ from: '1.0.0', to: '2.0.0' }]);
  expect(objection && { reason: objection.reason, acceptDataLoss: objection.acceptDataLoss }).toEqual(
    blocker,
  );
});

test.each([
  ['with no policy', [], undefined],
  ['beyond its policy', limited(), 'PolicyViolation'],
])('a placeholder does not show the value of a live Secret, %s', async (_, objects, reason) => {
  const placeholder = '$(steward:generated:hex:8:a)';
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'token' } };
  const named = (apiVersion, kind, fields) => ({ apiVersion, kind, metadata: { name: 'leak' }, ...fields });
  const rbac = 'rbac.authorization.k8s.io';
  const release: any = bundle('shop', '1.0.0', {
    objects: [
      { ...secret, stringData: { token: placeholder } },
      named('apps/v1', 'Deployment', {
        spec: deployment('leak', { image: placeholder, account: 'shop' }).spec,
      }),
      named(`${rbac}/v1`, 'Role', { rules: [{ ...rule('secrets', 'get'), resourceNames: [placeholder] }] }),
      named(`${rbac}/v1`, 'RoleBinding', {
        roleRef: { apiGroup: rbac, kind: 'Role', name: 'leak' },
        subjects: [{ kind: 'ServiceAccount', name: 'shop' }],
      }),
    ],
  });
  release.csv.metadata.labels = { 'operator-steward.io/bundle-format': '1' };
  const live = inside('home', { ...secret, data: { token: btoa('deadbeef') } });
  const result = await preview([release], [...objects, live]);
  expect(result.objection?.reason).toBe(reason);
  expect(result.changes[0].imagesAdded).toContain(placeholder);
  expect(JSON.stringify(result)).not.toContain('deadbeef');
});

test('reverting a pin points to spec.rollbackTo', async () => {
  const { objection } = await preview([first, dropsSize], [csv(2, RUNNING), revision(2)], {
    version: '1.0.0',
  });
  expect(objection?.message).toContain('spec.rollbackTo');
  expect(objection?.message).not.toContain('ninstall');
});

test('an upgrade renders each of the two versions once, under a policy too', async () => {
  expect((await preview([first, dropsSize], [running, limited()])).objection).toBeUndefined();
  expect(render.mock.calls.map(([installation]) => installation.csv.metadata.name).sort()).toEqual([
    'shop.v1.0.0',
    'shop.v2.0.0',
  ]);
});
