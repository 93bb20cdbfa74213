import { describe, expect, test } from 'vitest';
import { strandedFinalizersOf } from '../../src/apply/remove/stranded-finalizers.ts';
import { sortUnrecordedRoles } from '../../src/apply/remove/unrecorded-roles.ts';
import { bundle } from '../support/bundles.ts';

function csv(pkg, namespace, targets = namespace): any {
  const properties = [{ type: 'olm.package', value: { packageName: pkg, version: '1.0.0' } }];
  const annotations = {
    'olm.targetNamespaces': targets,
    'operatorframework.io/properties': JSON.stringify({ properties }),
  };
  return { ...bundle(pkg, '1.0.0').csv, metadata: { name: `${pkg}.v1.0.0`, namespace, annotations } };
}

describe('finalizers that nobody runs', () => {
  const [own, helpers] = ['db.example.com/cleanup', 'finalizers.helper.example.com/snapshot'];
  test.each<any>([
    ['no operator', 'a', [own, 'orphan', 'foregroundDeletion'], [], [own]],
    ['an owner of the kind that serves the namespace', 'a', [own, 'other'], [csv('db', 'b', 'a,b')], []],
    ['an owner for all namespaces', 'a', [own], [csv('db', 'b', '')], []],
    ['an owner that serves another namespace', 'a', [own], [csv('db', 'b')], [own]],
    ['any owner of a cluster-scoped object', undefined, [own], [csv('db', 'b')], []],
    ['another operator whose group the finalizer names', 'a', [own, helpers], [csv('helper', 'a')], [own]],
    ['that operator in another namespace', 'a', [helpers], [csv('helper', 'b')], [helpers]],
  ])('with %s', (_, namespace, finalizers, operators, expected) => {
    const object = {
      apiVersion: 'db.example.com/v1',
      kind: 'Widget',
      metadata: { name: 'x', namespace, finalizers },
    };
    expect(strandedFinalizersOf(object, operators)).toEqual(expected);
  });
});

describe('the cluster-wide roles of an operator whose bundle is unknown', () => {
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  const managed = { 'olm.managed': 'true' };
  const ofDb = { ...managed, 'operators.coreos.com/db.a': '' };
  const role = (labels, metadata = {}) => ({
    apiVersion,
    kind: 'ClusterRole',
    metadata: { name: 'role', labels, ...metadata },
  });
  const binding = (labels, ...accounts) => ({
    apiVersion,
    kind: 'ClusterRoleBinding',
    metadata: { name: 'binding', labels },
    roleRef: { kind: 'ClusterRole', name: 'role' },
    subjects: accounts.map((key) => ({
      kind: 'ServiceAccount',
      namespace: key.split('/')[0],
      name: key.split('/')[1],
    })),
  });

  test.each<any>([
    ['labelled for it alone', [role(ofDb), binding(ofDb, 'system/db')], [], ['binding', 'role'], []],
    ['overwritten by OLM for its CSV', [role({ 'olm.owner': 'db.v1.0.0' })], [], ['role'], []],
    [
      'only managed, and bound to its account',
      [role(managed), binding(managed, 'a/db')],
      [],
      ['binding'],
      ['role'],
    ],
    ['only managed, and unbound', [role(managed)], [], [], ['role']],
    [
      "only managed, and bound to another operator's account",
      [role(managed), binding(managed, 'b/other')],
      [csv('other', 'b')],
      [],
      [],
    ],
    ['bound to its account and to a stranger', [binding(managed, 'a/db', 'x/y')], [], [], ['binding']],
    ['bound by an admin', [role(ofDb), binding({}, 'monitoring/prometheus')], [], [], ['role']],
    ['labelled by a user', [role({ 'operators.coreos.com/db.a': '' })], [], [], ['role']],
    ['labelled for two operators', [role({ ...ofDb, 'operators.coreos.com/other.b': '' })], [], [], ['role']],
    ['perhaps shipped by another install too', [role(ofDb)], [csv('db', 'b')], [], ['role']],
    ["another operator's", [role({ ...managed, 'operators.coreos.com/other.b': '' })], [], [], []],
    ["a CRD's", [role(ofDb, { ownerReferences: [{ kind: 'CustomResourceDefinition' }] })], [], [], []],
    [
      "an OperatorGroup's",
      [role({ ...managed, 'olm.owner': 'g', 'olm.owner.kind': 'OperatorGroup' })],
      [],
      [],
      [],
    ],
    ["an admin's", [role({}), binding({}, 'a/db')], [], [], []],
  ])('%s', (_, objects, others, own, left) => {
    const line = [csv('db', 'a')];
    const records: any = {
      csvs: { list: () => [...line, ...others] },
      revisions: { list: () => [], byIndex: () => [] },
    };
    const rbac = {
      roles: objects.filter((one) => !one.roleRef),
      bindings: objects.filter((one) => one.roleRef),
    };
    const sorted = sortUnrecordedRoles(line, rbac, records);
    expect([sorted.own, sorted.left].map((found) => found.map(({ metadata }) => metadata.name))).toEqual([
      own,
      left,
    ]);
  });
});
