import { expect, test } from 'vitest';
import { bundle, deployment } from '../support/bundles.ts';
import { rendering } from './rendering.ts';

const variable = (name, value) => ({ name, value });
const CONDITION = variable('OPERATOR_CONDITION_NAME', 'shop.v1.0.0');
const [near, far, apart] = ['near', 'far', 'apart'].map((key) => ({
  preferredDuringSchedulingIgnoredDuringExecution: [{ key }],
}));

const CONTAINER = {
  env: [variable('A', '1'), variable('B', '2')],
  envFrom: [{ configMapRef: { name: 'settings' } }],
  volumeMounts: [{ name: 'data', mountPath: '/data' }],
  resources: { limits: { cpu: '1' }, requests: { cpu: '1' } },
};
const POD = {
  initContainers: [{ name: 'setup', ...CONTAINER }],
  containers: [
    { name: 'manager', ...CONTAINER },
    { name: 'proxy', ...CONTAINER },
  ],
  volumes: [{ name: 'data', emptyDir: {} }],
  tolerations: [{ key: 'infra', operator: 'Exists' }],
  nodeSelector: { os: 'linux' },
  affinity: { nodeAffinity: near, podAntiAffinity: apart },
};

function configured(config) {
  const deployments = ['shop', 'worker'].map((name) => {
    const item: any = deployment(name);
    item.spec.template = { metadata: { annotations: { own: 'pod' } }, spec: POD };
    return item;
  });
  return rendering(bundle('shop', '1.0.0', { deployments, annotations: { described: 'csv' } }), {
    config,
  }).all('Deployment');
}

const podsOf = (config) => configured(config).map(({ spec }) => spec.template.spec);

test.for<any>([
  [
    'env',
    'replaces in place, and appends',
    [variable('C', '3'), variable('A', '9')],
    [variable('A', '9'), variable('B', '2'), variable('C', '3'), CONDITION],
  ],
  [
    'env',
    'replaces a value with a reference',
    [{ name: 'A', valueFrom: {} }],
    [{ name: 'A', valueFrom: {} }, variable('B', '2'), CONDITION],
  ],
  [
    'env',
    "cannot rename the operator's condition",
    [variable(CONDITION.name, 'other')],
    [...CONTAINER.env, CONDITION],
  ],
  [
    'envFrom',
    'appends what is new',
    [{ secretRef: { name: 'keys' } }, ...CONTAINER.envFrom],
    [...CONTAINER.envFrom, { secretRef: { name: 'keys' } }],
  ],
  [
    'volumeMounts',
    'replaces by name',
    [{ name: 'data', mountPath: '/var' }],
    [{ name: 'data', mountPath: '/var' }],
  ],
  [
    'volumeMounts',
    'can mount one volume twice',
    [
      { name: 'ca', mountPath: '/a' },
      { name: 'ca', mountPath: '/b' },
    ],
    [...CONTAINER.volumeMounts, { name: 'ca', mountPath: '/a' }, { name: 'ca', mountPath: '/b' }],
  ],
  [
    'volumeMounts',
    'takes over a path',
    [{ name: 'disk', mountPath: '/data' }],
    [{ name: 'disk', mountPath: '/data' }],
  ],
  ['resources', 'replaces the whole block', { limits: { memory: '1Gi' } }, { limits: { memory: '1Gi' } }],
])('%s %s, in every container but init containers', ([field, , given, expected]) => {
  const pods = podsOf({ [field]: given });
  expect(pods.flatMap(({ containers }) => containers.map((container) => container[field]))).toEqual(
    Array(4).fill(expected),
  );
  expect(pods.map(({ initContainers }) => initContainers)).toEqual([POD.initContainers, POD.initContainers]);
});

test.for<any>([
  [
    'volumes',
    'replaces by name, and appends',
    [{ name: 'ca' }, { name: 'data', hostPath: {} }],
    [{ name: 'data', hostPath: {} }, { name: 'ca' }],
  ],
  [
    'tolerations',
    'appends what is new',
    [{ operator: 'Exists', key: 'infra' }, { key: 'gpu' }],
    [...POD.tolerations, { key: 'gpu' }],
  ],
  ['nodeSelector', 'replaces the whole map', { pool: 'infra' }, { pool: 'infra' }],
  ['nodeSelector', 'can be emptied', {}, {}],
  [
    'affinity',
    'replaces one part, and keeps the rest',
    { nodeAffinity: far },
    { nodeAffinity: far, podAntiAffinity: apart },
  ],
  ['affinity', 'adds a part', { podAffinity: far }, { ...POD.affinity, podAffinity: far }],
  ['affinity', 'clears one part', { podAntiAffinity: {} }, { nodeAffinity: near }],
  ['affinity', 'clears all', {}, undefined],
])('%s %s, in every pod', ([field, , given, expected]) => {
  expect(podsOf({ [field]: given }).map((pod) => pod[field])).toEqual([expected, expected]);
});

test('annotations go on the Deployment and its pods, where those already there win', () => {
  const annotations = { team: 'shop', own: 'config', described: 'config', 'olm.targetNamespaces': '' };
  const [{ metadata, spec }] = configured({ annotations });
  expect(metadata.annotations).toEqual(annotations);
  expect(spec.template.metadata.annotations).toMatchObject({
    team: 'shop',
    own: 'pod',
    described: 'csv',
    'olm.targetNamespaces': 'home',
  });
});

test.for([{}, { selector: { matchLabels: { app: 'none' } } }])('%j changes nothing', (config) => {
  expect(configured(config)).toEqual(configured(undefined));
});
