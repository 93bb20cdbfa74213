import { describe, expect, test } from 'vitest';
import { strategicMerge } from '../../src/render/strategic-merge.ts';
import { bundle, deployment } from '../support/bundles.ts';
import { object, rejectionOf, rendering, webhook } from './rendering.ts';

const release = bundle('shop', '1.0.0', {
  deployments: [
    deployment('shop', { args: ['--a'] }),
    { ...deployment('shop-worker', { account: 'shop' }), label: { tier: 'jobs' } },
  ],
  webhookdefinitions: [webhook('Validating', 'shop')],
  objects: [object('v1', 'ConfigMap', 'shop-settings', { data: { level: 'info' } })],
});
const SHOP = { kind: 'Deployment', name: 'shop' };
const patched = (target, ...patches) =>
  rendering(release, { patches: patches.map((patch) => ({ target, patch })) });

test.for<any>([
  [SHOP, ['Deployment shop']],
  [{ group: 'apps' }, ['Deployment shop', 'Deployment shop-worker']],
  [{ group: '', version: 'v1', name: 'shop' }, ['ServiceAccount shop']],
  [
    { name: 's*-*r' },
    [
      'RoleBinding shop-service-auth-reader',
      'ClusterRoleBinding shop-service-system:auth-delegator',
      'Deployment shop-worker',
    ],
  ],
  [{ name: 'shop*shop' }, []],
  [{ name: 'sho.' }, []],
  [{ labelSelector: 'tier in (jobs, web)' }, ['Deployment shop-worker']],
])('%j targets %j', ([target, expected]) => {
  const hit = patched(target, 'metadata: {labels: {hit: "yes"}}').objects.filter(
    ({ metadata }) => metadata.labels.hit,
  );
  expect(hit.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort()).toEqual(expected.sort());
});

test('a partial object is merged, and a list of operations is applied, in order and after the config', () => {
  const { container, warnings } = rendering(release, {
    config: { env: [{ name: 'A', value: 'config' }] },
    patches: [
      {
        target: SHOP,
        patch:
          'spec: {template: {spec: {containers: [{name: manager, args: [--b], env: [{name: A, value: patch}]}]}}}',
      },
      {
        target: SHOP,
        patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--c"}]',
      },
    ],
  });
  expect(container).toMatchObject({ image: 'shop:1', args: ['--b', '--c'] });
  expect(container.env.map(({ value }) => value)).toEqual(['patch', 'shop.v1.0.0']);
  expect(warnings).toEqual([]);
});

test('a patch can drop an object', () => {
  expect(patched({ kind: 'ConfigMap' }, '$patch: delete').all('ConfigMap')).toEqual([]);
});

test('a patch cannot move an object, nor hide it from Steward', () => {
  const patch =
    '{kind: Secret, metadata: {name: other, namespace: kube-system, labels: null, finalizers: [x]}}';
  expect(patched({ kind: 'ConfigMap' }, patch).get('ConfigMap')).toEqual(rendering(release).get('ConfigMap'));
});

test.for([
  '[{op: add, path: /__proto__/polluted, value: 1}]',
  '[{op: add, path: /constructor/prototype/polluted, value: 1}]',
  '{"__proto__": {"polluted": 1}}',
])('%s reaches no other object', (patch) => {
  rejectionOf(() => patched(SHOP, patch));
  expect({}).not.toHaveProperty('polluted');
});

test.for<any>([
  [{ kind: 'Deployment', name: 'shop-wroker' }, 'matches no object. Did you mean Deployment shop-worker?'],
  [
    { kind: 'Deployment', name: 'unheard-of' },
    'matches no object. Fix its target: this version has shop and shop-worker.',
  ],
  [
    { kind: 'StatefulSet' },
    'matches no object. Fix its target: this version has ClusterRole, ClusterRoleBinding, ConfigMap',
  ],
  [
    { kind: 'CustomResourceDefinition' },
    'is ignored: CRDs, their roles for users, certificates and the OperatorCondition with its role cannot be patched.',
  ],
  [{ kind: 'Secret' }, 'is ignored'],
])('a patch for %j changes nothing, and is reported', ([target, message]) => {
  const { objects, warnings } = patched(target, 'metadata: {labels: {hit: "yes"}}');
  expect(objects).toEqual(rendering(release).objects);
  expect(warnings).toEqual([
    { reason: 'PatchUnmatched', message: expect.stringContaining(`spec.patches[0] ${message}`) },
  ]);
});

test.for([
  ['', 'neither a partial object nor a list'],
  ['replicas', 'neither a partial object nor a list'],
  ['a: 1\n---\nb: 2', 'several YAML documents'],
  ['spec: [', 'cannot be applied'],
  ['[{op: remove, path: /spec/absent}]', 'operation 1 fails on Deployment home/shop'],
  ['[{op: test, path: /spec/replicas, value: 2}]', 'operation 1 fails'],
  ['[{op: rename, path: /spec}]', 'operation 1 fails'],
  ['[{op: add, path: /toString/polluted, value: 1}]', 'there is no /toString/polluted'],
  ['[{op: add, path: /absent/toString/polluted, value: 1}]', 'there is no /absent'],
  ['[{op: move, from: /toString, path: /spec/taken}]', 'there is no /toString'],
  [
    '[{op: add, path: /constructor, value: {toString: {}}}, {op: add, path: /constructor/toString/polluted, value: 1}]',
    'operation 2 fails',
  ],
  ['[{op: replace, path: /spec/template/spec/containers/length, value: 9}]', 'there is no /spec/template'],
  ['[{op: add, value: 1}]', 'operation 1 needs a path'],
  ['spec: {template: {spec: {containers: [{image: other}]}}}', 'each item of containers needs its name'],
  ['spec: {$patch: remove}', '$patch is "remove"'],
  ['metadata: {labels: [a]}', 'metadata.labels of Deployment home/shop'],
  ['spec: null', 'leaves Deployment home/shop without'],
])('%j is refused', ([patch, cause]) => {
  const rejection = rejectionOf(() => patched(SHOP, 'spec: {paused: false}', patch));
  expect(rejection).toMatch(
    /^InstallComponentFailed: The Subscription's spec\.patches\[1\] cannot be applied/,
  );
  expect(rejection).toContain(cause);
});

test('copying works, but not without bound, in one patch or over many', () => {
  const copies = Array.from({ length: 16 }, (_, at) => `{op: copy, from: /spec, path: /spec/copy${at}}`);
  const { objects } = patched(SHOP, `[${copies[0]}]`);
  expect(objects.find(({ spec }) => spec?.copy0).spec.copy0).toHaveProperty('template');
  for (const patches of [[`[${copies.join()}]`], copies.map((copy) => `[${copy}]`)])
    expect(rejectionOf(() => patched(SHOP, ...patches))).toContain('copy more than 1 MiB');
});

describe('a strategic merge', () => {
  const env = [
    { name: 'A', value: '1' },
    { name: 'B', value: '2' },
  ];
  test.for<any>([
    ['merges maps', { a: { b: 1 } }, { a: { c: 2 } }, { a: { b: 1, c: 2 } }],
    ['deletes by null', { a: 1, b: 2 }, { a: null }, { b: 2 }],
    ['replaces a map when told to', { a: { b: 1 } }, { a: { $patch: 'replace', c: 2 } }, { a: { c: 2 } }],
    [
      'replaces a list that has no key',
      { tolerations: [{ key: 'a' }] },
      { tolerations: [{ key: 'b' }] },
      { tolerations: [{ key: 'b' }] },
    ],
    ['appends to a keyed list', { env }, { env: [{ name: 'C' }] }, { env: [...env, { name: 'C' }] }],
    ['deletes from a keyed list', { env }, { env: [{ name: 'A', $patch: 'delete' }] }, { env: [env[1]] }],
    [
      'replaces a keyed list when told to',
      { env },
      { env: [{ $patch: 'replace' }, { name: 'C' }] },
      { env: [{ name: 'C' }] },
    ],
    [
      'finds a mount by its path',
      { volumeMounts: [{ name: 'a', mountPath: '/a' }] },
      { volumeMounts: [{ name: 'b', mountPath: '/a' }] },
      { volumeMounts: [{ name: 'b', mountPath: '/a' }] },
    ],
    [
      "finds a Service's port by its number",
      { ports: [{ port: 80, name: 'a' }] },
      { ports: [{ port: 80, targetPort: 8080 }] },
      { ports: [{ port: 80, name: 'a', targetPort: 8080 }] },
    ],
    [
      "replaces a NetworkPolicy's ports",
      { ingress: [{ ports: [{ port: 1 }] }] },
      { ingress: [{ ports: [{ port: 2 }] }] },
      { ingress: [{ ports: [{ port: 2 }] }] },
    ],
    [
      'keeps only the keys that it is told to',
      { strategy: { type: 'RollingUpdate', rollingUpdate: {} } },
      { strategy: { $retainKeys: ['type'], type: 'Recreate' } },
      { strategy: { type: 'Recreate' } },
    ],
    ["ignores kubectl's hints on order", { env }, { '$setElementOrder/env': [{ name: 'A' }] }, { env }],
  ])('%s', ([, original, patch, expected]) => {
    expect(strategicMerge(original, patch)).toEqual(expected);
  });
});

test('there may be 256 patches, and no more', () => {
  const many = (count) => patched(SHOP, ...Array(count).fill('spec: {replicas: 7}'));
  expect(many(256).objects.filter(({ spec }) => spec?.replicas === 7)).toHaveLength(1);
  expect(rejectionOf(() => many(257))).toContain('more than 256 patches');
});

test('a passing test changes nothing, whatever the order of its keys', () => {
  const patch =
    '[{op: add, path: /spec/a, value: {b: 1, c: [2]}}, {op: test, path: /spec/a, value: {c: [2], b: 1}}]';
  expect(patched(SHOP, patch).objects.find(({ spec }) => spec?.a).spec.a).toEqual({ b: 1, c: [2] });
});

test('a deleted item gives way to its namesake, and one that is added again goes last', () => {
  const gone = (name) => ({ name, $patch: 'delete' });
  const original = [{ name: 'a' }, { name: 'b', n: 1 }, { name: 'b', n: 2 }];
  const patch = [gone('a'), { name: 'a' }, gone('b'), { name: 'b', m: 3 }, { name: 'a', m: 4 }];
  expect(strategicMerge(original, patch, 'env')).toEqual([
    { name: 'b', n: 2, m: 3 },
    { name: 'a', m: 4 },
  ]);
});
