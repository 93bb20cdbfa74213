import { describe, expect, test } from 'vitest';
import { PROPERTIES_ANNOTATION } from '../../src/api/labels.ts';
import { propertiesOfCsv } from '../../src/catalog/csv-properties.ts';
import { resolve } from '../../src/resolve/resolve.ts';
import {
  catalog,
  constraint,
  csv,
  deprecated,
  failedBundle,
  gvk,
  needs,
  needsApi,
  outcomeOf,
  problemOf,
  provides,
  range,
  resolveWorld,
  selectionsOf,
  unread,
} from './world.ts';

const chain = { a1: [], a2: [], a3: [] };
const fast = { channels: ['fast'] };
const both = { channels: ['stable', 'fast'] };
const label = (type, name) => ({ type, value: { label: name } });
const all = (...constraints) => ({ all: { constraints } });
const any = (...constraints) => ({ any: { constraints } });
const not = (...constraints) => ({ not: { constraints } });
const api = (kind) => ({ gvk: gvk(kind) });

/** Rows of: what is tested, the bundles of the main catalog, the Subscriptions, the outcome, the rest of the world. */
function table(rows) {
  test.each(
    rows.map(([title, bundles, subscribe, outcome, rest]) => [
      title,
      { bundles, subscribe, ...rest },
      outcome,
    ]),
  )('%s', async (_, world, outcome) => expect(await outcomeOf(world)).toBe(outcome));
}

describe('a first install', () => {
  // prettier-ignore
  table([
    ['takes the head', chain, ['a'], 'a3'],
    ['follows edges, not version numbers', { a2: [], a1: [] }, ['a'], 'a1'],
    ['takes the default channel when none is named', { a1: [], a2: [fast] }, ['a'], 'a1'],
    ['falls back to another channel when none is named', { a1: [needs('z')], a2: [fast] }, ['a'], 'a2'],
    ['keeps to the channel that is named', { a1: [], a2: [fast, needs('z')] }, [{ to: 'a', channel: 'fast' }], '!a'],
    ['takes an older entry if the head cannot be had', { a1: [], a2: [needs('z')] }, ['a'], 'a1'],
    ['starts at startingCSV', chain, [{ to: 'a', startingCSV: 'a2' }], 'a2'],
    ['starts at a skipped startingCSV', { a1: [], a2: [{ skips: ['a1'] }] }, [{ to: 'a', startingCSV: 'a1' }], 'a1'],
    ['takes a head that only skips', { a1: [], a2: [{ replaces: undefined, skips: ['a1'] }] }, ['a'], 'a2'],
    ['never falls back to a skipped entry', { a1: [], a2: [{ skips: ['a1'] }, needs('z')] }, ['a'], '!a'],
    ['can start at a detached bundle', { a3: [], a1: [{ detached: true }] }, [{ to: 'a', startingCSV: 'a1' }], 'a1'],
    ['refuses a deprecated bundle', { a1: [deprecated] }, ['a'], '!a'],
    ['walks through a deprecated bundle', { a1: [], a2: [deprecated], a3: [needs('z')] }, ['a'], 'a1'],
    ['takes the head beyond a deprecated bundle', { ...chain, a2: [deprecated] }, ['a'], 'a3'],
    ['ignores an advisory deprecation', { a1: [{ deprecation: 'Use b.' }] }, ['a'], 'a1'],
    ['serves two Subscriptions with one bundle', chain, ['a', { to: 'a', name: 'again', channel: 'stable' }], 'a3'],
    ['fails two Subscriptions to different channels', { a1: [both] }, [{ to: 'a', channel: 'stable' }, { to: 'a', name: 'b', channel: 'fast' }], '!a !b'],
    ['fails two Subscriptions to channels with nothing in common', { a1: [], a2: [fast] }, [{ to: 'a', channel: 'stable' }, { to: 'a', name: 'b', channel: 'fast' }], '!a !b'],
    ['ignores priority for its own package', { a1: [] }, ['a'], 'a1', { catalogs: [catalog({ a2: [] }, { name: 'top', priority: 9 })] }],
    ['searches by priority when no catalog is named', { a1: [] }, [{ to: 'a', catalog: undefined }], 'top/a2', { catalogs: [catalog({ a2: [] }, { name: 'top', priority: 9 })] }],
    ['skips a head that lacks the install mode', { a1: [{ installModes: ['OwnNamespace'] }], a2: [{ installModes: ['AllNamespaces'] }] }, ['a'], 'a1', { installModes: ['OwnNamespace'] }],
    ['needs every install mode', { a1: [{ installModes: ['MultiNamespace'] }] }, ['a'], '!a', { installModes: ['MultiNamespace', 'OwnNamespace'] }],
    ['accepts a bundle whose modes are not known', { a1: [] }, ['a'], 'a1', { installModes: ['OwnNamespace'] }],
    ['skips a head that needs a newer Kubernetes', { a1: [{ minKubeVersion: 'v1.30' }], a2: [{ minKubeVersion: '1.31.0' }] }, ['a'], 'a1', { kubeVersion: 'v1.30.0-eks-a737599' }],
  ]);

  test('says where the bundle comes from, and keeps the edge of its entry', async () => {
    const subscribe = [
      { to: 'a', channel: 'fast' },
      { to: 'a', name: 'again' },
    ];
    const resolution = await resolveWorld({ bundles: { a1: [both], a2: [both] }, subscribe });
    expect(selectionsOf(resolution)).toMatchObject([
      {
        bundle: { name: 'a2' },
        channel: 'fast',
        replaces: 'a1',
        subscriptions: ['a', 'again'],
        dependsOn: [],
      },
    ]);
    expect(selectionsOf(resolution)[0].catalog).toEqual({ name: 'main', namespace: 'olm' });
  });

  test('at startingCSV keeps the edge of that entry', async () => {
    const resolution = await resolveWorld({ bundles: chain, subscribe: [{ to: 'a', startingCSV: 'a2' }] });
    expect(selectionsOf(resolution)).toMatchObject([{ bundle: { name: 'a2' }, replaces: 'a1' }]);
  });

  test('happens again when the CSV that a Subscription names is gone', async () => {
    const problem = { ...problemOf({ bundles: chain, subscribe: ['a1'] }), installed: [] };
    expect(selectionsOf(await resolve(problem))).toMatchObject([{ bundle: { name: 'a3' } }]);
  });
});

describe('an upgrade', () => {
  // prettier-ignore
  table([
    ['has nothing to do at the head', chain, ['a3'], ''],
    ['is one step', chain, ['a1'], 'a2'],
    ['ignores startingCSV', chain, [{ to: 'a1', startingCSV: 'a3' }], 'a2'],
    ['goes along with a first install', { ...chain, b1: [] }, ['a1', 'b'], 'a2 b1'],
    ['jumps by skipRange', { ...chain, a3: [{ skipRange: '<3.0.0' }] }, ['a1'], 'a3'],
    ['respects an exception in skipRange', { a1: [], a2: [], a3: [{ skipRange: '<3.0.0' }], a4: [{ skipRange: '<4.0.0 !1.0.0' }] }, ['a1'], 'a3'],
    ['ignores a skipRange that does not parse', { ...chain, a3: [{ skipRange: '~1' }] }, ['a1'], 'a2'],
    ['takes the skipper nearest the head', { a2: [{ skips: ['a1'] }], a3: [{ skips: ['a1'] }] }, ['a1'], 'a3'],
    ['does not go through a skipped entry', { a1: [], a2: [], a3: [{ skips: ['a2'] }] }, ['a1'], ''],
    ['crosses packages', { b2: [{ replaces: 'a1' }] }, [{ to: 'a1', package: 'b' }], 'b2'],
    ['comes from another channel when none is named', { a1: [both], a2: [fast] }, ['a1'], 'a2'],
    ['ignores an edge to a lower version', { a1: [{ skipRange: '<9.0.0' }] }, ['a2'], ''],
    ['ignores an edge from a bundle to itself', { a1: [{ skipRange: '<=1.0.0' }] }, ['a1'], ''],
    ['moves to a later build of one version', { a1: [], 'a1.0.0+b': [] }, ['a1'], 'a1.0.0+b'],
    ['does not return to an earlier build', { a1: [{ skipRange: '<=1.0.0' }], 'a1.0.0+b': [] }, ['a1.0.0+b'], ''],
    ['brings in a new dependency', { a1: [], a2: [needsApi('B')], b1: [provides('B')] }, ['a1'], 'a2 b1'],
    ['moves a dependency too', { a1: [needs('b')], a2: [needs('b')], b1: [], b2: [] }, ['a1', 'b1'], 'a2 b2'],
    ['moves two that need each other', { a1: [], a2: [provides('A'), needsApi('B')], b1: [], b2: [provides('B'), needsApi('A')] }, ['a1', 'b1'], 'a2 b2'],
    ['hands an API over', { a1: [provides('K')], a2: [], b1: [], b2: [provides('K')] }, ['a1', 'b1'], 'a2 b2'],
    ['waits until someone takes over its API', { a1: [provides('K')], a2: [needsApi('K')], b1: [] }, ['a1', 'b1'], ''],
    ['goes on once someone does', { a1: [provides('K')], a2: [needsApi('K')], b1: [], b2: [provides('K')] }, ['a1', 'b1'], 'a2 b2'],
    ['is held back by an unsubscribed dependent', { b1: [], b2: [] }, ['b1'], '', { installed: [csv('u1', [needs('b', '1.0.0')])] }],
    ['is not held back by a dependent elsewhere', { b1: [], b2: [] }, ['b1'], 'b2', { installed: [csv('u1', [needs('b', '1.0.0')], 'other')] }],
    ['takes a shorter step to spare a dependent', { ...chain, a3: [{ skips: ['a1'], replaces: 'a2' }], u1: [needs('a', '<3.0.0')] }, ['a1', 'u1'], 'a2'],
    ['is not confused by the same CSV in another namespace', chain, ['a1'], 'a2', { installed: [csv('a1', [], 'other')] }],
    ['never drags a dependency past its own next step', { ...chain, b1: [], b2: [needs('a', '>=3.0.0')] }, ['a1', 'b1'], 'a2'],
    ['waits while paused', chain, [{ to: 'a1', paused: true }], ''],
    ['needs no catalog while paused', {}, [{ to: 'a1', paused: true }], ''],
  ]);

  test('of an operator and its dependency has each replace its own predecessor', async () => {
    const bundles = { a1: [needs('b')], a2: [needs('b')], b1: [], b2: [] };
    expect(selectionsOf(await resolveWorld({ bundles, subscribe: ['a1', 'b1'] }))).toMatchObject([
      { bundle: { name: 'b2' }, replaces: 'b1' },
      { bundle: { name: 'a2' }, replaces: 'a1' },
    ]);
  });

  test('replaces the installed CSV, whatever edge it takes', async () => {
    const resolution = await resolveWorld({
      bundles: { ...chain, a3: [{ skipRange: '<3.0.0' }] },
      subscribe: ['a1'],
    });
    expect(selectionsOf(resolution)).toMatchObject([{ bundle: { name: 'a3' }, replaces: 'a1' }]);
  });
});

describe('spec.version', () => {
  const line = { a1: [], 'a1.1': [], a2: [], 'a2.1': [], a3: [] };
  const at = (to, version, rest = {}) => [{ to, version, ...rest }];
  // prettier-ignore
  table([
    ['installs an exact version', line, at('a', '2.0.0'), 'a2'],
    ['installs the best match', line, at('a', '^2'), 'a2.1'],
    ['installs a lesser match if the best cannot be had', { ...line, 'a2.1': [needs('z')] }, at('a', '^2'), 'a2'],
    ['installs a skipped version if nothing else matches', { a1: [], a2: [{ skips: ['a1'] }] }, at('a', '1.0.0'), 'a1'],
    ['tells builds apart', { 'a1.0.0+b': [], 'a1.0.0+c': [] }, at('a', '1.0.0+b'), 'a1.0.0+b'],
    ['leaves out prereleases', { a1: [], 'a1.1.0-rc': [] }, at('a', '^1'), 'a1'],
    ['starts at startingCSV, short of the range', line, at('a', '^2', { startingCSV: 'a1' }), 'a1'],
    ['refuses a startingCSV past the range', line, at('a', '^2', { startingCSV: 'a3' }), '!a'],
    ['walks through versions outside the range', line, at('a1', '^2'), 'a1.1'],
    ['walks on within the range', line, at('a2', '^2'), 'a2.1'],
    ['stops at the best match', line, at('a2.1', '^2'), ''],
    ['does not overshoot', { ...line, a3: [{ skipRange: '<3.0.0' }] }, at('a1', '^2'), 'a1.1'],
    ['takes a shortcut to the target', { ...line, 'a2.1': [{ skipRange: '<2.1.0' }] }, at('a1', '^2'), 'a2.1'],
    ['avoids a dead end', { a1: [both], a2: [], 'a1.5': [fast], a3: [fast] }, at('a1', '3.0.0'), 'a1.5'],
    ['does not set out for a target that it cannot install', { ...chain, a3: [deprecated] }, at('a1', '3.0.0'), ''],
    ['settles for the best match that it can install', { ...line, 'a2.1': [deprecated] }, at('a1.1', '^2'), 'a2'],
    ['keeps a match that has left the catalog', { a2: [{ replaces: 'a1' }] }, at('a1', '^1'), ''],
    ['never downgrades', line, at('a3', '^2'), '!a'],
    ['binds dependents too', { ...line, b1: [needs('a', '>=1.0.0')], b2: [needs('a', '>=3.0.0')] }, [...at('a', '^2'), 'b'], 'a2.1 b1'],
  ]);
});

describe('a bundle that was rolled back', () => {
  const after = (to, failed, rest = {}) => [
    { to, failedBundles: failed.map((name) => failedBundle(name)), ...rest },
  ];
  const long = { ...chain, a4: [], a5: [] };
  // prettier-ignore
  table([
    ['is not tried again', { a1: [], a2: [] }, after('a1', ['a2']), ''],
    ['is passed through', long, after('a1', ['a2']), 'a3'],
    ['is passed through with the next one', long, after('a1', ['a3', 'a2']), 'a4'],
    ['is passed through by skipRange', { ...long, a5: [{ skipRange: '2.0.0' }] }, after('a1', ['a2']), 'a5'],
    ['is passed through when it is skipped', { ...chain, a3: [{ skips: ['a2'] }] }, after('a1', ['a2']), 'a3'],
    ['is passed through when it has left the catalog', { a3: [{ replaces: 'a2' }] }, after('a1', ['a2']), 'a3'],
    ['gives no shortcut while it is further off', long, after('a1', ['a3']), 'a2'],
    ['gives no shortcut once it is behind', { a3: [], a4: [], a5: [{ skips: ['a2'] }] }, after('a3', ['a2']), 'a4'],
    ['leaves a shorter step open', { ...chain, a3: [{ skipRange: '<3.0.0' }] }, after('a1', ['a3']), 'a2'],
    ['is passed through on the way to spec.version', long, after('a1', ['a2'], { version: '4.0.0' }), 'a3'],
    ['is passed through later on that way', long, after('a1', ['a3'], { version: '4.0.0' }), 'a2'],
    ['is not passed if that oversteps spec.version', long, after('a1', ['a2'], { version: '2.0.0' }), ''],
    ['is left out of a first install', chain, after('a', ['a3']), 'a2'],
    ['is refused as a startingCSV', chain, after('a', ['a2'], { startingCSV: 'a2' }), '!a'],
    ['is not brought back by a dependent', { a1: [], a2: [], b1: [needs('a', '2.0.0')] }, [...after('a1', ['a2']), 'b'], '!b'],
    ['stays if it is what is installed', { a1: [], a2: [] }, after('a2', ['a2']), ''],
  ]);

  test('is not what its successor replaces', async () => {
    const resolution = await resolveWorld({ bundles: chain, subscribe: after('a1', ['a2']) });
    expect(selectionsOf(resolution)).toMatchObject([{ bundle: { name: 'a3' }, replaces: 'a1' }]);
  });
});

describe('a dependency', () => {
  const wantsK = { a1: [needsApi('K')] };
  const offering = (name, fields = {}) => catalog({ b1: [provides('K')] }, { name, ...fields });
  const noB = {
    forbids: (bundle) => (bundle.package === 'b' ? { policy: 'p', limit: 'bars b' } : undefined),
  };
  // prettier-ignore
  table([
    ['on an API', { ...wantsK, b1: [provides('K')], c1: [] }, ['a'], 'a1 b1'],
    ['on an API that nothing provides', wantsK, ['a'], '!a'],
    ['on another version of an API', { ...wantsK, b1: [{ type: 'olm.gvk', value: { ...gvk('K'), version: 'v2' } }] }, ['a'], '!a'],
    ['on a range takes the best that fits', { a1: [needs('b', '<3.0.0')], b1: [], b2: [], b3: [] }, ['a'], 'a1 b2'],
    ['on a range includes prereleases', { a1: [needs('b', '<2.0.0')], b1: [], 'b2.0.0-rc': [] }, ['a'], 'a1 b2.0.0-rc'],
    ['on a label', { a1: [label('olm.label.required', 'db')], b1: [label('olm.label', 'db')] }, ['a'], 'a1 b1'],
    ['on a label that nothing has', { a1: [label('olm.label.required', 'db')], b1: [label('olm.label', 'ui')] }, ['a'], '!a'],
    ['has dependencies of its own', { a1: [needs('b')], b1: [needsApi('K')], c1: [provides('K')] }, ['a'], 'a1 b1 c1'],
    ['may be met by the dependent itself', { a1: [needsApi('K'), provides('K')], b1: [provides('K')] }, ['a'], 'a1'],
    ['may form a cycle', { a1: [needs('b')], b1: [needs('a')] }, ['a'], 'a1 b1'],
    ['takes an older entry that has the API', { ...wantsK, b1: [provides('K')], b2: [] }, ['a'], 'a1 b1'],
    ['never takes a skipped entry', { ...wantsK, b1: [provides('K')], b2: [{ skips: ['b1'] }] }, ['a'], '!a'],
    ['takes the head of overlapping skips', { a1: [needs('b')], b1: [], b2: [{ skips: ['b1'] }], b3: [{ skips: ['b1', 'b2'] }] }, ['a'], 'a1 b3'],
    ['takes a detached bundle last', { a1: [needs('b', '<3.0.0')], b3: [], b2: [{ detached: true }] }, ['a'], 'a1 b2'],
    ['turns to another catalog', { ...wantsK, c1: [provides('K'), needs('z')] }, ['a'], 'a1 x/b1', { catalogs: [offering('x')] }],
    ['prefers priority', wantsK, ['a'], 'a1 y/b1', { catalogs: [offering('x'), offering('y', { priority: 1 })] }],
    ['prefers this namespace at equal priority', wantsK, ['a'], 'a1 y/b1', { catalogs: [offering('x'), offering('y', { namespace: 'team' })] }],
    ['prefers the first catalog by name after that', wantsK, ['a'], 'a1 x/b1', { catalogs: [offering('y'), offering('x')] }],
    ["prefers the dependent's catalog to priority", { ...wantsK, c1: [provides('K')] }, ['a'], 'a1 c1', { catalogs: [offering('x', { priority: 9 })] }],
    ['prefers the default channel', { ...wantsK, b1: [provides('K')], b2: [fast, provides('K')] }, ['a'], 'a1 b1'],
    ["prefers any package's default channel", { ...wantsK, b1: [], b2: [fast, provides('K')], c1: [provides('K')] }, ['a'], 'a1 c1'],
    ['prefers the first package by name', { ...wantsK, c1: [provides('K')], b1: [provides('K')] }, ['a'], 'a1 b1'],
    ['is met by a Subscription on any channel', { a1: [needs('b')], b1: [both] }, ['a', { to: 'b', channel: 'fast' }], 'a1 b1'],
    ['is met by an unsubscribed CSV', { ...wantsK, b1: [provides('K')] }, ['a'], 'a1', { installed: [csv('u1', [provides('K')])] }],
    ['is met by an operator elsewhere', { ...wantsK, b1: [provides('K')] }, ['a'], 'a1', { installed: [csv('b1', [provides('K'), needs('z')], 'other')] }],
    ['is installed here if the one elsewhere does not fit', { a1: [needs('b', '2.0.0')], b2: [provides('K')] }, ['a'], 'a1 b2', { installed: [csv('b1', [provides('K')], 'other')] }],
    ['of an installed operator is installed again', { a1: [needs('b')], b1: [] }, ['a1'], 'b1'],
    ['never takes a second bundle of a package', { a1: [provides('K'), provides('L')], a2: [needsApi('K'), needsApi('L')], b1: [provides('K')], c1: [provides('L')] }, ['a'], 'a2 b1 c1'],
    ['that a policy forbids gives way to the next', { ...wantsK, b1: [provides('K')], c1: [provides('K')] }, ['a'], 'a1 c1', noB],
    ['that a policy forbids is still used if it is installed', { ...wantsK, b1: [provides('K')], c1: [provides('K')] }, ['a'], 'a1', { ...noB, installed: ['b1'] }],
    ['respects install modes', { a1: [needs('b')], b1: [], b2: [{ installModes: [] }] }, ['a'], 'a1 b1', { installModes: ['OwnNamespace'] }],
    ['with `all` needs one bundle', { a1: [constraint(all({ package: range('b') }, api('K'), api('L')))], b1: [provides('K'), provides('L')], b2: [provides('K')], c1: [provides('L')] }, ['a'], 'a1 b1'],
    ['with `any` takes either', { a1: [constraint(any(api('K'), api('L')))], c1: [provides('K')], b1: [provides('L')] }, ['a'], 'a1 b1'],
    ['with `not` narrows', { a1: [constraint(all(api('K'), not(api('L'), api('M'))))], b1: [provides('K'), provides('M')], c1: [provides('K')] }, ['a'], 'a1 c1'],
    ['with `not` alone forbids nothing', { a1: [constraint(not(api('K')))], b1: [provides('K')] }, ['a', 'b'], 'a1 b1'],
    ['with an empty `all` is met', { a1: [constraint(all())] }, ['a'], 'a1'],
    ['with an empty `any` is not', { a1: [constraint(any())] }, ['a'], '!a'],
    ['with several keys goes by the first', { a1: [constraint({ package: range('z'), gvk: gvk('K') })], b1: [provides('K')] }, ['a'], 'a1 b1'],
    ['may be spelt in any case', { a1: [constraint({ Package: { PackageName: 'b', versionrange: '1.0.0' } })], b1: [] }, ['a'], 'a1 b1'],
    ['that is malformed rules out only its own bundle', { a1: [needs('b')], b1: [], b2: [constraint({ nope: {} })], b3: [needs('c', '^1')] }, ['a'], 'a1 b1'],
    ['that is malformed does not fail an installed operator', { a1: [needs('c', '^1')], a2: [] }, ['a1'], 'a2'],
  ]);
});

describe('a channel with no order', () => {
  // prettier-ignore
  table([
    ['has no head', { a1: [{ replaces: 'a2' }], a2: [], b1: [] }, ['a', 'b'], 'b1 !a'],
    ['has a cycle below the head', { a1: [{ replaces: 'a2' }], a2: [], a3: [] }, ['a'], '!a'],
    ['has two chains', { a1: [], a2: [], a3: [{ replaces: undefined }], a4: [] }, ['a'], '!a'],
    ['does not spoil another', { a1: [], a2: [{ replaces: undefined }], a3: [fast] }, [{ to: 'a', channel: 'fast' }], 'a3'],
  ]);
});

describe('the search', () => {
  // prettier-ignore
  table([
    ['uses one bundle for two requirements', { a1: [needsApi('K'), needsApi('L')], b1: [provides('L')], c1: [provides('K'), provides('L')] }, ['a'], 'a1 c1'],
    ['puts preference before size', { a1: [], a2: [needs('b'), needs('c')], b1: [], c1: [] }, ['a'], 'a2 b1 c1'],
    ['serves Subscriptions before dependencies', { a1: [needs('b')], b1: [], b2: [needs('c', '1.0.0')], c1: [], c2: [] }, ['a', 'c'], 'a1 b1 c2'],
    ['goes breadth first', { a1: [needs('b'), needs('c')], b1: [needs('d')], c1: [], c2: [provides('K')], d1: [], d2: [provides('K')] }, ['a'], 'a1 b1 c2 d1'],
    ['backs out of a dead end', { a1: [needs('b'), needs('c')], b1: [], b2: [provides('K')], b3: [needs('d', '1.0.0')], c1: [provides('K'), needs('d', '2.0.0')], d1: [], d2: [] }, ['a'], 'a1 b1 c1 d2'],
  ]);
});

describe('an installed CSV', () => {
  const bare = (name, version = '1.0.0', properties: any[] = []) => ({
    name,
    namespace: 'team',
    version,
    properties,
  });
  const owningK = (properties?) => {
    const annotations = properties && { [PROPERTIES_ANNOTATION]: JSON.stringify({ properties }) };
    const owned = [{ name: 'ks.x.io', version: 'v1', kind: 'K' }];
    const object: any = { metadata: { annotations }, spec: { customresourcedefinitions: { owned } } };
    return { installed: [bare('u1', '1.0.0', propertiesOfCsv(object))] };
  };
  const wanting = { a1: [needsApi('K')], b1: [needsApi('L')], c1: [needs('u', '1.0.0')] };
  // prettier-ignore
  table([
    ['provides what its annotation says, and nothing else', wanting, ['a', 'b'], 'b1 !a', owningK([provides('L')])],
    ['with no annotation provides the CRDs that it owns', wanting, ['a', 'b', 'c'], 'a1 !b !c', owningK()],
    ['with no annotation is of the package that it is subscribed to', { ...wanting, u1: [] }, ['a', 'c', 'u1'], 'a1 c1', owningK()],
    ['takes the package of its Subscription', { a1: [], b1: [needs('a', '1.0.0')] }, ['a1', 'b'], 'b1', { installed: [bare('a1')] }],
    ['keeps the package of its Subscription from a second copy', { a1: [], a2: [{ channels: ['x'] }], b1: [needs('a', '2.0.0')] }, [{ to: 'a1', channel: 'stable' }, 'b'], '!b', { installed: [bare('a1')] }],
    ['keeps the package of its Subscription from a second Subscription', { a1: [], a2: [fast] }, [{ to: 'a1', channel: 'stable' }, { to: 'a', name: 'again', channel: 'fast' }], '!again', { installed: [bare('a1')] }],
    ['takes the package of a paused Subscription', { a1: [], b1: [needs('a')] }, [{ to: 'a1', paused: true }, 'b'], 'b1', { installed: [bare('a1')] }],
    ['has no package if its Subscriptions disagree', { a2: [{ channels: ['x'] }], c2: [], b1: [needs('a', '1.0.0')] }, ['a1', { to: 'a1', name: 'c', package: 'c' }, 'b'], '!b', { installed: [bare('a1')] }],
    ['with no version is in no range', { a2: [{ skipRange: '<2.0.0' }] }, ['a1'], '', { installed: [bare('a1', '')] }],
    ['with no version is still replaced by name', chain, ['a1'], 'a2', { installed: [bare('a1', '')] }],
    ['with a loose version is understood', { a2: [{ skipRange: '1.0.0' }] }, ['a1'], 'a2', { installed: [bare('a1', 'v1.0')] }],
    ['with no package and no Subscription is in no one\'s way', chain, ['a'], 'a3', { installed: [bare('a1')] }],
    ['with no Subscription keeps its package', chain, ['a'], '!a', { installed: ['a1'] }],
    ['with no Subscription keeps its API', { a1: [provides('K')] }, ['a'], '!a', { installed: [csv('u1', [provides('K')])] }],
    ['that was never cleared away blocks its successor', chain, ['a2'], '!a', { installed: ['a1'] }],
    ['in another namespace is in no one\'s way', { a1: [provides('K')] }, ['a'], 'a1', { installed: [csv('a1', [provides('K')], 'other')] }],
  ]);
});

describe('a failure', () => {
  const rivals = { a1: [provides('K')], b1: [provides('K')], c1: [provides('K')], d1: [] };
  // prettier-ignore
  table([
    ['leaves the others alone', { a1: [needs('c'), needs('z')], b1: [needs('c')], c1: [] }, ['a', 'b', 'missing'], 'b1 c1 !a !missing'],
    ['hits only the newcomer', rivals, ['a', 'b1', 'd'], 'd1 !a'],
    ['lets the incumbent upgrade', { ...rivals, b2: [provides('K')] }, ['a', 'b1'], 'b2 !a'],
    ['is avoided by holding an upgrade back', { a1: [needs('b', '1.0.0')], b1: [], b2: [] }, ['a', 'b1'], 'a1'],
    ['hits two newcomers that exclude each other', rivals, ['a', 'b', 'd'], 'd1 !a !b'],
    ['hits all three', rivals, ['a', 'b', 'c', 'd'], 'd1 !a !b !c'],
    ['spares the rival of one that is doomed anyway', { ...rivals, a1: [provides('K'), needs('d')], d1: [needs('z')] }, ['a', 'b'], 'b1 !a'],
    ['spares the rival of one that loses to an incumbent', { a1: [provides('K'), provides('L')], b1: [provides('K')], c1: [provides('L')] }, ['a', 'b', 'c1'], 'b1 !a'],
    ['holds up a dependent, in place of installing behind its back', { a1: [], a2: [needs('b')], b1: [] }, ['a', { to: 'b', channel: 'typo' }], '!a !b'],
    ['leaves an installed operator in use', { a1: [needs('b')], c1: [provides('K')] }, ['a', 'b1', 'c'], 'a1 !b !c', { installed: [csv('b1', [provides('K')])] }],
    ['leaves its requirements in force', { a1: [], a2: [] }, ['a1', 'b1'], '!b', { installed: [csv('b1', [needs('a', '1.0.0')])] }],
    ['installs nothing for a Subscription that failed', { a1: [] }, ['b1'], '!b', { installed: [csv('b1', [needs('a')])] }],
    ['of an installed operator spares its dependents', { a1: [needs('b')], a2: [needs('b')], b1: [needs('z')] }, ['a1', 'b1'], 'a2 !b'],
    ['of an installed operator spares its providers', { a1: [needs('b', '>=3.0.0')], b1: [], b2: [], b3: [] }, ['a1', 'b1'], 'b2 !a'],
    ['of an unsubscribed CSV fails no one', chain, ['a1'], 'a2', { installed: [csv('u1', [needs('z')])] }],
    ['hits both of two installed operators that clash', rivals, ['a1', 'b1', 'c', 'd'], 'd1 !a !b !c'],
  ]);

  test('is shared by newcomers that exclude each other', async () => {
    const { failed } = await resolveWorld({ bundles: rivals, subscribe: ['b', 'a'] });
    expect(failed).toMatchObject([
      { subscriptions: ['a', 'b'], failure: { reason: 'ConstraintsNotSatisfiable' } },
    ]);
  });
});

describe('a catalog that was never read', () => {
  const later = { catalogs: [unread('later')] };
  const from = { catalog: { name: 'later', namespace: 'olm' } };
  const elsewhere = (priority) => ({
    catalogs: [unread('later'), catalog({ b1: [] }, { name: 'x', priority })],
  });
  // prettier-ignore
  table([
    ['holds up its own Subscriptions', chain, [{ to: 'b', ...from }, 'a'], 'a3 !b', later],
    ['does not hold up a dependency from the same catalog', { a1: [needs('b')], b1: [] }, ['a'], 'a1 b1', later],
    ['does not hold up one from a better catalog', { a1: [needs('b')] }, ['a'], 'a1 x/b1', elsewhere(1)],
    ['holds up one from a worse catalog', { a1: [needs('b')], c1: [] }, ['a', 'c'], 'c1 !a', elsewhere(-1)],
    ['holds up a fall back to an older version', { a1: [], a2: [needsApi('K')] }, ['a'], '!a', later],
    ['does not hold up a version that is doomed anyway', { a1: [], a2: [needsApi('K'), provides('L')] }, ['a'], 'a1', { ...later, installed: [csv('u1', [provides('L')])] }],
    ['cannot offer a second version of what is installed', { a1: [], a2: [needs('u', '2.0.0')] }, ['a'], 'a1', { ...later, installed: [csv('u1')] }],
    ['holds up the upgrade, not the dependent that it would strand', { b1: [provides('K')], b2: [], a1: [needsApi('K')] }, ['a1', 'b1'], '!b', later],
    ['holds up a search of all catalogs that it would win', chain, [{ to: 'a', catalog: undefined }], '!a', later],
    ['does not hold up one that it would lose', chain, [{ to: 'a', catalog: undefined }], 'a3', { catalogs: [unread('later', { priority: -1 })] }],
  ]);

  test('is an error, for dependents too', async () => {
    const { failed } = await resolveWorld({
      bundles: { a1: [needs('b')], b1: [] },
      subscribe: ['a', { to: 'b', ...from }],
      ...later,
    });
    expect(failed.map(({ failure }) => failure.reason)).toEqual([
      'ErrorPreventedResolution',
      'ErrorPreventedResolution',
    ]);
  });
});
