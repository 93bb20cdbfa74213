import { expect, test } from 'vitest';
import { permissionsOutside } from '../../src/apply/remove/permissions.ts';
import { commonTargets, groupsFor, selectorByName, stillTargeted } from '../../src/check/retained-scope.ts';
import { identityOf } from '../../src/meta/resource.ts';
import { matches } from '../../src/meta/selector.ts';
import { withApprovedPermissions } from '../../src/plan/without-bundle.ts';
import { renderPermissions } from '../../src/render/rbac.ts';
import { bundle, rule } from '../support/bundles.ts';
import { operatorGroup } from '../support/team.ts';

const NO_NAMESPACES = { get: () => undefined, list: () => [] };
const listing = (...targetNamespaces) => ({ targetNamespaces });

test.each<[string, string[], object, string[]]>([
  ['widened', ['a'], { own: listing('a', 'b') }, ['a']],
  ['made global', ['a'], { own: {} }, ['a']],
  ['moved', ['a', 'b'], { own: listing('b', 'c') }, ['b']],
  ['narrowed from global', [''], { own: listing('a') }, ['a']],
  ['selecting nothing', ['a'], { own: { selector: { matchLabels: { no: 'ne' } } } }, []],
  [
    'with a broken selector',
    ['a'],
    { own: { selector: { matchExpressions: [{ key: 'k', operator: 'Is' }] } } },
    ['a'],
  ],
  ['with a malformed list', ['a', 'b', 'c'], { own: listing('a,b') }, ['a', 'b']],
  ['deleted', ['a', 'b'], {}, ['a', 'b']],
  ['beside a second', ['a', 'b'], { own: listing('a'), second: {} }, ['a']],
  ['followed by two', ['a', 'b', 'c'], { one: listing('a'), two: listing('b') }, ['a', 'b']],
])('what is kept under a group that is %s', (_, accepted, specs, kept) => {
  const groups: any[] = Object.entries(specs).map(([name, spec]) => operatorGroup(spec, name));
  const targets = commonTargets(accepted, stillTargeted(groupsFor('own', groups), NO_NAMESPACES));
  expect(targets).toEqual(kept);
  const isSelected = (name) =>
    matches(selectorByName(targets) ?? {}, { 'kubernetes.io/metadata.name': name });
  expect(['a', 'b', 'c'].filter(isSelected)).toEqual(kept);
});

const csvOf = (options): any => {
  const { csv } = bundle('db', '1.0.0', options);
  return { ...csv, metadata: { ...csv.metadata, namespace: 'home' } };
};
const scopeOf = (...targets) => ({ namespace: 'home', group: 'own', targets, liveTargets: targets });
const entriesOf = (csv, scope): any[] =>
  renderPermissions({ csv, bundle: { csv, crds: [], others: [] }, scope, overrides: {} }).map(
    ({ object, purpose }) => ({ ...object, purpose }),
  );

test.each<[string[], object, string[]]>([
  [['a', 'b'], { targets: ['a', 'b'] }, []],
  [['a', 'b'], { targets: ['a'] }, ['Role b', 'RoleBinding b']],
  [['a', 'b'], { targets: [''] }, []],
  [[''], { targets: ['a'] }, ['ClusterRole', 'ClusterRoleBinding']],
  [['a'], { targets: ['a'], closed: ['b'] }, ['Role b']],
])('applied in %j and now in %j, an operator loses %j', (applied, remaining, lost) => {
  const inB = (apiVersion, kind) => ({
    apiVersion,
    kind,
    metadata: { name: 'shipped', namespace: 'b' },
    purpose: 'shipped',
  });
  const entries = [
    ...entriesOf(csvOf({ clusterRules: [rule('nodes', 'get')] }), scopeOf(...applied)),
    inB('rbac.authorization.k8s.io/v1', 'Role'),
    inB('v1', 'ConfigMap'),
  ];
  const beyond = permissionsOutside({ namespace: 'home', targets: [], ...remaining }, entries, []);
  expect(beyond.map(({ kind, metadata }) => `${kind} ${metadata.namespace ?? ''}`.trim())).toEqual(lost);
});

test.each([
  ['unedited', { rules: [rule('pods', 'get')] }, [1, 0]],
  ['with another verb', { rules: [rule('pods', 'get', 'delete')] }, [0, 0]],
  [
    'with the same rule cluster-wide',
    { rules: [rule('pods', 'get')], clusterRules: [rule('pods', 'get')] },
    [1, 0],
  ],
])('the inventory proves the permissions of a CSV that is %s', (_, edited, counts) => {
  const scope = scopeOf('');
  const entries = new Map(
    entriesOf(csvOf({ rules: [rule('pods', 'get')] }), scope).map((entry) => [identityOf(entry), entry]),
  );
  const { spec } = withApprovedPermissions(csvOf(edited), scope, { entries }).spec.install;
  expect([spec?.permissions?.length ?? 0, spec?.clusterPermissions?.length ?? 0]).toEqual(counts);
});
