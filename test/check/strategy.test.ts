import { expect, test } from 'vitest';
import { checkStrategy } from '../../src/check/strategy.ts';
import { rejectionOf, scopeFor, webhook } from '../render/rendering.ts';
import { bundle, crdNameOf } from '../support/bundles.ts';

const ADMISSION = 'admissionregistration.k8s.io';
const outcome = (options, targets = ['']) =>
  rejectionOf(() => checkStrategy(bundle('shop', '1.0.0', options).csv as any, scopeFor(targets)));
const webhooks = (...webhookdefinitions) => ({ webhookdefinitions });
const intercepting = (group, resource) =>
  webhooks(webhook('Validating', 'shop', { rules: [{ apiGroups: ['apps', group], resources: [resource] }] }));
const converting = (...conversionCRDs) => webhooks(webhook('Conversion', 'shop', { conversionCRDs }));
const serving = (deploymentName) => ({
  apiservicedefinitions: { owned: [{ kind: 'Order', deploymentName }] },
});

test.for<any>([
  ['no webhook', {}],
  ['a webhook on all of a core group', intercepting('', '*')],
  ['a webhook on admission policies', intercepting(ADMISSION, 'validatingadmissionpolicies')],
  [
    'one name for webhooks of two types',
    webhooks(...['Validating', 'Mutating'].map((type) => webhook(type, 'shop', { generateName: 'a.b.c' }))),
  ],
  ['conversion of its own CRD', converting(crdNameOf('shop'))],
  [
    "an admission webhook that lists another's CRD under conversionCRDs",
    webhooks(webhook('Validating', 'shop', { conversionCRDs: [crdNameOf('other')] })),
  ],
  ['an APIService', serving('shop')],
])('%s is accepted', ([, options]) => {
  expect(outcome(options)).toBeUndefined();
});

test.for<any>([
  [{ install: { strategy: 'helm' } }, /^InvalidInstallStrategy: .* install strategy "helm"/],
  [serving('other'), /^InvalidInstallStrategy: .* serves Order from "other"/],
  [
    webhooks(webhook('Mutating', 'other')),
    /^InvalidWebhookDescription: .* names none of the CSV's Deployments/,
  ],
  [webhooks(webhook('Mutating', 'shop'), webhook('Mutating', 'shop')), /is defined twice/],
  [intercepting('*', 'pods'), /intercepts API group "\*"/],
  [intercepting('operators.coreos.com', 'subscriptions'), /intercepts API group "operators.coreos.com"/],
  [intercepting('operator-steward.io', '*'), /intercepts API group "operator-steward.io"/],
  [intercepting(ADMISSION, '*'), /intercepts API group "admissionregistration/],
  [intercepting(ADMISSION, 'MutatingWebhookConfiguration'), /intercepts API group "admissionregistration/],
  [intercepting(ADMISSION, 'validatingwebhookconfigurations'), /intercepts API group "admissionregistration/],
  [converting(), /lists no conversionCRDs/],
  [converting(crdNameOf('other')), /converts widgets.other.example.com, which the CSV does not own/],
])('%j is refused', ([options, rejection]) => {
  expect(outcome(options)).toMatch(rejection);
});

test('conversion needs a group that targets all namespaces', () => {
  expect(outcome(converting(crdNameOf('shop')), ['home'])).toMatch(
    /^InvalidWebhookDescription: .* targets all namespaces/,
  );
});
