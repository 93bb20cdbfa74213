import { expect, test } from 'vitest';
import { csv, needs, needsApi, provides, resolveWorld } from './world.ts';

/** "subscriptions: batch > batch" for each group. */
async function groupsOf(world) {
  const { resolved } = await resolveWorld(world);
  return resolved.map(({ subscriptions, install }) =>
    `${subscriptions.join(' ')}: ${install.map((batch) => batch.map(({ bundle }) => bundle.name).join(' ')).join(' > ')}`.trim(),
  );
}

// prettier-ignore
test.each([
  ['strangers are apart', { a1: [], b1: [] }, ['a', 'b1'], ['a: a1', 'b:']],
  ['a dependency that is not taken ties no one', { a1: [needs('c')], a2: [], b1: [needs('c')], c1: [] }, ['a', 'b'], ['a: a2', 'b: c1 > b1']],
  ['a shared new dependency ties', { a1: [needs('c')], b1: [needs('c')], c1: [] }, ['a', 'b'], ['a b: c1 > a1 > b1']],
  ['a subscribed provider ties', { a1: [needs('b')], b1: [] }, ['a', 'b1'], ['a b: a1']],
  ['an unsubscribed provider does not', { a1: [needs('u')], b1: [needs('u')] }, ['a', 'b'], ['a: a1', 'b: b1'], [csv('u1')]],
  ['nor does one in another namespace', { a1: [needs('u')], b1: [needs('u')] }, ['a', 'b'], ['a: a1', 'b: b1'], [csv('u1', [], 'other')]],
  ['nor does an unsubscribed dependent', { a1: [], a2: [], b1: [], b2: [] }, ['a1', 'b1'], ['a: a2', 'b: b2'], [csv('u1', [needs('a'), needs('b')])]],
  ['a dependency that is being dropped ties', { a1: [needs('b', '1.0.0')], a2: [], b1: [], b2: [] }, ['a1', 'b1'], ['a b: a2 > b2']],
  ['a handover of an API ties', { a1: [provides('K')], a2: [], b1: [provides('K')] }, ['a1', 'b'], ['a b: a2 > b1']],
  ['a stand-in comes with the upgrade that needs it', { a1: [provides('K')], a2: [], b1: [provides('K')] }, ['a1'], ['a: a2 > b1'], [csv('u1', [needsApi('K')])]],
  ['what an unsubscribed CSV lacks stands alone', { a1: [], b1: [] }, ['a'], [': b1', 'a: a1'], [csv('u1', [needs('b')])]],
  ['only a cycle shares a batch', { a1: [needs('b')], b1: [needs('c')], c1: [needs('b'), needs('d')], d1: [] }, ['a'], ['a: d1 > b1 c1 > a1']],
])('%s', async (_, bundles, subscribe, groups, installed = []) => {
  expect(await groupsOf({ bundles, subscribe, installed })).toEqual(groups);
});

test('a selection says what meets each of its requirements', async () => {
  const bundles = { a1: [needs('b'), needsApi('K'), needs('u'), needs('a')], b1: [provides('K')] };
  const { resolved } = await resolveWorld({ bundles, subscribe: ['a'], installed: [csv('u1')] });
  expect(resolved[0].install).toMatchObject([
    [{ bundle: { name: 'b1' }, subscriptions: [], channel: 'stable' }],
    [
      {
        subscriptions: ['a'],
        dependsOn: ['b1', 'u1'],
        requires: [
          { requirement: 'b >=0.0.0', metBy: 'b1' },
          { requirement: 'API K.v1.x.io', metBy: 'b1' },
          { requirement: 'u >=0.0.0', metBy: 'u1' },
        ],
      },
    ],
  ]);
});
