import { expect, test } from 'vitest';
import { isDenial, isNameTaken } from '../../src/apply/replace/pod-admission.ts';
import { whyPodsWouldBeLost } from '../../src/apply/replace/replacement.ts';
import {
  podOutcomeOf,
  immutableAmong,
  invalidFields,
  strategyPatchFor,
  withImmutableFieldsOf,
} from '../../src/check/replacement.ts';
import { ApiError } from '../../src/kube/errors.ts';

const API_VERSIONS = {
  Job: 'batch/v1',
  Service: 'v1',
  Pod: 'v1',
  Secret: 'v1',
  PersistentVolumeClaim: 'v1',
  RoleBinding: 'rbac.authorization.k8s.io/v1',
  PriorityClass: 'scheduling.k8s.io/v1',
};
const object = (kind, spec = {}): any => ({
  apiVersion: API_VERSIONS[kind] ?? 'apps/v1',
  kind,
  metadata: { name: 'db' },
  spec,
});
const workload = (kind, matchLabels, { labels = matchLabels, image = 'db:1', ...spec }: any = {}) =>
  object(kind, {
    selector: { matchLabels },
    template: { metadata: { labels }, spec: { containers: [{ name: 'db', image }] } },
    ...spec,
  });

const INVALID = 'Deployment.apps "db" is invalid: spec.selector: field is immutable';

test.each([
  [INVALID, ['spec.selector']],
  [`admission webhook "freeze.example.com" denied the request: ${INVALID}`, []],
  [`deployments.apps "db" is forbidden: ValidatingAdmissionPolicy 'freeze' denied request: ${INVALID}`, []],
])('only validation names invalid fields: %s', (message, fields) => {
  const details = { causes: [{ field: 'spec.selector' }] };
  expect(invalidFields({ message, details }, object('Deployment'))).toEqual(fields);
});

test.each([
  ['AlreadyExists', 'deployments.apps "db" already exists', true],
  ['AlreadyExists', 'admission webhook "a.example.com" denied the request: already exists', false],
])(
  'a conflict shows that a creation was admitted unless a webhook sent it: %s %s',
  (reason, message, admitted) => {
    const error = new ApiError(409, reason, message);
    expect([isNameTaken(error), isDenial(error)]).toEqual([admitted, !admitted]);
  },
);

test.each([
  ['Deployment', 'spec.selector', true],
  ['Deployment', 'spec.strategy.rollingUpdate', false],
  ['Deployment', 'spec.template.spec.containers[0].env[0].valueFrom', false],
  ['DaemonSet', 'spec.selector', true],
  ['StatefulSet', 'spec', true],
  ['StatefulSet', 'spec.replicas', false],
  ['Job', 'spec.template', true],
  ['Service', 'spec.clusterIPs[0]', true],
  ['Service', 'spec.ports[1].name', false],
  ['RoleBinding', 'roleRef', true],
  ['PriorityClass', 'Value', true],
  ['PersistentVolumeClaim', 'spec', false],
  ['Secret', 'type', false],
  ['Pod', 'spec', false],
  ['ReplicaSet', 'spec.selector', false],
])('a %s is replaced for %s: %s', (kind, field, replaced) => {
  expect(immutableAmong([field], object(kind))).toEqual(replaced ? [field] : []);
});

test.each([
  ['Deployment', { app: 'db' }, {}, 'adopted'],
  ['Deployment', { name: 'db' }, {}, 'outlasting'],
  ['Deployment', { name: 'db' }, { strategy: { type: 'Recreate' } }, 'stopped'],
  ['StatefulSet', { app: 'db' }, {}, 'adopted'],
  ['StatefulSet', { name: 'db' }, {}, 'stranded'],
  ['DaemonSet', { app: 'db' }, {}, 'adopted'],
  ['DaemonSet', { name: 'db' }, {}, 'stranded'],
  ['Job', { app: 'db' }, {}, 'stopped'],
  ['Service', { app: 'db' }, {}, undefined],
])('the pods of a %s that comes to select %j with %j are %s', (kind, selector, spec, fate) => {
  expect(podOutcomeOf(workload(kind, { app: 'db', v: '1' }), workload(kind, selector, spec))).toBe(fate);
});

test.each([
  [5, undefined, 3, true],
  [5, undefined, undefined, true],
  [5, undefined, 5, false],
  [5, 3, 3, false],
])(
  'a StatefulSet of %s pods, updated to %s and created with %s, is blocked: %s',
  (running, updated, created, isHeld) => {
    const [live, update, fresh] = [running, updated, created].map((replicas) =>
      workload('StatefulSet', { app: 'db' }, { replicas }),
    );
    expect(whyPodsWouldBeLost({ live, update, fresh }) !== undefined).toBe(isHeld);
  },
);

test('admission is shown all of a change that could be made in place', () => {
  const wanted = workload('Deployment', { name: 'db' }, { image: 'db:2' });
  expect(withImmutableFieldsOf(workload('Deployment', { app: 'db' }), wanted)).toEqual(
    workload('Deployment', { app: 'db' }, { image: 'db:2', labels: { app: 'db', name: 'db' } }),
  );
});

test.each([
  ['Deployment', 'strategy', { type: 'Recreate' }, true],
  ['StatefulSet', 'updateStrategy', { type: 'OnDelete' }, true],
  ['Deployment', 'strategy', { type: 'Recreate', rollingUpdate: {} }, false],
])("a %s's defaults give way to %s %j: %s", (kind, name, strategy, isPatched) => {
  expect(strategyPatchFor([`spec.${name}.rollingUpdate`], object(kind, { [name]: strategy }))).toEqual(
    isPatched ? { spec: { [name]: { ...strategy, rollingUpdate: null } } } : undefined,
  );
});
