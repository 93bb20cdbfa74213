import { describe, expect, test } from 'vitest';
import { outlineOf } from '../../src/render/bundle.ts';
import { render } from '../../src/render/render.ts';
import { renderGroupRoles } from '../../src/render/user-roles.ts';
import { bundle, crdNameOf, deployment, rule } from '../support/bundles.ts';
import { object, read, rendering, scopeFor, webhook } from './rendering.ts';

const shop = (options = {}) => bundle('shop', '1.0.0', options);
const names = (objects) => objects.map(({ metadata }) => metadata.name);
const CERTIFICATES = '/tmp/k8s-webhook-server/serving-certs';

describe('what follows the live CSV', () => {
  test('an edit reaches the Deployment', () => {
    const edit = ({ spec }) => (spec.install.spec.deployments[0].spec.replicas = 3);
    expect(rendering(shop(), { edit }).get('Deployment').spec.replicas).toBe(3);
  });

  test('an edit grants no right', () => {
    const edit = ({ spec }) =>
      (spec.install.spec.clusterPermissions = [{ serviceAccountName: 'shop', rules: [rule('*', '*')] }]);
    const [edited, unedited] = [rendering(shop(), { edit }), rendering(shop())];
    for (const kind of ['Role', 'ClusterRole']) expect(edited.all(kind)).toEqual(unedited.all(kind));
  });

  test('a CSV that was applied by hand gets no account, permissions or CRD', () => {
    const csv = rendering(shop()).get('ClusterServiceVersion');
    const { objects, warnings } = render({ csv, scope: scopeFor(), overrides: {} });
    expect(new Set(objects.map(({ purpose }) => purpose))).toEqual(
      new Set(['condition', 'workload', 'userRole']),
    );
    expect(warnings).toEqual([]);
  });
});

test('the outline of a bundle renders as the bundle does, but for schemas', () => {
  const release = shop({
    clusterRules: [rule('nodes', 'get')],
    objects: [object('v1', 'ConfigMap', 'settings')],
  });
  const installation = {
    csv: rendering(release).get('ClusterServiceVersion'),
    scope: scopeFor(),
    overrides: {},
  };
  const withoutCrds = (given) =>
    render({ ...installation, bundle: given }).objects.filter(({ purpose }) => purpose !== 'crd');
  expect(withoutCrds(outlineOf(read(release)))).toEqual(withoutCrds(read(release)));
});

test('rendering changes none of its input', () => {
  const release = shop({ webhookdefinitions: [webhook('Mutating', 'shop')] });
  const installation = {
    csv: rendering(release).get('ClusterServiceVersion'),
    bundle: read(release),
    scope: scopeFor(),
    overrides: {
      config: { env: [{ name: 'A', value: '1' }], annotations: { a: 'b' } },
      patches: [{ target: {}, patch: '[{op: add, path: /metadata/labels/a, value: b}]' }],
    },
  };
  const before = structuredClone(installation);
  render(installation);
  expect(installation).toEqual(before);
});

describe('pods', () => {
  test("carry the CSV's annotations over their own, and the scope over both", () => {
    const item: any = deployment('shop');
    item.spec.template.metadata.annotations = { own: 'kept', both: 'pod' };
    const release = shop({
      deployments: [item],
      annotations: { both: 'csv', 'olm.targetNamespaces': 'stale' },
    });
    const { template } = rendering(release, { scope: scopeFor(['a', 'b']) }).get('Deployment').spec;
    expect(template.metadata.annotations).toMatchObject({
      own: 'kept',
      both: 'csv',
      'olm.targetNamespaces': 'a,b',
    });
  });

  test.for([
    ['is added', [], [{ name: 'webhook-cert', mountPath: CERTIFICATES }]],
    [
      'of the same name is kept',
      [{ name: 'webhook-cert', mountPath: '/tls' }],
      [{ name: 'webhook-cert', mountPath: '/tls' }],
    ],
    [
      'at the same path is replaced',
      [{ name: 'cert', mountPath: `${CERTIFICATES}/` }],
      [{ name: 'webhook-cert', mountPath: CERTIFICATES }],
    ],
  ])('a certificate mount %s', ([, volumeMounts, expected]) => {
    const deployments = [deployment('shop', { volumeMounts })];
    const { container } = rendering(
      shop({ deployments, webhookdefinitions: [webhook('Validating', 'shop')] }),
    );
    expect(container.volumeMounts.filter(({ name }) => name !== 'apiservice-cert')).toEqual(expected);
  });

  test('that serve no webhook get no certificate', () => {
    const deployments = [deployment('shop'), deployment('hooks', { account: 'shop' })];
    const { get, all } = rendering(
      shop({ deployments, webhookdefinitions: [webhook('Validating', 'hooks')] }),
    );
    expect(get('Deployment', 'shop').spec.template.spec.volumes).toBeUndefined();
    expect(names(all('Secret'))).toEqual(['hooks-service-cert']);
  });
});

describe('names', () => {
  const served = (name, scope?) =>
    rendering(shop({ deployments: [deployment(name)], webhookdefinitions: [webhook('Validating', name)] }), {
      scope,
    });

  test.for(['shop.v1', 'x'.repeat(63)])(
    'the webhook of Deployment %s calls a Service that can exist',
    (name) => {
      const { get } = served(name);
      expect(get('Service').metadata.name).toMatch(/^[a-z][-a-z0-9]{0,61}[a-z0-9]$/);
      expect(get('ValidatingWebhookConfiguration').webhooks[0].clientConfig.service.name).toBe(
        get('Service').metadata.name,
      );
    },
  );

  test('a webhook configuration keeps its name across versions, and not across namespaces', () => {
    const nameOf = (version, namespace) => {
      const release = bundle('shop', version, { webhookdefinitions: [webhook('Validating', 'shop')] });
      return names(
        rendering(release, { scope: scopeFor([namespace], { namespace }) }).all(
          'ValidatingWebhookConfiguration',
        ),
      );
    };
    expect(nameOf('1.0.0', 'a')).toEqual(nameOf('2.0.0', 'a'));
    expect(nameOf('1.0.0', 'a')).not.toEqual(nameOf('1.0.0', 'b'));
  });

  test('of roles and bindings are cut to 63 characters, and stay apart', () => {
    const grantsOf = (version) =>
      rendering(bundle('p'.repeat(80), version, { clusterRules: [rule('nodes', 'get')] })).objects.filter(
        ({ metadata }) => metadata.labels['olm.permissions.hash'],
      );
    expect(names(grantsOf('1.0.0')).map(({ length }) => length)).toEqual([63, 63, 63, 63]);
    expect(new Set(names([...grantsOf('1.0.0'), ...grantsOf('2.0.0')])).size).toBe(4);
  });

  test('labels stay valid for a CSV with a long name', () => {
    const { objects } = rendering(
      bundle('p'.repeat(62), '1.0.0', { objects: [object('', 'ClusterRole', 'reader')] }),
    );
    const parts = objects.flatMap(({ metadata }) =>
      Object.entries<string>(metadata.labels).flatMap(([key, value]) => [key.split('/').at(-1), value]),
    );
    expect(parts.filter((part) => !/^([a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?)?$/.test(part!))).toEqual([]);
  });
});

describe('what the API server calls', () => {
  const byTeam = { matchLabels: { team: 'shop' } };

  test.for<any>([
    ['lists its targets', scopeFor(['web']), { matchLabels: { 'olm.operatorgroup.uid/1234': '' } }],
    ['has a selector', scopeFor(['web'], { selector: byTeam }), byTeam],
    ['is global', scopeFor(['']), undefined],
  ])('a webhook reaches as far as a group that %s', ([, scope, selector]) => {
    const { get } = rendering(shop({ webhookdefinitions: [webhook('Validating', 'shop')] }), { scope });
    expect(get('ValidatingWebhookConfiguration').webhooks[0].namespaceSelector).toEqual(selector);
  });

  test('two APIServices of one Deployment share its Service and its CA', () => {
    const api = { name: 'orders', kind: 'Order', group: 'orders.example.com', deploymentName: 'shop' };
    const owned = ['v1', 'v2'].map((version) => ({ ...api, version }));
    const certificate = { certificate: 'leaf', key: 'key', authority: 'root', trusted: 'roots' };
    const { all } = rendering(shop({ apiservicedefinitions: { owned } }), {
      certificates: new Map([['shop', certificate]]),
    });
    const spec = { service: { name: 'shop-service' }, caBundle: btoa('roots') };
    expect(all('APIService')).toMatchObject([{ spec }, { spec }]);
    expect(names(all('Secret'))).toEqual(['shop-service-cert']);
  });

  test('conversionCRDs on an admission webhook converts nothing', () => {
    const webhookdefinitions = [webhook('Validating', 'shop', { conversionCRDs: [crdNameOf('shop')] })];
    const { get } = rendering(shop({ webhookdefinitions }), { scope: scopeFor(['']) });
    expect(get('CustomResourceDefinition').spec.conversion).toBeUndefined();
  });
});

describe("an OperatorGroup's roles", () => {
  const group: any = object('operators.coreos.com/v1', 'OperatorGroup', 'group', {
    metadata: { namespace: 'home' },
  });

  test('each gather the user roles of their level', () => {
    const userRoles = rendering(shop()).all('ClusterRole');
    const gathered = renderGroupRoles(group, ['Widget.v1.shop.example.com']).map(
      ({ aggregationRule }: any) => {
        const [label = ''] = Object.keys(aggregationRule.clusterRoleSelectors[0].matchLabels);
        return names(userRoles.filter(({ metadata }) => metadata.labels[label])).map((name) =>
          name.split('-').at(-1),
        );
      },
    );
    expect(gathered).toEqual([['admin'], ['edit'], ['view', 'crdview']]);
  });

  test('are empty without an API', () => {
    expect(renderGroupRoles(group, []).map(({ rules }) => rules)).toEqual([[], [], []]);
  });
});
