import { describe, expect, test } from 'vitest';
import { outlineOf } from '../../src/render/bundle.ts';
import { render } from '../../src/render/render.ts';
import { renderGroupRoles } from '../../src/render/user-roles.ts';
import { bundle, deployment, rule } from '../support/bundles.ts';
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

  test('a CSV that was applied by hand gets no account, rights or CRD', () => {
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
