import fc from 'fast-check';
import { expect, test } from 'vitest';
import { explain } from '../../src/resolve/explain.ts';
import { search } from '../../src/resolve/solver/search.ts';
import { needs, outcomeOf, provides, resolveWorld, selectionsOf } from './world.ts';

const SIZE = 30;
const need = fc.uniqueArray(fc.nat(SIZE - 1), { minLength: 2, maxLength: 4 }).map((options) => ({ options }));
const option = fc.record({
  needs: fc.array(need, { maxLength: 3 }),
  claims: fc.uniqueArray(fc.nat(17).map(String), { minLength: 1, maxLength: 3 }),
});
const problems = fc.tuple(
  fc.array(need, { minLength: 2, maxLength: 5 }),
  fc.array(option, { minLength: SIZE, maxLength: SIZE }),
);

function backtrack([front, ...rest], options, chosen: number[] = []) {
  if (!front) return chosen.toSorted();
  if (front.options.some((id) => chosen.includes(id))) return backtrack(rest, options, chosen);
  for (const id of front.options) {
    if (chosen.some((other) => options[other].claims.some((claim) => options[id].claims.includes(claim))))
      continue;
    const solution = backtrack([...rest, ...options[id].needs], options, [...chosen, id]);
    if (solution) return solution;
  }
  return undefined;
}

test('learning changes nothing about the answer, and a refutation stands on its own premises', () => {
  const outcomes = { solved: 0, refuted: 0 };
  const property = fc.property(problems, ([goals, options]) => {
    const rules = {
      needsOf: (id) => options[id].needs,
      claimsOf: (id) => options[id].claims,
      tolerates: () => false,
    };
    const outcome: any = search(goals, rules, Infinity);
    outcomes[outcome.kind]++;
    expect(outcome.choices && [...new Set(outcome.choices.values())].sort()).toEqual(
      backtrack(goals, options),
    );
    if (outcome.kind === 'solved') return true;

    const used = (all) => all.filter((each) => outcome.needs.includes(each));
    const claimsOf = (id) =>
      outcome.clashes.filter(({ between }) => between.includes(id)).map(({ claim }) => claim);
    const premises = options.map((each, id) => ({ needs: used(each.needs), claims: claimsOf(id) }));
    return backtrack(used(goals), premises) === undefined;
  });
  fc.assert(property, { seed: 1, numRuns: 1500 });
  expect(Math.min(outcomes.solved, outcomes.refuted)).toBeGreaterThan(200);
});

const letters = (count) =>
  Array.from({ length: count }, (_, index) => `p${String.fromCodePoint(97 + index)}`);
const versions = (name, count, traitsOf) =>
  Array.from({ length: count }, (_, index) => [`${name}${index + 1}`, traitsOf(index + 1)]);

test('a conflict is not found again for every choice that has no part in it', async () => {
  // Plain backtracking would try 9^20 combinations of the bystanders before it changed the version of x.
  const bystanders = letters(20);
  const bundles = Object.fromEntries([
    ['a1', ['x', ...bystanders, 'y'].map((name) => needs(name))],
    ...versions('x', 9, (n) => (n > 1 ? [provides('K')] : [])),
    ...bystanders.flatMap((name) => versions(name, 9, () => [])),
    ...versions('y', 9, () => [needs('z')]),
    ...versions('z', 9, () => [provides('K')]),
  ]);
  expect(await outcomeOf({ bundles, subscribe: ['a'] })).toBe(
    ['a1', ...bystanders.map((name) => `${name}9`), 'x1', 'y9', 'z9'].join(' '),
  );
});

test('a problem that is too hard fails alone, and says so', async () => {
  // Sixteen pigeons in fifteen holes: no proof of this kind is short.
  const pigeons = letters(16);
  const bundles = Object.fromEntries([
    ['hard1', pigeons.map((name) => needs(name))],
    ...pigeons.flatMap((name) => versions(name, 15, (n) => [provides(`Hole${n}`)])),
    ['a1', []],
    ['z1', []],
    ['z2', [needs('y')]],
    ['y1', [needs('missing')]],
  ]);
  const resolution = await resolveWorld({ bundles, subscribe: ['a', 'hard', 'z'] });
  expect(selectionsOf(resolution).map(({ bundle }) => bundle.name)).toEqual(['a1', 'z1']);
  expect(resolution.failed).toMatchObject([
    { subscriptions: ['hard'], failure: { reason: 'ErrorPreventedResolution' } },
  ]);
  expect(explain(resolution.failed[0].failure)).toMatchInlineSnapshot(`
    "The search for versions of hard and its dependencies that fit together reached its work limit. There may or may not be any.
    To fix this, narrow the search with spec.version, or give some of the dependencies Subscriptions of their own."
  `);
});
