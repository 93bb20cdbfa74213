import { describe, expect, test } from 'vitest';
import { alongsideKey } from '../../src/api/labels.ts';
import { decideClaim, signatureOf } from '../../src/apply/ownership/claim.ts';
import { withOwnRoles } from '../../src/apply/ownership/shared-roles.ts';
import { stamped } from '../../src/meta/object.ts';
import { identityOf } from '../../src/meta/resource.ts';
import { copyOfRole } from '../../src/render/role-copies.ts';
import { wantedHash } from '../../src/state/inventory.ts';
import { ownersOf } from '../../src/state/owner-metadata.ts';
import { rule } from '../support/bundles.ts';

const rbac = (kind, name, body): any => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  metadata: { name },
  ...body,
});
const role = (resource) => rbac('ClusterRole', 'r', { rules: [rule(resource, 'get')] });
const binding = rbac('ClusterRoleBinding', 'b', { roleRef: { kind: 'ClusterRole', name: 'r' } });
const item = (object): any => ({ purpose: 'shipped', object });
const install = (namespace, pkg = 'db'): any => ({
  namespace,
  name: 'csv',
  package: pkg,
  version: '1.0.0',
  predecessors: [],
  leaving: [],
});

/** As the first of its owners wrote it. */
function stored(object, owners, pkg = 'db') {
  const marks = owners.map((namespace) => [alongsideKey(`${namespace}/csv`), `${namespace}/csv`]);
  const annotations = { ...signatureOf(object, install(owners[0], pkg)), ...Object.fromEntries(marks) };
  return stamped(object, { labels: { 'olm.managed': 'true' }, annotations });
}
const copy = (object, namespace) => stored(copyOfRole(object, [], install(namespace)), [namespace]);

/** What the install in namespace `me` applies. */
function decided(wanted, live, { applied = [], listedBy = [], isAdopted = false }: any = {}) {
  const find = (object) => live.find((other) => identityOf(other) === identityOf(object));
  const entries = applied.map((object) => [
    identityOf(object),
    { ...object, wanted: wantedHash(item(object), undefined) },
  ]);
  return withOwnRoles(wanted.map(item), {
    owner: install('me'),
    applied: new Map(entries),
    isAdopted,
    live: find,
    othersOn: (object) =>
      [...(find(object) ? ownersOf(find(object)) : []), ...listedBy].filter((key) => key !== 'me/csv'),
    holderOf: (key) => install(key.split('/')[0]),
    ownedBy: (key) => live.filter((object) => ownersOf(object).includes(key)),
  }).map(({ object, sharing }: any) =>
    [object.metadata.name, object.roleRef && `-> ${object.roleRef.name}`, sharing === 'join' && 'joined']
      .filter(Boolean)
      .join(' '),
  );
}

const [pods, nodes] = [role('pods'), role('nodes')];
const SHARED = ['r', 'b -> r'];
const COPIED = ['r joined', 'r:me:db', 'b:me:db -> r:me:db'];
const BOTH = ['r joined', 'r:me:db', 'b -> r', 'b:me:db -> r:me:db'];
const bound = stored(binding, ['me']);

test.each([
  ['is absent', [], {}, SHARED],
  ['is its own, with other rules', [stored(nodes, ['me'])], {}, SHARED],
  ["is another's, with the same rules", [stored(pods, ['a'])], {}, SHARED],
  ["is another's, with other rules", [stored(nodes, ['a'])], {}, COPIED],
  [
    'is shared, and has been patched',
    [stored(nodes, ['me', 'a']), bound],
    { applied: [nodes, binding] },
    COPIED,
  ],
  ['is held by one that wants the same', [stored(nodes, ['me', 'a']), copy(pods, 'a')], {}, SHARED],
  ['is held by one that wants a third', [stored(nodes, ['me', 'a']), copy(role('secrets'), 'a')], {}, COPIED],
  ['has been copied before', [stored(pods, ['me']), copy(pods, 'me')], {}, ['r', ...COPIED.slice(1)]],
  ["is another package's", [stored(nodes, ['a'], 'other')], {}, SHARED],
  ['was deleted under another', [], { listedBy: ['a/csv'] }, COPIED],
  ['was deleted under both', [], { listedBy: ['a/csv'], applied: [pods] }, SHARED],
  [
    'was overwritten in release 0.1.0',
    [stored(nodes, ['a', 'me']), bound],
    { applied: [pods, binding] },
    BOTH,
  ],
  ['was overwritten, and then unbound', [stored(nodes, ['a', 'me'])], { applied: [pods, binding] }, COPIED],
  ['was bound under OLM', [stored(nodes, ['a']), binding], { isAdopted: true }, BOTH],
])('a role that %s', (_, live, state, expected) => {
  expect(decided([pods, binding], live, state)).toEqual(expected);
});

test.each([
  ["another's", [stored(nodes, ['a'])], ['b -> r', 'r joined']],
  ['its own, until a patch dropped it', [stored(nodes, ['me'])], ['b -> r']],
  ['from no bundle', [nodes], ['b -> r']],
])('a role that is only bound, and is %s', (_, live, expected) => {
  expect(decided([binding], live)).toEqual(expected);
});

describe('a Role in a namespace that both installs write to', () => {
  const within = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });
  const local = (resource, namespace = 'kube-system') =>
    within(namespace, rbac('Role', 'r', { rules: [rule(resource, 'get')] }));
  const localBinding = within(
    'kube-system',
    rbac('RoleBinding', 'b', { roleRef: { kind: 'Role', name: 'r' } }),
  );

  test.each([
    ['the same rules', [stored(local('pods'), ['a'])], SHARED],
    ['other rules', [stored(local('secrets'), ['a'])], COPIED],
    ['a namesake in another namespace', [stored(local('secrets', 'a'), ['a'])], SHARED],
    ['a ClusterRole of its name', [stored(nodes, ['a'])], SHARED],
    [
      'an owner that wants the same',
      [stored(local('secrets'), ['me', 'a']), copy(local('pods'), 'a')],
      SHARED,
    ],
  ])('with %s', (_, live, expected) => {
    expect(decided([local('pods'), localBinding], live)).toEqual(expected);
  });

  test('is held by an install that only binds it', () => {
    expect(decided([localBinding], [stored(local('pods'), ['a'])])).toEqual(['b -> r', 'r joined']);
  });
});

describe('an aggregate', () => {
  const whole = rbac('ClusterRole', 'whole', {
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: 'yes' } }] },
  });
  const part = (name, resource = name, labels: object = { part: 'yes' }) =>
    rbac('ClusterRole', name, { metadata: { name, labels }, rules: [rule(resource, 'get')] });
  const live = [whole, part('pods')].map((object) => stored(object, ['a']));

  test.each([
    ['the same parts', [part('pods')], false],
    ['a changed part', [part('pods', 'secrets')], true],
    ['one more part', [part('pods'), part('nodes')], true],
    ['a part fewer', [], true],
    ['a role that is a part no more', [part('pods', 'pods', {})], true],
  ])('with %s', (_, parts, isCopied) => {
    const wanted = [whole, ...parts];
    const names = wanted.map(({ metadata }) => metadata.name);
    expect(decided(wanted, live)).toEqual(
      isCopied ? names.flatMap((name) => [`${name} joined`, `${name}:me:db`]) : names,
    );
  });
});

test("a write that finds another's role is tried again, or refused if that is another package's", () => {
  const check = (live) => decideClaim({ ...item(pods), sharing: [] }, live, install('me'), ['a/csv']);
  expect(() => check(stored(nodes, ['a']))).toThrow(expect.objectContaining({ status: 409 }));
  expect(check(stored(nodes, ['a'], 'other'))).toMatchObject({ reason: 'OwnerConflict' });
});
