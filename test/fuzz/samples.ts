// Valid inputs that use as much of their formats as they can.
import { bundle, crdNameOf, deployment, rule, widgetCrd } from '../support/bundles.ts';
import { bundleFiles } from '../support/catalog-images.ts';

const RBAC = 'rbac.authorization.k8s.io';
const object = (apiVersion, kind, name, body = {}) => ({ apiVersion, kind, metadata: { name }, ...body });
const gvk = { group: 'db.example.com', kind: 'Db', version: 'v1' };
const clientConfig = { service: { name: 'shop', namespace: 'system' }, caBundle: 'Cg==' };
const webhookRule = { ...rule('pods'), apiVersions: ['v1'], operations: ['CREATE'] };
const template = {
  metadata: { labels: { app: 'shop' } },
  spec: {
    serviceAccountName: 'shop',
    volumes: [{ name: 'cert', secret: { secretName: 'cert' } }],
    containers: [
      {
        name: 'manager',
        image: 'example.com/shop:1.0.0',
        args: ['--namespace', 'system'],
        env: [{ name: 'WATCH_NAMESPACE', value: '' }],
        volumeMounts: [{ name: 'cert', mountPath: '/cert' }],
      },
    ],
  },
};
const permissions = [
  object(`${RBAC}/v1`, 'ClusterRole', 'shop', { rules: [rule('pods', 'get')] }),
  object(`${RBAC}/v1`, 'ClusterRoleBinding', 'shop', {
    roleRef: { kind: 'ClusterRole', name: 'shop' },
    subjects: [{ kind: 'ServiceAccount', name: 'shop', namespace: 'system' }],
  }),
];
const shipped = [
  object('v1', 'Service', 'shop', { spec: { clusterIP: 'None', selector: { app: 'shop' } } }),
  object('v1', 'Secret', 'token', { data: { a: 'Yg==' }, stringData: { b: 'c' } }),
  ...permissions,
];
const webhooks = object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'shop', {
  webhooks: [{ name: 'a.example.com', clientConfig, rules: [webhookRule] }],
});

export const PROPERTIES = [
  { type: 'olm.gvk.required', value: gvk },
  { type: 'olm.package.required', value: { packageName: 'db', versionRange: '>=1.0.0 <2.x' } },
  { type: 'olm.label.required', value: { label: 'fast' } },
  {
    type: 'olm.constraint',
    value: { failureMessage: 'No', any: { constraints: [{ gvk }, { not: { constraints: [{ gvk }] } }] } },
  },
  { type: 'olm.constraint', value: { cel: { rule: 'properties.exists(p, p.type == "olm.gvk")' } } },
];

export const RELEASE = bundle('shop', '1.0.0', {
  annotations: { 'olm.skipRange': '<1.0.0', 'olm.properties': JSON.stringify(PROPERTIES.slice(2, 3)) },
  crds: [
    widgetCrd(
      'shop',
      { v1: {}, v2: { size: { type: 'integer' } } },
      { conversion: { webhook: { clientConfig } } },
    ),
  ],
  deployments: [{ name: 'shop', spec: { ...deployment('shop').spec, template } }],
  clusterRules: [rule('nodes', 'list')],
  objects: shipped,
  replaces: '0.9.0',
  skips: ['shop.v0.9.1'],
  minKubeVersion: '1.30',
  apiservicedefinitions: { owned: [{ ...gvk, name: 'dbs', deploymentName: 'shop' }] },
  webhookdefinitions: [
    { type: 'ValidatingAdmissionWebhook', rules: [webhookRule] },
    { type: 'ConversionWebhook', conversionCRDs: [crdNameOf('shop')] },
  ].map((definition) => ({ ...definition, generateName: 'a.example.com', deploymentName: 'shop' })),
});

const annotated = (manifest, annotations) => ({
  ...manifest,
  metadata: {
    ...manifest.metadata,
    annotations: Object.fromEntries(
      Object.entries(annotations).map(([key, text]) => [`operator-steward.io/${key}`, text]),
    ),
  },
});

/** With Steward's extension. */
export const EXTENDED = {
  ...RELEASE,
  csv: {
    ...RELEASE.csv,
    metadata: { name: 'shop.v1.0.0', labels: { 'operator-steward.io/bundle-format': '1' } },
  },
  objects: [
    annotated(object('batch/v1', 'Job', 'seed', { spec: { template } }), {
      'on-install': '-1',
      repeat: 'true',
    }),
    object('apps/v1', 'StatefulSet', 'store', { spec: { template } }),
    annotated(object('v1', 'Secret', 'cert', { stringData: { key: '$(steward:key:cert)' } }), {
      'certificate-hosts': 'shop.$(steward:namespace).svc',
    }),
    annotated(webhooks, { trust: 'shop=cert' }),
    object('shop.example.com/v1', 'Widget', 'first'),
  ],
};

export const folderOf = (release): Record<string, string> => ({
  ...bundleFiles(release),
  'metadata/dependencies.yaml': JSON.stringify({
    dependencies: [{ type: 'olm.package', value: { packageName: 'db', version: '>1.0.0' } }],
  }),
});

/** For the importer, some in versions that it rewrites. */
export const MANIFESTS = [
  {
    ...object('apps/v1beta1', 'Deployment', 'shop', { spec: { template } }),
    metadata: { name: 'shop', namespace: 'system' },
  },
  object('v1', 'Pod', 'seed', { spec: { ...template.spec, restartPolicy: 'Never' } }),
  ...shipped,
  webhooks,
  widgetCrd('shop'),
  object('apiextensions.k8s.io/v1beta1', 'CustomResourceDefinition', 'dbs.db.example.com', {
    spec: {
      group: gvk.group,
      names: { kind: 'Db', plural: 'dbs' },
      version: 'v1',
      validation: {
        openAPIV3Schema: { properties: { spec: { items: {}, 'x-kubernetes-list-map-keys': ['a'] } } },
      },
    },
  }),
  object('autoscaling/v2beta1', 'HorizontalPodAutoscaler', 'shop', {
    spec: { metrics: [{ type: 'Resource', resource: { name: 'cpu', targetAverageUtilization: 50 } }] },
  }),
  object('extensions/v1beta1', 'Ingress', 'shop', {
    spec: { backend: { serviceName: 'shop', servicePort: 80 } },
  }),
  object('cert-manager.io/v1', 'Issuer', 'own', { spec: { selfSigned: {} } }),
  object('cert-manager.io/v1', 'Certificate', 'cert', {
    spec: { secretName: 'cert', dnsNames: ['shop.system.svc'], issuerRef: { name: 'own' } },
  }),
];

export const SCHEMA = {
  type: 'object',
  required: ['name'],
  'x-kubernetes-validations': [{ rule: "self.name.matches('^a') && self.wait > duration('1s')" }],
  properties: {
    name: { type: 'string', pattern: '^[a-z]+$', maxLength: 9, default: 'a' },
    wait: { type: 'string', format: 'duration' },
    at: { type: 'string', format: 'date-time', nullable: true },
    size: { anyOf: [{ type: 'integer', minimum: 1 }, { enum: ['all'] }], 'x-kubernetes-int-or-string': true },
    hosts: {
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['net'],
      items: { type: 'object', additionalProperties: { type: 'string', format: 'cidr' } },
    },
  },
};
export const FITTING = {
  name: 'abc',
  wait: '1m30s',
  at: '2026-01-01T00:00:00Z',
  size: 3,
  hosts: [{ net: '10.0.0.0/8' }],
};
