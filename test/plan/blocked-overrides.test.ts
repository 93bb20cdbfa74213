import { expect, test } from 'vitest';
import { Blocker } from '../../src/api/blocker.ts';
import { withAcceptedOverrides } from '../../src/plan/blocked-overrides.ts';

/** Each of the overrides here says how it will be checked: refused outright, or with these objects withheld. */
async function check({ name, checked }: any) {
  if (checked === 'refused') throw new Blocker('PolicyViolation', name);
  const items = ['Service', 'Secret', 'RoleBinding'].map((kind): any => ({
    object: {
      apiVersion: 'v1',
      kind,
      metadata: { name: 'x' },
      content: kind === 'RoleBinding' ? 'same' : name,
    },
  }));
  const withheld = items.filter(({ object }) => checked.includes(object.kind));
  return {
    name,
    objects: items.filter((item) => !withheld.includes(item)),
    withheld,
    warnings: [name] as any,
  };
}

const outcome = (wanted, applied) =>
  withAcceptedOverrides(
    {
      wanted: { name: 'new', checked: wanted } as any,
      applied: applied && { name: 'old', checked: applied },
    },
    check,
  ).then(
    ({ name, warnings, blocker }) =>
      `applies ${name}, ${blocker ? `refuses ${blocker.message}` : `warns of ${warnings.join()}`}`,
    (error) => `throws ${error.message}`,
  );

test.each([
  [[], [], 'applies new, warns of new'],
  [['Service'], [], 'applies old, warns of new'],
  [['Service'], ['Service'], 'applies new, warns of new'],
  [['Service', 'Secret'], ['Service'], 'applies old, warns of new'],
  [['RoleBinding'], [], 'applies new, warns of new'],
  [['Service'], 'refused', 'applies new, warns of new'],
  ['refused', [], 'applies old, refuses new'],
  ['refused', 'refused', 'throws new'],
  ['refused', undefined, 'throws new'],
])('wanted %j after %j', async (wanted, applied, expected) => {
  expect(await outcome(wanted, applied)).toBe(expected);
});
