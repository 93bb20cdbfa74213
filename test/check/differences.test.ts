import { expect, test } from 'vitest';
import { differences } from '../../src/check/differences.ts';

const rbac = (kind, namespace, body) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  metadata: { name: 'r', namespace },
  ...body,
});
const granting = (namespace, ...rules) => {
  const kind = namespace ? 'Role' : 'ClusterRole';
  return [
    rbac(kind, namespace, { rules }),
    rbac(`${kind}Binding`, namespace, { roleRef: { kind, name: 'r' } }),
  ];
};
const on = (resource, verbs, more = {}) => ({ apiGroups: [''], resources: [resource], verbs, ...more });
const pods = on('pods', ['get']);

test.each([
  ['a verb', granting('a', pods), granting('a', on('pods', ['get', 'list'])), ['in a: pods (list)'], []],
  ['a wildcard', granting('a', pods), granting('a', on('*', ['get'])), ['in a: * (get)'], []],
  ['a wider place', granting('a', pods), granting(undefined, pods), ['cluster-wide: pods (get)'], []],
  ['a name', granting('a', pods), granting('a', { ...pods, resourceNames: ['x'] }), [], ['in a: pods (get)']],
  [
    'a subresource',
    [],
    granting('a', on('jobs/status', ['get'], { apiGroups: ['batch'] })),
    ['in a: jobs.batch/status (get)'],
    [],
  ],
  [
    'a path',
    [],
    granting(undefined, { nonResourceURLs: ['/metrics'], verbs: ['get'] }),
    ['cluster-wide: /metrics (get)'],
    [],
  ],
  ['a role that is bound to nobody', [], granting('a', pods).slice(0, 1), [], []],
  [
    "someone else's role",
    [],
    [rbac('ClusterRoleBinding', undefined, { roleRef: { kind: 'ClusterRole', name: 'cluster-admin' } })],
    ['cluster-wide: all that ClusterRole cluster-admin grants'],
    [],
  ],
])('permissions that differ by %s', (_, before, after, permissionsGained, permissionsLost) => {
  expect(differences(before, after)).toMatchObject({ permissionsGained, permissionsLost });
});

const bound = (name) => [rbac('ClusterRoleBinding', undefined, { roleRef: { kind: 'ClusterRole', name } })];

test.each([
  [
    'only the resource that earns it',
    granting('a', on('pods', ['get'], { resources: ['pods', 'secrets'] })),
    { 'in a: secrets (get)': ['can read Secrets'] },
  ],
  ['nothing that is ordinary work in a namespace', granting('a', on('pods', ['create'])), {}],
  [
    'the same when it is cluster-wide',
    granting(undefined, on('pods', ['create'])),
    { 'cluster-wide: pods (create)': ['can run pods as any ServiceAccount'] },
  ],
  ['no Secret that is named', granting('a', on('secrets', ['get'], { resourceNames: ['own'] })), {}],
  ['no path', granting(undefined, { nonResourceURLs: ['*'], verbs: ['*'] }), {}],
  [
    'a right to everything',
    granting(undefined, on('*', ['*'], { apiGroups: ['*'] })),
    { 'cluster-wide: *.* (*)': ['can do anything'] },
  ],
  [
    'a built-in role',
    [...bound('cluster-admin'), ...bound('view')],
    { 'cluster-wide: all that ClusterRole cluster-admin grants': ['can do anything'] },
  ],
  [
    'a role that aggregates',
    [...bound('r'), rbac('ClusterRole', undefined, { aggregationRule: {} })],
    { 'cluster-wide: all that ClusterRole r grants': ['grows with the roles that it aggregates'] },
  ],
])('risks mark %s', (_, objects, marks) => {
  const expected = Object.entries(marks).map(([permission, risks]) => ({ permission, risks }));
  expect(differences([], objects)).toMatchObject({ risksGained: expected, risksLost: [] });
  expect(differences(objects, [])).toMatchObject({ risksGained: [], risksLost: expected });
  expect(differences(objects, objects)).toMatchObject({ risksGained: [], risksLost: [] });
});
