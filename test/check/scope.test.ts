import { describe, expect, test } from 'vitest';
import { checkInstallModes, covers, modesFor, scopeOf } from '../../src/check/scope.ts';
import { rejectionOf, scopeFor } from '../render/rendering.ts';
import { bundle } from '../support/bundles.ts';

const existing: any[] = [
  { metadata: { name: 'web', labels: { team: 'shop' } } },
  { metadata: { name: 'home' } },
  { metadata: { name: 'leaving', labels: { team: 'shop' }, deletionTimestamp: '2020-01-01T00:00:00Z' } },
];
const namespaces = {
  list: () => existing,
  get: ({ name }) => existing.find(({ metadata }) => metadata.name === name),
};
const group = (spec, name = 'group'): any => ({ metadata: { name, namespace: 'home', uid: '1234' }, spec });
const BY_UID = { matchLabels: { 'olm.operatorgroup.uid/1234': '' } };
const BY_TEAM = { matchLabels: { team: 'shop' } };

test.for<any>([
  [undefined, [''], [], undefined],
  [{ targetNamespaces: [], selector: { matchLabels: {} } }, [''], [], undefined],
  [
    { targetNamespaces: ['web', 'home', 'web', 'absent'] },
    ['absent', 'home', 'web'],
    ['home', 'web'],
    BY_UID,
  ],
  [{ selector: BY_TEAM }, ['leaving', 'web'], ['web'], BY_TEAM],
  [{ selector: BY_TEAM, targetNamespaces: ['home'] }, ['home'], ['home'], BY_UID],
  [{ selector: { matchLabels: { team: 'none' } } }, [], [], { matchLabels: { team: 'none' } }],
])('a group with %j targets %j', ([spec, targets, liveTargets, selector]) => {
  expect(scopeOf('home', [group(spec)], namespaces)).toEqual({
    namespace: 'home',
    group: 'group',
    targets,
    liveTargets,
    selector,
  });
});

test.for<any>([
  [[], /^NoOperatorGroup: Namespace home has no/],
  [[group({}, 'b'), group({}, 'a')], /^TooManyOperatorGroups: .* 2 OperatorGroups, a and b,/],
  [[group({ targetNamespaces: ['web', ''] })], /^UnsupportedOperatorGroup: .* contains an empty name/],
  [
    [group({ targetNamespaces: ['web,kube-system'] })],
    /^UnsupportedOperatorGroup: .*"web,kube-system" is not a namespace's name/,
  ],
  [
    [group({ selector: { matchExpressions: [{ key: 'team', operator: 'Like' }] } })],
    /^UnsupportedOperatorGroup: .* in spec.selector/,
  ],
])('groups %j give no scope', ([groups, rejection]) => {
  expect(rejectionOf(() => scopeOf('home', groups, namespaces))).toMatch(rejection);
});

describe('install modes', () => {
  test.for([
    [[''], ['AllNamespaces']],
    [['home'], ['OwnNamespace']],
    [['web'], ['SingleNamespace']],
    [['jobs', 'web'], ['MultiNamespace']],
    [
      ['home', 'web'],
      ['MultiNamespace', 'OwnNamespace'],
    ],
  ])('targets %j need %j', ([targets, modes]) => {
    expect(modesFor(scopeFor(targets))).toEqual(modes);
  });

  const mode = (type, supported = true) => ({ type, supported });
  const outcome = (installModes, targets) =>
    rejectionOf(() =>
      checkInstallModes(bundle('shop', '1.0.0', { installModes }).csv as any, scopeFor(targets)),
    );

  test('need not all be listed', () => {
    expect(outcome([mode('OwnNamespace')], ['home'])).toBeUndefined();
  });

  test.for<any>([
    [
      [mode('OwnNamespace')],
      [''],
      /^UnsupportedOperatorGroup: .* needs install mode AllNamespaces, but shop.v1.0.0 supports OwnNamespace\./,
    ],
    [
      [mode('MultiNamespace'), mode('OwnNamespace', false)],
      ['home', 'web'],
      /needs install mode OwnNamespace,/,
    ],
    [undefined, ['home'], /supports none\./],
    [
      [mode('OwnNamespace'), mode('OwnNamespace', false)],
      ['home'],
      /^InvalidInstallModes: .* OwnNamespace twice/,
    ],
    [[mode('OwnNamespace')], [], /^NoTargetNamespaces/],
  ])('%j do not fit %j', ([modes, targets, rejection]) => {
    expect(outcome(modes, targets)).toMatch(rejection);
  });
});

test.for<any>([
  [[''], ['a'], true],
  [[''], [''], true],
  [['a', 'b'], ['b'], true],
  [['a'], ['a', 'b'], false],
  [['a'], [''], false],
])('whether %j covers %j is %s', ([outer, inner, expected]) => {
  expect(covers(outer, inner)).toBe(expected);
});
