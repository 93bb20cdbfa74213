import { expect, test } from 'vitest';
import { accountsExposedBy, exposuresOf } from '../../src/check/policy/accounts.ts';

const object = (apiVersion, kind, name, body = {}, metadata = {}): any => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'team', ...metadata },
  ...body,
});
const pod = (fields = {}, container = {}) => ({
  serviceAccountName: 'own',
  containers: [
    { name: 'main', image: 'op:1', envFrom: [{ configMapRef: { name: 'script' } }], ...container },
  ],
  ...fields,
});
const deployment = (spec, more = {}) =>
  object('apps/v1', 'Deployment', 'op', { spec: { template: { spec }, ...more } });
const script = (run) => object('v1', 'ConfigMap', 'script', { data: { run } });
const token = (name, account) =>
  object(
    'v1',
    'Secret',
    name,
    { type: 'kubernetes.io/service-account-token' },
    { annotations: { 'kubernetes.io/service-account.name': account } },
  );

const PUBLISHED = [deployment(pod()), script('a')];

function exposed(objects, published = PUBLISHED) {
  const tokenOf = ({ name }) => (name === 'live-token' ? 'strong' : undefined);
  const accounts = exposuresOf(objects, published).flatMap((found) =>
    accountsExposedBy(found, objects, tokenOf),
  );
  return [...new Set(accounts.map(({ name }) => name))].sort();
}

const secret = { name: 'live-token' };

test.each([
  ['nothing', pod(), []],
  ['placement', pod({ nodeSelector: { a: 'b' }, tolerations: [{}] }, { resources: { limits: {} } }), []],
  ['the image', pod({}, { image: 'mine' }), ['own']],
  ['the environment', pod({}, { env: [{ name: 'A', value: 'b' }] }), ['own']],
  ['the account', pod({ serviceAccountName: 'strong' }), ['strong']],
  ['the deprecated field', pod({ serviceAccountName: '', serviceAccount: 'strong' }), ['strong']],
  ['a miscased field', pod({ ServiceAccountName: 'strong' }), ['own', 'strong']],
  ['the account to none', pod({ serviceAccountName: undefined }), ['default', 'own']],
  ['a volume', pod({ volumes: [{ secret: { secretName: 'live-token' } }] }), ['own', 'strong']],
  ['a projected volume', pod({ volumes: [{ projected: { sources: [{ secret }] } }] }), ['own', 'strong']],
  ['a variable', pod({}, { env: [{ valueFrom: { secretKeyRef: secret } }] }), ['own', 'strong']],
  ['an init container', pod({ initContainers: [{ envFrom: [{ secretRef: secret }] }] }), ['own', 'strong']],
  ['a Secret that is no token', pod({ volumes: [{ secret: { secretName: 'other' } }] }), ['own']],
])('a change of %s exposes its accounts', (_, changed, accounts) => {
  expect(exposed([deployment(changed), script('a')])).toEqual(accounts);
});

test('so does a change to a ConfigMap that a pod reads, but not one of replicas', () => {
  expect(exposed([deployment(pod()), script('b')])).toEqual(['own']);
  expect(exposed([deployment(pod(), { replicas: 3 }), script('a')])).toEqual([]);
});

test('a ConfigMap counts against the published pod too, which runs until a rollout ends', () => {
  expect(exposed([deployment(pod({ serviceAccountName: 'weak' })), script('b')])).toEqual(['own', 'weak']);
});

const strong = pod({ serviceAccountName: 'strong' });

test.each([
  object('v1', 'Pod', 'x', { spec: strong }),
  object('apps/v1', 'ReplicaSet', 'x', { spec: { template: { spec: strong } } }),
  object('batch/v1', 'CronJob', 'x', { spec: { jobTemplate: { spec: { template: { spec: strong } } } } }),
  object('monitoring.coreos.com/v1', 'Prometheus', 'x', { spec: { serviceAccountName: 'strong' } }),
  token('minted', 'strong'),
])("a $kind from a team's own catalog exposes the account that it names", (shipped) => {
  expect(exposed([shipped], [])).toEqual(['strong']);
  expect(exposed([shipped], [shipped])).toEqual([]);
});

test('a shipped token counts when it is mounted, or patched to another account', () => {
  const published = [...PUBLISHED, token('shipped', 'helper')];
  const mounting = deployment(pod({ volumes: [{ secret: { secretName: 'shipped' } }] }));
  expect(exposed([mounting, token('shipped', 'helper')], published)).toEqual(['helper', 'own']);
  expect(exposed([token('shipped', 'strong')], published)).toEqual(['strong']);
});
