import { describe, expect, test } from 'vitest';
import { csv, deprecated, failedBundle, messagesOf, needs, needsApi, provides } from './world.ts';

const chain = { a1: [], a2: [], a3: [] };
const fast = { channels: ['fast'] };

describe('an upgrade is blocked because', () => {
  test('it would break a dependent', async () => {
    const world = { bundles: { ...chain, b1: [needs('a', '<2.0.0')] }, subscribe: ['a1', 'b1'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 2.0.0 is available, but is blocked.
      Subscription b has b 1.0.0 installed, with no upgrade to move to.
      b 1.0.0 requires a <2.0.0.
      Only one version of a can be installed.
      To fix this, wait for a version of b that fits, or uninstall b if you can do without it."
    `);
  });

  test('a dependent is pinned to a version that it would break', async () => {
    const world = {
      bundles: { ...chain, b1: [needs('a', '<2.0.0')], b2: [needs('a')] },
      subscribe: ['a1', { to: 'b1', version: '^1' }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 2.0.0 is available, but is blocked.
      Subscription b has b 1.0.0 installed, with no upgrade within ^1 (spec.version).
      b 1.0.0 requires a <2.0.0.
      Only one version of a can be installed.
      To fix this, remove spec.version from Subscription b to get b 2.0.0, or uninstall b if you can do without it.

      b 2.0.0 is available, but is blocked.
      It lies outside spec.version, "^1".
      To upgrade, widen or remove spec.version."
    `);
  });

  test('it would take an API from a CSV with no Subscription', async () => {
    const world = {
      bundles: { a1: [provides('K')], a2: [] },
      subscribe: ['a1'],
      installed: [csv('u1', [needsApi('K')])],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 2.0.0 is available, but is blocked.
      u 1.0.0 is installed, and has no Subscription to move it.
      u 1.0.0 requires API K.v1.x.io, which only a 1.0.0 provides.
      Only one version of a can be installed.
      To fix this, uninstall u 1.0.0 or give it a Subscription."
    `);
  });

  test('it lacks a dependency', async () => {
    const world = { bundles: { a1: [], a2: [needsApi('K')] }, subscribe: ['a1'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 2.0.0 is available, but is blocked.
      a 2.0.0 requires API K.v1.x.io, which is not in catalog olm/main.
      To fix this, add a catalog that has API K.v1.x.io."
    `);
  });

  test('another upgrade came first', async () => {
    const world = {
      bundles: { a1: [], a2: [provides('K')], b1: [], b2: [provides('K')] },
      subscribe: ['a1', 'b1'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "b 2.0.0 is available, but is blocked.
      Subscription a is moving to a 2.0.0.
      b 2.0.0 and a 2.0.0 each provide API K.v1.x.io, which can have only one provider.
      To fix this, uninstall a if you can do without it."
    `);
  });

  test('no edge leads there', async () => {
    const world = {
      bundles: { a3: [], a2: [fast, { replaces: 'a1' }] },
      subscribe: [{ to: 'a1', channel: 'stable' }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 3.0.0 is available, but is blocked.
      No upgrade in channel stable leads there from the installed a 1.0.0.
      To fix this, switch to channel fast, or ask the catalog's maintainer for an entry that replaces or skips a1."
    `);
  });

  test('it lacks the install mode', async () => {
    const world = {
      bundles: { a1: [], a2: [{ installModes: ['AllNamespaces'] }] },
      subscribe: ['a1'],
      installModes: ['OwnNamespace'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 2.0.0 is available, but is blocked.
      a 2.0.0 does not support install mode OwnNamespace, which this namespace's OperatorGroup needs.
      To fix this, install a under an OperatorGroup for AllNamespaces."
    `);
  });

  test('it needs a newer Kubernetes', async () => {
    const world = {
      bundles: { a1: [], a2: [{ minKubeVersion: '1.31.0' }] },
      subscribe: ['a1'],
      kubeVersion: '1.30.2',
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 2.0.0 is available, but is blocked.
      a 2.0.0 needs Kubernetes 1.31.0 or later, and the cluster runs 1.30.2.
      To fix this, upgrade Kubernetes to 1.31.0."
    `);
  });

  test('it is deprecated', async () => {
    const world = { bundles: { ...chain, a2: [deprecated] }, subscribe: ['a1'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 2.0.0 is available, but is blocked.
      a 2.0.0 is deprecated, and can no longer be installed.
      To fix this, use a catalog or channel that offers another version of a."
    `);
  });

  test.each([undefined, '^2'])('it was rolled back, with spec.version %s', async (version) => {
    const failedBundles = [failedBundle('a2', 'Deployment a was not\navailable in time.')];
    const world = { bundles: { a1: [], a2: [] }, subscribe: [{ to: 'a1', version, failedBundles }] };
    expect((await messagesOf(world)).split('\n')).toEqual([
      'a 2.0.0 is available, but is blocked.',
      'a 2.0.0 failed and was rolled back: Deployment a was not available in time.',
      'To fix this, get a later version of a into the channel.',
    ]);
  });

  test('of what bars the way, not of a rollback further on', async () => {
    const world = {
      bundles: { ...chain, a2: [deprecated], a4: [] },
      subscribe: [{ to: 'a1', version: '^4', failedBundles: [failedBundle('a3')] }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 4.0.0 is available, but is blocked.
      a 2.0.0 is deprecated, and can no longer be installed.
      To fix this, use a catalog or channel that offers another version of a."
    `);
  });

  test('spec.version excludes it', async () => {
    const world = { bundles: chain, subscribe: [{ to: 'a1', version: '^1' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 3.0.0 is available, but is blocked.
      It lies outside spec.version, "^1".
      To upgrade, widen or remove spec.version."
    `);
  });

  test('spec.version excludes prereleases', async () => {
    const world = { bundles: { a1: [], 'a1.1.0-rc': [] }, subscribe: [{ to: 'a1', version: '^1' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 1.1.0-rc is available, but is blocked.
      It lies outside spec.version, "^1".
      A range matches a prerelease such as 1.1.0-rc only if it names one of the same version.
      To upgrade, widen or remove spec.version."
    `);
  });

  test('no edge leads to spec.version', async () => {
    const world = { bundles: { a3: [] }, subscribe: [{ to: 'a1', version: '^3' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 3.0.0 is available, but is blocked.
      No upgrade in channel stable leads there from the installed a 1.0.0.
      To fix this, ask the catalog's maintainer for an entry that replaces or skips a1."
    `);
  });

  test('the way to spec.version is barred', async () => {
    const world = {
      bundles: { ...chain, a2: [{ minKubeVersion: '1.31.0' }] },
      subscribe: [{ to: 'a1', version: '^3' }],
      kubeVersion: '1.30.2',
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 3.0.0 is available, but is blocked.
      a 2.0.0 needs Kubernetes 1.31.0 or later, and the cluster runs 1.30.2.
      To fix this, upgrade Kubernetes to 1.31.0."
    `);
  });
});

describe('a first install says why it is not the head:', () => {
  test('a missing dependency', async () => {
    const world = { bundles: { a1: [], a2: [needs('z')] }, subscribe: ['a'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 2.0.0 is available, but is blocked.
      a 2.0.0 requires z >=0.0.0, which is not in catalog olm/main.
      To fix this, add a catalog that has z >=0.0.0."
    `);
  });

  test('another install came first', async () => {
    const world = {
      bundles: { a1: [], a2: [provides('K')], b1: [], b2: [provides('K')] },
      subscribe: ['a', 'b'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "b 2.0.0 is available, but is blocked.
      Subscription a is installing a 2.0.0.
      b 2.0.0 and a 2.0.0 each provide API K.v1.x.io, which can have only one provider.
      To fix this, change or delete Subscription b or a."
    `);
  });
});

test.each([
  ['at the head', chain, ['a3']],
  ['while moving, even by a shorter step', { ...chain, a3: [{ skips: ['a1'] }, needs('z')] }, ['a1']],
  ['on a first install of the head', chain, ['a']],
  ['on a first install at startingCSV', chain, [{ to: 'a', startingCSV: 'a1' }]],
  ['while paused', { a1: [], a2: [needs('z')] }, [{ to: 'a1', paused: true }]],
  ['ahead of the catalog', chain, ['a4']],
  ['by a channel that is not the default', { a1: [], a3: [fast] }, ['a1']],
])('nothing is blocked %s', async (_, bundles, subscribe) => {
  expect(await messagesOf({ bundles, subscribe })).toBe('');
});
