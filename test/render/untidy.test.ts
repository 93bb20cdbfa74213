// The kinds of untidiness that real bundles have. untidy-installs.test.ts has those that need an API server.
import { describe, expect, test } from 'vitest';
import { bundle, deployment, rule, widgetCrd } from '../support/bundles.ts';
import { object, read, rejectionOf, rendering, webhook } from './rendering.ts';

const RBAC = 'rbac.authorization.k8s.io';
const shop = (options = {}) => bundle('shop', '1.0.0', options);
const messagesOf = ({ warnings }) => warnings.map(({ message }) => message);

function edited(edit, options = {}) {
  const release: any = structuredClone(shop(options));
  edit(release.csv, release);
  return release;
}

describe('a CSV renders as its tidy twin', () => {
  const options = { webhookdefinitions: [webhook('Validating', 'shop')] };
  const strategyOf = (csv) => csv.spec.install.spec;
  test.for<[string, (csv) => unknown]>([
    ['with a placeholder namespace', (csv) => (csv.metadata.namespace = 'placeholder')],
    ['with a status', (csv) => (csv.status = { phase: 'Succeeded' })],
    ['with a wrong apiVersion', (csv) => (csv.apiVersion = 'v1alpha1')],
    ['with no apiVersion', (csv) => delete csv.apiVersion],
    [
      'with an annotation that is set at run time',
      (csv) => (csv.metadata.annotations = { 'olm.operatorNamespace': 'theirs', 'olm.targetNamespaces': '' }),
    ],
    [
      'exported from a cluster',
      (csv) =>
        Object.assign(csv.metadata, {
          uid: '1',
          resourceVersion: '2',
          finalizers: ['a/b'],
          labels: { 'olm.copiedFrom': 'theirs', 'operators.coreos.com/shop.theirs': '' },
        }),
    ],
    [
      'with null metadata',
      (csv) => Object.assign(csv.metadata, { annotations: null, labels: null, creationTimestamp: null }),
    ],
    [
      'with a null list and a null string',
      (csv) => Object.assign(csv.spec, { keywords: null, maturity: null }),
    ],
    ['with a null integer', (csv) => (csv.spec.webhookdefinitions[0].timeoutSeconds = null)],
    ['with a null item', (csv) => strategyOf(csv).permissions.push(null)],
    ['with an unknown field', (csv) => (csv.spec.categories = ['Database'])],
    [
      'with a miscased field',
      (csv) => Object.assign(csv.spec, { displayname: csv.spec.displayName, displayName: undefined }),
    ],
    [
      'with a malformed description',
      (csv) => Object.assign(csv.spec, { provider: 'Us', maintainers: [[], []] }),
    ],
    [
      'with malformed descriptors',
      (csv) => (csv.spec.customresourcedefinitions.owned[0].specDescriptors = [{ 'x-descriptors': 'text' }]),
    ],
    ['with a quoted boolean', (csv) => (csv.spec.installModes[0].supported = 'true')],
    ['with a webhook on port zero', (csv) => (csv.spec.webhookdefinitions[0].containerPort = 0)],
  ])('%s', ([, edit]) => {
    expect(rendering(edited(edit, options)).objects).toEqual(rendering(shop(options)).objects);
  });
});

describe('in a CSV', () => {
  test('required fields that are absent become empty', () => {
    const { spec } = read(
      edited((csv) => delete csv.spec.displayName, { icon: [{ base64data: 'not base64!' }] }),
    ).csv;
    expect(spec).toMatchObject({ displayName: '', icon: [{ base64data: 'not base64!', mediatype: '' }] });
  });

  test('annotations become text, and JSON in them is not read', () => {
    const annotations = {
      certified: false,
      build: 7,
      empty: null,
      'alm-examples': '[{',
      listed: [{ kind: 'Widget' }],
    };
    expect(read(shop({ annotations })).csv.metadata.annotations).toEqual({
      certified: 'false',
      build: '7',
      empty: '',
      'alm-examples': '[{',
      listed: '[{"kind":"Widget"}]',
    });
  });

  test('an account that is listed twice is made once, with both sets of rules', () => {
    const again = { serviceAccountName: 'shop', rules: [rule('pods', 'list')] };
    const { all } = rendering(edited((csv) => csv.spec.install.spec.permissions.push(again, again)));
    expect(all('ServiceAccount')).toHaveLength(1);
    expect(all('Role').map(({ rules }) => rules[0].resources[0])).toEqual([
      'configmaps',
      'pods',
      'operatorconditions',
    ]);
  });

  test('the default account is given its rules, and is not made', () => {
    const { all } = rendering(
      edited((csv) => (csv.spec.install.spec.permissions[0].serviceAccountName = 'default')),
    );
    expect(all('ServiceAccount')).toEqual([]);
    expect(all('RoleBinding').map(({ subjects }) => subjects[0].name)).toEqual(['default', 'default']);
  });

  test("the deprecated serviceAccount field names the pod's account", () => {
    const item: any = deployment('shop', { account: null });
    item.spec.template.spec.serviceAccount = 'shop';
    const { get } = rendering(
      shop({ deployments: [item], webhookdefinitions: [webhook('Validating', 'shop')] }),
    );
    expect(get('RoleBinding', 'shop-service-cert').subjects[0].name).toBe('shop');
  });

  test('a variable that is set twice takes its last value, or that of the config', () => {
    const env = ['A=1', 'B=2', 'A=3', 'B=4'].map((text) => ({ name: text[0], value: text[2] }));
    const { container } = rendering(shop({ deployments: [deployment('shop', { env })] }), {
      config: { env: [{ name: 'B', value: '5' }] },
    });
    expect(container.env.map(({ value }) => value)).toEqual(['3', '5', 'shop.v1.0.0']);
  });

  test("an account that the bundle does not create is the admin's to provide", () => {
    const result = rendering(shop({ deployments: [deployment('shop', { account: 'outsider' })] }));
    expect(result.get('ServiceAccount', 'outsider')).toBeUndefined();
    expect(messagesOf(result)).toEqual([
      expect.stringContaining('runs as ServiceAccount outsider, which the bundle does not create'),
    ]);
  });
});

describe('a CRD', () => {
  const converting = (clientConfig, versions: any = { v1: {}, v2: {} }) =>
    widgetCrd('shop', versions, {
      conversion: { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } },
    });
  const service = { name: 'converter', namespace: 'system' };
  const clientConfigOf = (result) =>
    result.get('CustomResourceDefinition').spec.conversion.webhook.clientConfig;

  test('loses its status and the marks of an earlier install', () => {
    const exported = edited((_, { crds: [crd] }) => {
      crd.status = { conditions: null, storedVersions: null };
      crd.metadata.annotations = {
        'operatorframework.io/installed-alongside-1': 'theirs/shop.v0',
        kept: 'yes',
      };
    });
    expect(read(exported).crds).toEqual([
      { ...widgetCrd('shop'), metadata: { name: 'widgets.shop.example.com', annotations: { kept: 'yes' } } },
    ]);
  });

  test('that is not owned is installed, without roles for users', () => {
    const { all } = rendering(shop({ customresourcedefinitions: {} }));
    expect([all('CustomResourceDefinition').length, all('ClusterRole').length]).toEqual([1, 0]);
  });

  test("converts through the bundle's own Service, wherever that is installed", () => {
    const result = rendering(
      shop({ crds: [converting({ service })], objects: [object('v1', 'Service', 'converter')] }),
    );
    expect(clientConfigOf(result).service).toEqual({ name: 'converter', namespace: 'home' });
  });

  test('keeps a conversion that no webhook covers, with a warning if it has versions to convert', () => {
    const result = rendering(shop({ crds: [converting({ service })] }));
    expect(clientConfigOf(result)).toEqual({ service });
    expect(messagesOf(result)).toEqual([
      expect.stringContaining('declares no conversion webhook for CRD widgets.shop.example.com'),
    ]);
    expect(rendering(shop({ crds: [converting({ service }, { v1: {} })] })).warnings).toEqual([]);
  });

  test('loses a placeholder for its CA, and keeps a real one', () => {
    const real = btoa('-----BEGIN CERTIFICATE-----\n');
    const kept = (caBundle) =>
      clientConfigOf(rendering(shop({ crds: [converting({ service, caBundle })] }))).caBundle;
    expect(['Cg==', '', null, real].map(kept)).toEqual([undefined, undefined, undefined, real]);
  });
});

describe('a shipped object', () => {
  const shipped = (...objects) => rendering(shop({ objects }));

  test.for([
    ['Service', '', 'v1'],
    ['ClusterRole', `${RBAC}/v1beta1`, `${RBAC}/v1`],
    ['ClusterRole', 'v1', `${RBAC}/v1`],
    ['RoleBinding', 'authorization.openshift.io/v1', `${RBAC}/v1`],
    ['ServiceAccount', `${RBAC}/v1`, 'v1'],
    ['ConfigMap', 'core/v1', 'v1'],
    ['ServiceMonitor', '', 'monitoring.coreos.com/v1'],
    ['PodDisruptionBudget', 'policy/v1beta1', 'policy/v1beta1'],
    ['Role', 'iam.example.com/v1', 'iam.example.com/v1'],
  ])('%s of "%s" is applied as %s', ([kind, written, applied]) => {
    expect(shipped(object(written, kind, 'shipped')).get(kind, 'shipped').apiVersion).toBe(applied);
  });

  test("of the operator's own kind Secret is left as it is, and has the scope of its CRD", () => {
    const crd = widgetCrd('shop', undefined, {
      scope: 'Cluster',
      names: { kind: 'Secret', plural: 'widgets' },
    });
    const sample = object('shop.example.com/v1', 'Secret', 'sample', { stringData: { a: 'b' } });
    const found = rendering(shop({ crds: [crd], objects: [sample] })).get('Secret');
    expect(found).toMatchObject(sample);
    expect(found.metadata.namespace).toBeUndefined();
  });

  test('that comes twice is applied once, as the last', () => {
    const twins = ['first', 'last'].map((which) =>
      object('v1', 'ConfigMap', 'settings', { data: { which } }),
    );
    expect(
      shipped(...twins)
        .all('ConfigMap')
        .map(({ data }) => data),
    ).toEqual([{ which: 'last' }]);
  });

  test("with the name of a webhook's Service keeps its labels and its other ports", () => {
    const ports = [
      { port: 80, nodePort: 30080 },
      { name: 'https', port: 443, targetPort: 1 },
      { name: 'metrics', port: 8443 },
    ];
    const objects = [
      object('v1', 'Service', 'shop-service', { metadata: { labels: { scraped: 'yes' } }, spec: { ports } }),
    ];
    const services = rendering(shop({ objects, webhookdefinitions: [webhook('Validating', 'shop')] })).all(
      'Service',
    );
    expect(services).toMatchObject([
      { metadata: { labels: { scraped: 'yes' } }, spec: { selector: { app: 'shop' } } },
    ]);
    expect(services[0].spec.ports).toEqual([
      { name: 'https', port: 443, targetPort: 443 },
      { name: 'port-80', port: 80 },
      { name: 'metrics', port: 8443 },
    ]);
  });

  test.for([
    [{ clusterIP: '172.30.0.7', clusterIPs: ['172.30.0.7'] }, {}],
    [{ clusterIP: 'None' }, { clusterIP: 'None' }],
  ])('Service with %j gets %j', ([spec, expected]) => {
    expect(shipped(object('v1', 'Service', 'metrics', { spec })).get('Service').spec).toEqual(expected);
  });

  test('that aggregates leaves its rules to the control plane', () => {
    const role = object(`${RBAC}/v1`, 'ClusterRole', 'all', {
      aggregationRule: { clusterRoleSelectors: [] },
      rules: [],
    });
    expect(shipped(role).get('ClusterRole', 'all')).not.toHaveProperty('rules');
  });

  test("keeps the namespace of a binding's subject, with a warning if the account is its own", () => {
    const subjects = ['shop', 'prometheus'].map((name) => ({
      kind: 'ServiceAccount',
      name,
      namespace: `${name}-system`,
    }));
    const result = shipped(object(`${RBAC}/v1`, 'ClusterRoleBinding', 'reader', { subjects }));
    expect(result.get('ClusterRoleBinding').subjects).toEqual(subjects);
    expect(messagesOf(result)).toEqual([
      'The bundle binds its ServiceAccounts as if they were in namespace shop-system, so here they lack the permissions of reader. ' +
        'Install it there, or change the subjects with spec.patches.',
    ]);
  });
});

test.for<[string, any]>([
  [
    'CRD widgets.shop.example.com is written for apiextensions.k8s.io/v1beta1, which Kubernetes has not served since 1.22',
    { crds: [{ ...widgetCrd('shop'), apiVersion: 'apiextensions.k8s.io/v1beta1' }] },
  ],
  [
    'CRD broken lacks spec.names or spec.versions',
    { objects: [object('', 'CustomResourceDefinition', 'broken')] },
  ],
  [
    'ships Namespace theirs, but may only ship CRDs, ClusterRole,',
    { objects: [object('v1', 'Namespace', 'theirs')] },
  ],
  [
    'The ConfigMap "../secrets" does not have a valid Kubernetes name',
    { objects: [object('v1', 'ConfigMap', '../secrets')] },
  ],
  ['The Deployment "a/b" does not have a valid Kubernetes name', { deployments: [deployment('a/b')] }],
  [
    'The ServiceAccount "a/b" does not have a valid Kubernetes name',
    { install: { strategy: 'deployment', spec: { permissions: [{ serviceAccountName: 'a/b' }] } } },
  ],
  [
    'has apiVersion "a.b/../v1", which names no API',
    { objects: [object('a.b/../v1', 'ServiceMonitor', 'metrics')] },
  ],
  ['is not named after a valid spec.names.plural', { crds: [widgetCrd('shop', undefined, { group: '*' })] }],
  [
    'is not named after a valid spec.names.plural',
    { crds: [widgetCrd('shop', undefined, { names: { kind: 'Widget', plural: '*' } })] },
  ],
  ['is invalid at spec.installModes', { installModes: 'all' }],
  [
    "CRD subscriptions.operators.coreos.com, which is Steward's own",
    { objects: [object('', 'CustomResourceDefinition', 'subscriptions.operators.coreos.com')] },
  ],
])('a bundle is refused: %s', ([message, options]) => {
  expect(rejectionOf(() => read(shop(options)))).toContain(message);
});
