import { describe, expect, test } from 'vitest';
import {
  catalog,
  cel,
  constraint,
  deprecated,
  gvk,
  messagesOf,
  needs,
  needsApi,
  provides,
  range,
  unread,
} from './world.ts';

const chain = { a1: [], a2: [], a3: [] };
const fast = { channels: ['fast'] };
const problem = {
  severity: 'error',
  package: 'b',
  file: 'b/catalog.yaml',
  line: 7,
  message: 'It has no channels. Add one.',
};
const faulty = catalog({}, { name: 'faulty', problems: [problem] });

describe('the explanation of', () => {
  test('a catalog in another namespace', async () => {
    const world = { bundles: chain, subscribe: [{ to: 'a', catalog: { name: 'main', namespace: 'team' } }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "No catalog team/main is visible from namespace team, but olm/main is.
      To fix this, set spec.sourceNamespace to olm."
    `);
  });

  test('a misspelt catalog', async () => {
    const world = { bundles: chain, subscribe: [{ to: 'a', catalog: { name: 'mian', namespace: 'olm' } }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "No catalog olm/mian is visible from namespace team, but olm/main is.
      To fix this, set spec.source to main."
    `);
  });

  test('a catalog that is not visible', async () => {
    const world = {
      bundles: chain,
      subscribe: [{ to: 'a', catalog: { name: 'private', namespace: 'other' } }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "No catalog other/private is visible from namespace team, only olm/main.
      To fix this, correct spec.source and spec.sourceNamespace, or create a CatalogSource in team or in the global catalog namespace."
    `);
  });

  test('a misspelt package', async () => {
    const world = { bundles: { postgres1: [] }, subscribe: ['postgress'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "There is no package "postgress" in catalog olm/main. Did you mean postgres?
      To fix this, correct spec.name."
    `);
  });

  test('a package in another catalog', async () => {
    const world = { catalogs: [catalog(chain, { name: 'extra' })], subscribe: ['a'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "There is no package "a" in catalog olm/main, but there is in olm/extra.
      To fix this, set spec.source to extra and spec.sourceNamespace to olm."
    `);
  });

  test('an empty catalog', async () => {
    const world = { subscribe: ['a'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "There is no package "a" in catalog olm/main, nor any other.
      To fix this, check where the CatalogSource points, or name a catalog that has the package."
    `);
  });

  test('an unknown package', async () => {
    const world = { bundles: { postgres1: [] }, subscribe: ['a'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "There is no package "a" in catalog olm/main.
      To fix this, correct spec.name, or name a catalog that has the package."
    `);
  });

  test('a misspelt channel', async () => {
    const world = { bundles: { a1: [], a2: [fast] }, subscribe: [{ to: 'a', channel: 'Fast' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Package a has no channel "Fast". It has stable and fast.
      To fix this, set spec.channel to fast."
    `);
  });

  test('an unknown channel', async () => {
    const world = { bundles: { a1: [], a2: [fast] }, subscribe: [{ to: 'a1', channel: 'nightly' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Package a has no channel "nightly". It has stable and fast.
      To fix this, set spec.channel to one of them, such as the default, stable."
    `);
  });

  test('a startingCSV in another channel', async () => {
    const world = {
      bundles: { a1: [], a2: [fast] },
      subscribe: [{ to: 'a', channel: 'stable', startingCSV: 'a2' }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Channel stable of a has no bundle "a2", but channel fast does.
      To fix this, set spec.channel to fast, or remove spec.startingCSV to get the newest version."
    `);
  });

  test('a version in place of a startingCSV', async () => {
    const world = { bundles: chain, subscribe: [{ to: 'a', startingCSV: 'v2.0.0' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Package a has no bundle "v2.0.0". Did you mean a2?
      To fix this, correct spec.startingCSV, or remove it to get the newest version."
    `);
  });

  test('an invalid spec.version', async () => {
    const world = { bundles: chain, subscribe: [{ to: 'a', version: 'latest' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "spec.version "latest" is neither a version nor a range.
      To fix this, write it like "1.2.3", "^1.2" or ">=1.2.0 <2.0.0"."
    `);
  });

  test('a spec.version that nothing matches', async () => {
    const world = {
      bundles: { ...chain, a4: [fast] },
      subscribe: [{ to: 'a', channel: 'stable', version: '^4' }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Channel stable of a has no version that matches "^4". It has 1.0.0, 2.0.0 and 3.0.0.
      To fix this, switch to channel fast, or change spec.version."
    `);
  });

  test('a spec.version below what is installed', async () => {
    const world = { bundles: chain, subscribe: [{ to: 'a3', version: '^1' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 3.0.0 is installed, and spec.version "^1" matches only older versions. An upgrade never goes down.
      To fix this, set spec.rollbackTo to go back to a version that has run here, or change spec.version."
    `);
  });

  test('a package that was set aside', async () => {
    const world = {
      catalogs: [faulty],
      subscribe: [{ to: 'b', catalog: { name: 'faulty', namespace: 'olm' } }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Catalog olm/faulty has set package b aside, because it is invalid.
      b/catalog.yaml:7: It has no channels. Add one.
      To fix this, repair the package in that catalog, or take it from another one."
    `);
  });

  test('a dependency that was set aside', async () => {
    const world = { bundles: { a1: [needs('b')] }, catalogs: [faulty], subscribe: ['a'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0.
      a 1.0.0 requires b >=0.0.0, which catalog olm/faulty has set aside (b/catalog.yaml:7: It has no channels. Add one).
      To fix this, repair b in catalog olm/faulty."
    `);
  });

  test('a channel with two heads', async () => {
    const world = { bundles: { a1: [], a2: [{ replaces: undefined }] }, subscribe: ['a'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Package a in catalog olm/main cannot be used.
      Channel "stable" has 2 heads: a1 and a2. Name all but the newest in the "replaces" or "skips" of another entry."
    `);
  });

  test('a catalog that is still being read', async () => {
    const world = {
      catalogs: [unread('slow')],
      subscribe: [{ to: 'a', catalog: { name: 'slow', namespace: 'olm' } }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "The choice of package a depends on catalog olm/slow, which has not been read yet.
      Resolution goes on as soon as it has been."
    `);
  });

  test('a catalog that cannot be read', async () => {
    const world = {
      bundles: { a1: [needsApi('K')] },
      catalogs: [unread('down', { trouble: 'The registry answered 503.' })],
      subscribe: ['a'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "The choice of API K.v1.x.io depends on catalog olm/down, which cannot be read: The registry answered 503.
      To fix this, repair or delete CatalogSource olm/down."
    `);
  });

  test('a missing package, in many ranges', async () => {
    const world = {
      bundles: Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`a${n}`, [needs('b', `>=${n}.0.0`)]])),
      subscribe: ['a'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0 to 5.0.0 (5 versions).
      a 1.0.0 to 5.0.0 (5 versions) require b, which is not in catalog olm/main.
      To fix this, add a catalog that has b >=5.0.0."
    `);
  });

  test('a dependency that is too old, and a channel that works', async () => {
    const world = {
      bundles: { a1: [needs('b', '>=2.0.0')], a2: [fast], b1: [] },
      subscribe: [{ to: 'a', channel: 'stable' }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a from channel stable, which has 1.0.0.
      a 1.0.0 requires b >=2.0.0, but catalogs offer only b 1.0.0.
      To fix this, switch to channel fast to get a 2.0.0, or add a catalog that has b >=2.0.0."
    `);
  });

  test('a provider that is skipped', async () => {
    const world = {
      bundles: { a1: [needsApi('K')], a2: [], b1: [provides('K')], b2: [{ skips: ['b1'] }] },
      subscribe: [{ to: 'a', startingCSV: 'a1' }],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a 1.0.0 (spec.startingCSV).
      a 1.0.0 requires API K.v1.x.io, but later versions skip b 1.0.0, which would do.
      To fix this, remove spec.startingCSV to get a 2.0.0, or add a catalog that has API K.v1.x.io."
    `);
  });

  test('a failureMessage', async () => {
    const world = {
      bundles: { a1: [cel('size(properties) > 9', 'Needs a certified\ndatabase.')] },
      subscribe: ['a'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0.
      a 1.0.0 requires a bundle that passes the CEL rule "size(properties) > 9" ("Needs a certified database"), which is not in catalog olm/main.
      To fix this, add a catalog that has a bundle that passes the CEL rule "size(properties) > 9"."
    `);
  });

  test('a compound constraint', async () => {
    const world = {
      bundles: {
        a1: [
          constraint({
            all: { constraints: [{ package: range('b') }, { not: { constraints: [{ gvk: gvk('K') }] } }] },
          }),
        ],
      },
      subscribe: ['a'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0.
      a 1.0.0 requires one bundle with b >=0.0.0 and (anything but API K.v1.x.io), which is not in catalog olm/main.
      To fix this, add a catalog that has one bundle with b >=0.0.0 and (anything but API K.v1.x.io)."
    `);
  });

  test('malformed requirements', async () => {
    const world = {
      bundles: { a1: [needs('b', '^1.0.0')], a2: [constraint({ gkv: {} })] },
      subscribe: ['a'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0 and 2.0.0.
      a 2.0.0 cannot be installed, because its olm.constraint is malformed: "gkv" is not one of gvk, package, all, any, not or cel.
      a 1.0.0 cannot be installed, because its olm.package.required is malformed: "^1.0.0" is not a version range: "^1.0.0" does not start with =, !=, <, <=, > or >=. Write comparisons of three-part versions, as in ">=1.2.0 <2.0.0 || 3.x".
      To fix this, ask the catalog's maintainer to correct a."
    `);
  });

  test('a deprecated bundle', async () => {
    const world = { bundles: { a1: [deprecated] }, subscribe: ['a'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0.
      a 1.0.0 is deprecated, and can no longer be installed.
      To fix this, use a catalog or channel that offers another version of a."
    `);
  });

  test('an install mode', async () => {
    const world = {
      bundles: { a1: [{ installModes: ['AllNamespaces'] }], a2: [{ installModes: ['AllNamespaces'] }] },
      subscribe: ['a'],
      installModes: ['OwnNamespace'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0 and 2.0.0.
      a 1.0.0 and 2.0.0 do not support install mode OwnNamespace, which this namespace's OperatorGroup needs.
      To fix this, install a under an OperatorGroup for AllNamespaces."
    `);
  });

  test('an old cluster', async () => {
    const world = {
      bundles: { a1: [{ minKubeVersion: '1.30.0' }], a2: [{ minKubeVersion: '1.31.0' }] },
      subscribe: ['a'],
      kubeVersion: 'v1.29.4',
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0 and 2.0.0.
      a 1.0.0 and 2.0.0 need Kubernetes 1.30.0 or later, and the cluster runs 1.29.4.
      To fix this, upgrade Kubernetes to 1.30.0."
    `);
  });

  test('two newcomers that want different versions', async () => {
    const world = {
      bundles: { a1: [needs('c', '<2.0.0')], b1: [needs('c', '>=2.0.0')], c1: [], c2: [], d1: [needs('c')] },
      subscribe: ['a', 'b'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0.
      a 1.0.0 requires c <2.0.0.
      Subscription b asks for b, whose channels have 1.0.0.
      b 1.0.0 requires c >=2.0.0.
      Only one version of c can be installed.
      To fix this, change or delete Subscription a or b."
    `);
  });

  test('two newcomers, of which one could give way', async () => {
    const world = {
      bundles: { ...chain, b1: [needs('a', '2.0.0')] },
      subscribe: [{ to: 'a', startingCSV: 'a1' }, 'b'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a 1.0.0 (spec.startingCSV).
      Subscription b asks for b, whose channels have 1.0.0.
      b 1.0.0 requires a 2.0.0.
      Only one version of a can be installed.
      To fix this, remove spec.startingCSV from Subscription a to get a 2.0.0, or delete Subscription a or b."
    `);
  });

  test('a dependency that is still some steps short', async () => {
    const world = { bundles: { ...chain, a4: [], b1: [needs('a', '>=3.0.0')] }, subscribe: ['a1', 'b'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription b asks for b, whose channels have 1.0.0.
      b 1.0.0 requires a >=3.0.0.
      Subscription a has a 1.0.0 installed, and can next move only to 2.0.0.
      Only one version of a can be installed.
      To fix this, let Subscription a upgrade as far as a 3.0.0."
    `);
  });

  test('a dependency that is on the wrong channel', async () => {
    const world = {
      bundles: { a1: [], a2: [fast, { replaces: 'a1' }], b1: [needs('a', '2.0.0')] },
      subscribe: [{ to: 'a1', channel: 'stable' }, 'b'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription b asks for b, whose channels have 1.0.0.
      b 1.0.0 requires a 2.0.0.
      Subscription a has a 1.0.0 installed, with no upgrade to move to.
      Only one version of a can be installed.
      To fix this, switch Subscription a to channel fast to get a 2.0.0."
    `);
  });

  test('a dependency that is too new, which no channel can fix', async () => {
    const world = { bundles: { ...chain, b1: [needs('a', '1.0.0')] }, subscribe: ['a3', 'b'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription b asks for b, whose channels have 1.0.0.
      b 1.0.0 requires a 1.0.0.
      Subscription a has a 3.0.0 installed, with no upgrade to move to.
      Only one version of a can be installed.
      To fix this, uninstall a, so that a version that fits can take its place."
    `);
  });

  test('versions that exclude each other, as a range and exactly', async () => {
    const world = {
      bundles: { a1: [], 'a1.1': [], b1: [needs('a', '2.0.0')], a2: [] },
      subscribe: [
        { to: 'a', version: '^1' },
        { to: 'b', version: '1.0.0' },
      ],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a ^1 (spec.version), which allows 1.0.0 and 1.1.0.
      Subscription b asks for b 1.0.0 (spec.version).
      b 1.0.0 requires a 2.0.0.
      Only one version of a can be installed.
      To fix this, remove spec.version from Subscription a to get a 2.0.0, or delete Subscription a or b."
    `);
  });

  test('two Subscriptions to one package', async () => {
    const subscribe = [
      { to: 'a', channel: 'stable' },
      { to: 'a', name: 'again', channel: 'fast' },
    ];
    const world = { bundles: { a1: [{ channels: ['stable', 'fast'] }] }, subscribe };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a from channel stable, which has 1.0.0.
      Subscription again asks for a from channel fast, which has 1.0.0.
      Only one version of a can be installed, from one channel of one catalog.
      To fix this, switch Subscription a to channel fast to get a 1.0.0, or delete Subscription a or again."
    `);
  });

  test('an API that an installed operator has', async () => {
    const world = {
      bundles: {
        a1: [provides('K'), provides('L')],
        a2: [provides('K')],
        b1: [provides('K'), provides('L')],
      },
      subscribe: ['a', 'b1'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0 and 2.0.0.
      Subscription b has b 1.0.0 installed, with no upgrade to move to.
      b 1.0.0 and a (1.0.0 and 2.0.0) each provide API K.v1.x.io, which can have only one provider.
      To fix this, uninstall b if you can do without it."
    `);
  });

  test('a CSV with no Subscription', async () => {
    const world = {
      bundles: { a1: [needs('u', '>=2.0.0')], u1: [], u2: [] },
      subscribe: ['a'],
      installed: ['u1'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0.
      a 1.0.0 requires u >=2.0.0.
      u 1.0.0 is installed, and has no Subscription to move it.
      Only one version of u can be installed.
      To fix this, uninstall u 1.0.0 or give it a Subscription."
    `);
  });

  test('an installed operator that has lost a dependency', async () => {
    const world = { bundles: { a1: [needs('b')], b1: [needsApi('K')] }, subscribe: ['a1', 'b1'] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription b has b 1.0.0 installed, with no upgrade to move to.
      b 1.0.0 requires API K.v1.x.io, which is not in catalog olm/main.
      To fix this, add a catalog that has API K.v1.x.io."
    `);
  });

  test('a dependency whose Subscription failed', async () => {
    const world = { bundles: { a1: [needs('b')], b1: [] }, subscribe: ['a', { to: 'b', channel: 'stabel' }] };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "a 1.0.0 depends on b, whose Subscription b cannot be resolved.
      To fix this, follow the advice on Subscription b, or delete it.

      Package b has no channel "stabel". It has stable.
      To fix this, set spec.channel to stable."
    `);
  });

  test('a conflict deep among dependencies', async () => {
    const world = {
      bundles: {
        a1: [needs('b'), needs('e')],
        b1: [needs('c')],
        c1: [needs('d')],
        d1: [needs('x', '1.0.0')],
        e1: [needs('f')],
        f1: [needs('x', '2.0.0')],
        x1: [],
        x2: [],
      },
      subscribe: ['a'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0.
      Dependencies lead from there to f (through e) and d (through b and c), where no choice of versions works.
      f 1.0.0 requires x 2.0.0.
      d 1.0.0 requires x 1.0.0.
      Only one version of x can be installed.
      To fix this, ask the catalog's maintainer to settle the conflict over x."
    `);
  });

  test('more reasons than there is room for', async () => {
    const world = {
      bundles: Object.fromEntries('bcdefghi'.split('').map((name, n) => [`a${n + 1}`, [needs(name)]])),
      subscribe: ['a'],
    };
    expect(await messagesOf(world)).toMatchInlineSnapshot(`
      "Subscription a asks for a, whose channels have 1.0.0 to 8.0.0 (8 versions).
      a 8.0.0 requires i >=0.0.0, which is not in catalog olm/main.
      a 7.0.0 requires h >=0.0.0, which is not in catalog olm/main.
      a 6.0.0 requires g >=0.0.0, which is not in catalog olm/main.
      a 5.0.0 requires f >=0.0.0, which is not in catalog olm/main.
      4 more facts, about a, rule out what is left.
      To fix this, add a catalog that has i >=0.0.0, h >=0.0.0 or 6 more."
    `);
  });
});
