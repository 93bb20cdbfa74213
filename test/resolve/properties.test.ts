import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Catalog } from '../../src/catalog/catalog.ts';
import { explain, explainBlocked } from '../../src/resolve/explain.ts';
import { resolve } from '../../src/resolve/resolve.ts';
import { canAllHold, Oracle } from './oracle.ts';
import {
  csv,
  deprecated,
  failedBundle,
  needs,
  needsApi,
  problemOf,
  provides,
  resolveWorld,
  selectionsOf,
  unread,
} from './world.ts';

const PACKAGES = ['a', 'b', 'c', 'd', 'e'];
const apis = fc.constantFrom('K', 'L', 'M');
const trait = fc.oneof(
  {
    weight: 8,
    arbitrary: fc
      .tuple(fc.constantFrom(...PACKAGES), fc.constantFrom('>=1.0.0', '>=2.0.0', '<2.0.0', '<3.0.0', '2.0.0'))
      .map(([name, versions]) => needs(name, versions)),
  },
  { weight: 6, arbitrary: apis.map(provides) },
  { weight: 3, arbitrary: apis.map(needsApi) },
  { weight: 2, arbitrary: fc.constant({ skipRange: '<9.0.0' }) },
  { weight: 2, arbitrary: fc.constantFrom({ channels: ['stable', 'fast'] }, { channels: ['fast'] }) },
  { weight: 1, arbitrary: fc.constant(deprecated) },
);
const pkg = fc.record({
  versions: fc.array(fc.array(trait, { maxLength: 3 }), { minLength: 1, maxLength: 3 }),
  role: fc.constantFrom(
    'absent',
    'absent',
    'absent',
    'new',
    'new',
    'subscribed',
    'subscribed',
    'unsubscribed',
  ),
  at: fc.nat(2),
});
const worlds = fc.tuple(...PACKAGES.map(() => pkg)).map((packages) => {
  const world: any = { bundles: {}, subscribe: [], installed: [] };
  for (const [index, { versions, role, at }] of packages.entries()) {
    const name = PACKAGES[index];
    const current = `${name}${(at % versions.length) + 1}`;
    for (const [rank, traits] of versions.entries()) world.bundles[`${name}${rank + 1}`] = traits;
    if (role === 'unsubscribed') world.installed.push(current);
    else if (role !== 'absent') world.subscribe.push({ to: role === 'new' ? name : current });
  }
  return world;
});

/** `check` says whether the world had what the property is about, so that it cannot pass by never applying. */
async function forAllWorlds(check) {
  let applied = 0;
  const property = fc.asyncProperty(worlds, async (world) => {
    if (await check(world, await resolveWorld(world), new Oracle(world))) applied++;
  });
  await fc.assert(property, { seed: 1, numRuns: 600 });
  expect(applied).toBeGreaterThan(50);
}

test('it finds a solution whenever there is one, and it is the preferred one', () =>
  forAllWorlds((_, resolution, oracle) => {
    const preferred = oracle.preferred();
    expect(preferred !== undefined).toBe(oracle.isSatisfiable());
    if (!preferred) return false;
    expect(resolution.failed).toEqual([]);
    expect(
      selectionsOf(resolution)
        .map(({ bundle, channel }) => `${bundle.name} ${channel}`)
        .sort(),
    ).toEqual(preferred);
    return true;
  }));

test('something fails whenever there is none', () =>
  forAllWorlds((world, { failed }, oracle) => {
    // An unsubscribed CSV can be at fault with no Subscription to fail.
    if (world.installed.length > 0 || oracle.isSatisfiable()) return false;
    expect(failed).not.toEqual([]);
    return true;
  }));

test('each Subscription is in exactly one group', () =>
  forAllWorlds((world, { resolved, failed }) => {
    const names = [...resolved, ...failed].flatMap(({ subscriptions }) => subscriptions);
    expect(names.sort()).toEqual(world.subscribe.map(({ to }) => to[0]));
    return failed.length > 0 && resolved.length > 0;
  }));

test('an operator that is content never fails', () =>
  forAllWorlds((world, { failed }, oracle) => {
    const faults = oracle.faultsOf(oracle.installed.map(({ name }) => name)).join();
    const blamed = failed
      .filter(({ failure }) => failure.kind === 'conflict')
      .flatMap(({ subscriptions }) => subscriptions);
    const failing = world.subscribe.filter(({ to }) => to.length > 1 && blamed.includes(to[0]));
    for (const { to } of failing) expect(faults).toContain(to);
    return failing.length > 0;
  }));

test('any choice of groups can be carried out without breaking anything', () =>
  forAllWorlds((_, { resolved }, oracle) => {
    const before = oracle.installed.map(({ name }) => name);
    const moving = resolved.filter(({ install }) => install.length > 0);
    for (let mask = 1; mask < 2 ** moving.length; mask++) {
      const added = selectionsOf({ resolved: moving.filter((__, index) => mask & (1 << index)) }).map(
        ({ bundle }) => bundle.name,
      );
      const after = [...before.filter((name) => !added.some((other) => other[0] === name[0])), ...added];
      expect(oracle.faultsOf(before)).toEqual(expect.arrayContaining(oracle.faultsOf(after)));
    }
    return moving.length > 1;
  }));

test('the facts of an explanation conflict, and none of its requirements is idle', () =>
  forAllWorlds((_, { resolved, failed }) => {
    const blocked = resolved.flatMap((group) => group.blocked);
    const conflicts = [...failed, ...blocked]
      .map(({ failure }) => failure)
      .filter(({ kind }) => kind === 'conflict');
    for (const { facts } of conflicts) {
      expect(canAllHold(facts), JSON.stringify(facts)).toBe(false);
      for (const fact of facts.filter(({ kind }) => kind === 'requires')) {
        expect(canAllHold(facts.filter((other) => other !== fact)), JSON.stringify(facts)).toBe(true);
      }
    }
    for (const text of [...failed.map(({ failure }) => explain(failure)), ...blocked.map(explainBlocked)]) {
      expect(text).toMatch(/^(.+\.\n){1,6}To fix this, \w.+\w\.$/);
      expect(text).not.toMatch(/undefined| {2}| \./);
    }
    return conflicts.length > 0;
  }));

test('the order of the input does not matter', () =>
  forAllWorlds(async (world, resolution) => {
    const problem = problemOf(world);
    const packages = [...problem.catalogs[0].content.packages.values()].toReversed().map((each) => ({
      ...each,
      bundles: each.bundles.toReversed(),
      channels: each.channels
        .toReversed()
        .map((channel) => ({ ...channel, entries: channel.entries.toReversed() })),
    }));
    const reversed = {
      ...problem,
      catalogs: [{ ...problem.catalogs[0], content: new Catalog({ packages, problems: [] }) }],
      subscriptions: problem.subscriptions.toReversed(),
      installed: problem.installed.toReversed(),
    };
    expect(await resolve(reversed)).toEqual(resolution);
    return problem.subscriptions.length > 1;
  }));

const maybe = (...values) => fc.constantFrom(undefined, undefined, ...values);
const requests = fc.record({
  to: fc.constantFrom(...PACKAGES, 'a1', 'b1', 'b2', 'c1', 'z', 'z1'),
  channel: maybe('stable', 'fast'),
  version: maybe('^1', '>=2', '3.0.0', 'nonsense'),
  startingCSV: maybe('a1', 'b2'),
  paused: maybe(true),
  catalog: fc.constantFrom(
    undefined,
    ...['main', 'main', 'main', 'later'].map((name) => ({ name, namespace: 'olm' })),
  ),
});

test('however muddled a namespace is, each Subscription gets one answer that can be read', async () => {
  const surroundings = fc.record({
    catalogs: fc.subarray([unread('later')]),
    installed: fc.subarray(['a2', 'd1', csv('e1', [provides('K')], 'other')]),
  });
  const kinds = new Set();
  const property = fc.asyncProperty(
    worlds,
    fc.array(requests, { maxLength: 5 }),
    surroundings,
    async ({ bundles }, wanted, rest) => {
      const subscribe = wanted.map((request, index) => ({ ...request, name: `s${index}` }));
      const { resolved, failed } = await resolveWorld({ bundles, subscribe, ...rest });
      expect([...resolved, ...failed].flatMap(({ subscriptions }) => subscriptions).sort()).toEqual(
        subscribe.map(({ name }) => name),
      );

      const packages = selectionsOf({ resolved }).map(({ bundle }) => bundle.package);
      expect(packages).toEqual([...new Set(packages)]);
      const blocked = resolved.flatMap((group) => group.blocked);
      for (const { failure } of [...failed, ...blocked]) kinds.add(failure.kind);
      for (const text of [...failed.map(({ failure }) => explain(failure)), ...blocked.map(explainBlocked)]) {
        expect(text).not.toMatch(/undefined| {2}| \.|\n\./);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 1200 });
  expect(kinds.size).toBeGreaterThan(10);
  expect(kinds).not.toContain('work-limit');
});

test('a change that is advised to a newcomer does resolve it', async () => {
  let advised = 0;
  const limits = fc.array(fc.record({ channel: maybe('stable', 'fast'), version: maybe('1', '2') }), {
    minLength: 5,
  });
  const property = fc.asyncProperty(worlds, limits, async (world, limit) => {
    const subscribe = world.subscribe.map((request, index) => ({
      ...request,
      ...(request.to.length === 1 && limit[index]),
    }));
    const [first, second] = (await resolveWorld({ ...world, subscribe })).failed;
    const { change, subscription } = first?.failure.alternative ?? {};
    const request = subscribe.find(({ to }) => to === first?.subscriptions[0]);
    if (!change || subscription || second || !request) return;

    const changed = change.kind === 'drop' ? { [change.field]: undefined } : { channel: change.channel };
    const incumbents = subscribe.filter(({ to }) => to.length > 1);
    const { failed } = await resolveWorld({
      ...world,
      subscribe: [...incumbents, { ...request, ...changed }],
    });
    expect(failed).toEqual([]);
    advised++;
  });
  await fc.assert(property, { seed: 1, numRuns: 1500 });
  expect(advised).toBeGreaterThan(10);
});

test('following spec.version step by step ends at the best match, and never at a bundle that failed', async () => {
  const entry = fc.constantFrom({}, {}, { skipRange: '<9.0.0' }, { skipRange: '1.0.0' });
  const property = fc.asyncProperty(
    fc.array(entry, { minLength: 8, maxLength: 8 }),
    fc.integer({ min: 1, max: 8 }),
    fc.subarray([2, 3, 4, 5, 6, 7]),
    async (entries, target, failures) => {
      const failed = failures.filter((major) => major !== target).map((major) => `a${major}`);
      const request = {
        version: `>=${target} <${target + 1}`,
        failedBundles: failed.map((name) => failedBundle(name)),
      };
      const bundles = Object.fromEntries(entries.map((edges, index) => [`a${index + 1}`, [edges]]));
      const path = ['a1'];
      for (const to of path) {
        const [step] = selectionsOf(await resolveWorld({ bundles, subscribe: [{ to, ...request }] }));
        if (step && path.length < 20) path.push(step.bundle.name);
      }
      expect(path.at(-1)).toBe(`a${target}`);
      expect(path).toEqual([...new Set(path)].sort());
      expect(path.filter((name) => failed.includes(name))).toEqual([]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
