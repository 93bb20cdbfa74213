// Hashes, keys and names that no schema describes, but that later releases must work out in the same way. A change to
// one rewrites, renames or restarts what users have installed. test/render/golden pins the pod templates.
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { Archive } from '../../src/apply/bundles/archive.ts';
import { GeneratedCopies } from '../../src/apply/generated/value-copies.ts';
import { signatureOf } from '../../src/apply/ownership/claim.ts';
import { beginRevision } from '../../src/apply/revisions.ts';
import { identityOf } from '../../src/meta/resource.ts';
import { dependencySubscription, draftPlan } from '../../src/plan/install-plan.ts';
import { renderCsv } from '../../src/render/csv.ts';
import { render } from '../../src/render/render.ts';
import { wantedHash } from '../../src/state/inventory.ts';
import { observe } from '../../src/state/observed.ts';
import { FIELD_MANAGER } from '../../src/state/other-writers.ts';
import { withOwnerMetadata } from '../../src/state/owner-metadata.ts';
import { overridesHash } from '../../src/state/subscriptions.ts';
import { toYaml } from '../../src/text/yaml.ts';
import { object, read, scopeFor, webhook } from '../render/rendering.ts';
import { bundle, rule } from '../support/bundles.ts';

const expectGolden = (name, value) =>
  expect(toYaml(JSON.parse(JSON.stringify(value)))).toMatchFileSnapshot(`golden/${name}.yaml`);

const scope = scopeFor(['apps']);
const shop = read(
  bundle('shop', '1.0.0', {
    clusterRules: [rule('nodes', 'list')],
    webhookdefinitions: [webhook('Validating', 'shop')],
    objects: [
      object('v1', 'ConfigMap', 'settings', { data: { debug: 'on' } }),
      object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'reader', { rules: [rule('pods', 'get')] }),
    ],
  }),
);
const overrides = { config: { env: [{ name: 'LEVEL', value: 'debug' }] } };
const csv = renderCsv(shop, { package: 'shop', properties: [] }, scope);
const { objects } = render({ csv, package: 'shop', bundle: shop, scope, overrides });
const owner: any = {
  name: 'shop.v1.0.0',
  namespace: 'home',
  uid: 'csv-uid',
  package: 'shop',
  version: '1.0.0',
  predecessors: [],
};
const planned = {
  name: 'shop.v1.0.0',
  package: 'shop',
  channel: 'Stable_1.x',
  catalog: { name: 'samples', namespace: 'olm' },
  digest: `sha256:${'0123456789abcdef'.repeat(4)}`,
  subscriptions: ['shop'],
  after: [],
};

/** An empty cluster that lists what is written to it. */
function recorder() {
  const written: any[] = [];
  const write = async (_, value) => (written.push(value), value);
  const empty = { byIndex: () => [], inNamespace: () => [] };
  const cluster: any = {
    client: { create: write, apply: write, get: async () => undefined },
    cache: () => empty,
    namespaces: { get: () => ({ metadata: { uid: 'namespace-uid' } }) },
    revisions: empty,
    plans: empty,
    subscriptions: empty,
  };
  return { cluster, written };
}

test('inventory keys, wanted hashes and owner metadata', async () => {
  const entries = objects.map((item) => {
    const { ownerReferences, annotations } = withOwnerMetadata(item.object, undefined, owner).metadata;
    const wanted = [wantedHash(item, owner.uid), wantedHash({ ...item, sharing: 'join' }, owner.uid)];
    const writtenBy = signatureOf(item.object, owner);
    return [
      identityOf(item.object),
      { purpose: item.purpose, wanted, ownerReferences, annotations, writtenBy },
    ];
  });
  await expectGolden('objects', { overrides: overridesHash(overrides), ...Object.fromEntries(entries) });
});

test('the field manager and its fingerprints', async () => {
  const labels = { '.': {}, 'f:olm.managed': {}, 'f:operators.coreos.com/shop.home': {} };
  const annotations = { 'f:note': {}, 'f:operatorframework.io/installed-alongside-1': {} };
  const fieldsV1 = {
    'f:data': { 'f:debug': {} },
    'f:metadata': { 'f:labels': labels, 'f:annotations': annotations },
  };
  const fingerprintWith = (...managedFields) =>
    observe(object('v1', 'ConfigMap', 'settings', { metadata: { managedFields } })).fingerprint;
  await expectGolden('fingerprints', {
    fieldManager: FIELD_MANAGER,
    neverApplied: fingerprintWith(),
    applied: fingerprintWith({ manager: 'steward', operation: 'Apply', fieldsV1 }),
    updated: fingerprintWith({ manager: 'steward', operation: 'Update', fieldsV1 }),
  });
});

test("the names and contents of Steward's own objects", async () => {
  const { cluster, written } = recorder();
  const entry = {
    ...object('v1', 'ConfigMap', 'settings'),
    purpose: 'shipped',
    wanted: 'a',
    fingerprint: 'b',
  };
  const { digest, channel, catalog } = planned;
  const revision = await beginRevision(cluster, owner, {
    origin: { package: 'shop', channel, catalog, digest },
    state: 'Planned',
    plan: 'install-1',
    inventory: {
      entries: new Map([[identityOf(entry), entry]]),
      overrides,
      steps: { occasion: 'upgrade', run: 'r' },
    },
  });
  await new Archive(cluster, 'olm').save({ digest, manifests: [] });
  await new GeneratedCopies(cluster, 'olm').save(revision, new Map([['password', 'secret']]));
  const subscription: any = object('operators.coreos.com/v1alpha1', 'Subscription', 'shop', {
    metadata: { uid: 'subscription-uid' },
  });
  const plan = draftPlan(
    [planned],
    [subscription],
    { namespace: 'home', approval: 'Manual', approved: false },
    cluster,
  );

  // Compression may differ between versions of zlib.
  const unzipped = (base64) => gunzipSync(Buffer.from(base64, 'base64')).toString();
  const [, stored] = written;
  revision.spec.inventory = unzipped(revision.spec.inventory);
  stored.data['manifests.json.gz'] = unzipped(stored.data['manifests.json.gz']);
  await expectGolden('own-objects', [...written, plan, dependencySubscription(planned, plan)]);
});
