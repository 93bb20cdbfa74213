// After a change that is meant, rewrite the files with: npx vitest run test/render/golden --update
import { expect, test } from 'vitest';
import { toYaml } from '../../src/text/yaml.ts';
import { bundle, crdNameOf, deployment, groupOf, rule, widgetCrd } from '../support/bundles.ts';
import { object, rendering, scopeFor, webhook } from './rendering.ts';

const RBAC = 'rbac.authorization.k8s.io';
const plain = bundle('shop', '1.0.0', { crds: [], clusterRules: [rule('nodes', 'list')] });
const rules = [
  { apiGroups: [groupOf('shop')], apiVersions: ['v2'], operations: ['CREATE'], resources: ['widgets'] },
];
const certificates = new Map([
  ['shop', { certificate: 'certificate', key: 'key', authority: 'authority', trusted: 'authorities' }],
]);

const CASES = {
  'own-namespace': rendering(plain),
  'single-namespace': rendering(plain, { scope: scopeFor(['apps']) }),
  'multi-namespace': rendering(plain, {
    scope: scopeFor(['absent', 'apps', 'home'], { liveTargets: ['apps', 'home'] }),
  }),
  'all-namespaces': rendering(plain, { scope: scopeFor(['']) }),
  'admission-webhooks': rendering(
    bundle('shop', '1.0.0', {
      crds: [],
      rules: null,
      webhookdefinitions: [
        webhook('Validating', 'shop', {
          rules,
          targetPort: 9443,
          webhookPath: '/validate',
          failurePolicy: 'Fail',
        }),
        webhook('Mutating', 'shop', {
          rules,
          containerPort: 8443,
          targetPort: 'https',
          matchPolicy: 'Exact',
          timeoutSeconds: 5,
          reinvocationPolicy: 'IfNeeded',
          objectSelector: { matchLabels: { checked: 'yes' } },
        }),
      ],
    }),
    { certificates },
  ),
  'conversion-webhook': rendering(
    bundle('shop', '1.0.0', {
      rules: null,
      crds: [widgetCrd('shop', { v1: {}, v2: {} })],
      webhookdefinitions: [webhook('Conversion', 'shop', { conversionCRDs: [crdNameOf('shop')] })],
    }),
    { certificates, scope: scopeFor(['']) },
  ),
  'api-service': rendering(
    bundle('shop', '1.0.0', {
      crds: [],
      rules: null,
      apiservicedefinitions: {
        owned: [
          {
            name: 'orders',
            group: groupOf('shop'),
            version: 'v1',
            kind: 'Order',
            deploymentName: 'shop',
            containerPort: 6443,
          },
        ],
      },
    }),
    { certificates, config: { annotations: { team: 'shop' } } },
  ),
  'shipped-objects': rendering(
    bundle('shop', '1.0.0', {
      crds: [],
      annotations: { capabilities: 'Basic Install' },
      deployments: [{ ...deployment('shop'), label: { tier: 'control' } }],
      objects: [
        object('v1', 'ConfigMap', 'settings', {
          metadata: { namespace: 'elsewhere' },
          data: { debug: 'on' },
        }),
        object('v1', 'ServiceAccount', 'shop', { imagePullSecrets: [{ name: 'registry' }] }),
        object('v1', 'Secret', 'token', { stringData: { token: 'plain' } }),
        object(`${RBAC}/v1`, 'ClusterRole', 'reader', { rules: [rule('pods', 'get')] }),
        object(`${RBAC}/v1`, 'ClusterRoleBinding', 'reader', {
          roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'reader' },
          subjects: [{ kind: 'ServiceAccount', name: 'shop' }],
        }),
        object('scheduling.k8s.io/v1', 'PriorityClass', 'urgent', { value: 1000 }),
        object('monitoring.coreos.com/v1', 'ServiceMonitor', 'metrics', { spec: { selector: {} } }),
      ],
    }),
  ),
};

test.for(Object.keys(CASES))('%s', async (name) => {
  const { objects } = CASES[name];
  // The CSV's spec only repeats the input.
  const shown = [{ ...objects[0], spec: undefined }, ...objects.slice(1)];
  await expect(shown.map(toYaml).join('---\n')).toMatchFileSnapshot(`golden/${name}.yaml`);
});
