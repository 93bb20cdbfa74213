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
