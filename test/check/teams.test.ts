import { expect, test } from 'vitest';
import { governorOf, parseGovernors } from '../../src/check/policy/lapse.ts';
import { isAnotherTeams } from '../../src/check/policy/teams.ts';
import { matches } from '../../src/meta/selector.ts';
import { teamPolicy } from '../support/policies.ts';

const by = (name, matchLabels, spec = {}) =>
  teamPolicy(name, { namespaceSelector: { matchLabels }, ...spec });
const POLICIES = {
  a: teamPolicy('a'),
  b: teamPolicy('b'),
  own: by('own', { own: 'yes' }),
  gold: by('gold', { tier: 'gold' }),
  tiers: teamPolicy('tiers', {
    namespaceSelector: { matchExpressions: [{ key: 'tier', operator: 'In', values: ['tin', 'gold'] }] },
  }),
  all: by('all', {}),
  baseline: by('baseline', { env: 'live' }, { members: [] }),
  rest: teamPolicy('rest', {
    namespaceSelector: { matchExpressions: [{ key: 'team', operator: 'NotIn', values: ['a'] }] },
  }),
};

/** A namespace is given by its labels, and by the policies that have lapsed there in brackets. */
function membership(text, policies) {
  const labels = Object.fromEntries([...text.matchAll(/(\w+)=(\w+)/g)].map(([, key, value]) => [key, value]));
  const selecting = policies.filter(({ spec }) => matches(spec.namespaceSelector, labels));
  const lapsed = [...text.matchAll(/\((\w*)\)/g)].flatMap(([, name]) =>
    name ? governorOf(POLICIES[name]) : parseGovernors('true'),
  );
  return { labels, selecting, governors: [...selecting.map((policy) => governorOf(policy)), ...lapsed] };
}

test.each([
  ['the same team', 'a b', 'team=a', 'team=a', false],
  ['another team', 'a b', 'team=a', 'team=b', true],
  ['another team under a shared policy', 'a b all', 'team=a', 'team=b', true],
  ['another team, once the first policy is deleted', 'b', 'team=a (a)', 'team=b', true],
  ['the same, though it is still recorded there', 'b', 'team=a (a)', 'team=b (a)', true],
  ['a team that selects by another label', 'a own', 'team=a', 'own=yes', true],
  ['the same under a baseline', 'a own baseline', 'team=a env=live', 'own=yes env=live', true],
  ['not while the first policy is recorded there', 'a own', 'team=a', 'own=yes (a)', false],
  ['a mistyped label', 'a b', 'team=a', 'team=x (a)', false],
  ['a mistyped label beside a further policy', 'a gold', 'team=a', 'team=x tier=gold (a)', false],
  ['a mistyped label that a policy for the rest selects', 'a rest', 'team=a', 'team=x (a)', false],
  ['a mistyped label at home', 'a b', 'team=x (a)', 'team=a', false],
  ['a deleted policy', 'b', 'team=a (a)', 'team=a (a)', false],
  ['a further policy at home', 'a gold', 'team=a tier=gold', 'team=a', false],
  ['a further policy for each', 'a gold own', 'team=a tier=gold', 'team=a own=yes', false],
  ['a lapsed policy that is lifted there first', 'a gold', 'team=a (all)', 'team=a tier=gold', false],
  [
    'a deleted policy that selected by the same label as a further one',
    'a gold',
    'team=a tier=tin (tiers)',
    'team=a tier=gold (tiers)',
    false,
  ],
  [
    'another team under a shared policy with members',
    'b gold',
    'team=a tier=gold (a)',
    'team=b tier=gold',
    true,
  ],
  ['a lapse that 0.1.0 recorded with no name', 'a', 'team=x ()', 'team=a', false],
  ['a namespace with no policy', 'a', 'team=a', '', false],
])('%s', (_, names, home, other, expected) => {
  const policies = names.split(' ').map((name) => POLICIES[name]);
  expect(isAnotherTeams(membership(other, policies), membership(home, policies))).toBe(expected);
});
