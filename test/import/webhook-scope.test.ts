import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageIndexOf } from '../../src/browse/package-index.ts';
import { checkWebhookScope } from '../../src/plan/admission.ts';
import { releaseOf } from '../../src/plan/release.ts';
import { CHOSEN_MODES_ANNOTATION } from '../../src/render/extension/webhook-scope.ts';
import { loadDirectory } from '../../src/sources/directory.ts';
import { widgetCrd } from '../support/bundles.ts';
import { deployment, folderWith, imported, importInto, object } from './importing.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';
const OWN_API = [{ apiGroups: ['shop.example.com'], resources: ['widgets'], verbs: ['*'] }];
const role = (name, body) => object(RBAC, 'ClusterRole', name, body);
const webhooks = object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'shop', {
  webhooks: [{ name: 'shop.example.com', clientConfig: { url: 'https://127.0.0.1' }, rules: [] }],
});

function source({
  roles = [role('shop', { rules: OWN_API })],
  bound = 'shop',
  kind = 'ClusterRoleBinding',
  env,
  hooks = [webhooks],
}: any) {
  const binding = object(RBAC, kind, 'shop', {
    roleRef: { kind: 'ClusterRole', name: bound },
    subjects: [{ kind: 'ServiceAccount', name: 'default', namespace: 'acme' }],
  });
  const server = deployment('shop', { namespace: 'acme', container: { env } });
  return folderWith({ 'all.yaml': [widgetCrd('shop'), server, binding, ...roles, ...hooks] });
}

const aggregated = [
  role('shop', { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: 'yes' } }] } }),
  role('part', { metadata: { labels: { part: 'yes' } }, rules: OWN_API }),
];

test.each([
  ['cluster-wide permissions on its API', {}, false],
  ['those through an aggregate', { roles: aggregated }, false],
  ['cluster-admin', { roles: [], bound: 'cluster-admin' }, false],
  ['those permissions in its namespace', { kind: 'RoleBinding' }, true],
  ['other cluster-wide permissions', { roles: [], bound: 'system:auth-delegator' }, true],
  ['WATCH_NAMESPACE', { env: [{ name: 'WATCH_NAMESPACE', value: '' }] }, true],
  ['no webhooks', { hooks: [] }, true],
])('an operator with %s', async (_, parts, canBeNarrowed) => {
  const { entry, notes } = await imported(source(parts));
  expect(entry.installModes?.includes('OwnNamespace')).toBe(canBeNarrowed);
  expect(notes.includes('supports only AllNamespaces')).toBe(!canBeNarrowed);
});

test('a narrower first install is refused whatever the install modes, unless the importer chose them', async () => {
  const { installation } = await imported(source({}));
  expect(() => checkWebhookScope(releaseOf(installation))).toThrow(/Have that group target all namespaces/);
  const upgrade = { ...installation.csv, spec: { ...installation.csv.spec, replaces: 'shop.v0.9.0' } };
  const chosen = await imported(source({}), { installModes: ['OwnNamespace'] });
  expect(chosen.notes).toMatch('do not see the namespaces outside');
  for (const allowed of [
    { ...installation, scope: { ...installation.scope, targets: [''] } },
    { ...installation, csv: upgrade },
    chosen.installation,
  ])
    expect(() => checkWebhookScope(releaseOf(allowed))).not.toThrow();
});

test.each([
  ['as release 0.1.0 imported it', 'example.com/unrelated', ['AllNamespaces']],
  ['whose importer chose them', CHOSEN_MODES_ANNOTATION, ['OwnNamespace', 'AllNamespaces']],
])('an install is offered the modes that will work, for a bundle %s', async (_, annotation, offered) => {
  const catalog = folderWith();
  const { folder } = await importInto(catalog, source({}), {
    installModes: ['OwnNamespace', 'AllNamespaces'],
  });
  for (const name of readdirSync(join(folder, 'manifests'))) {
    const file = join(folder, 'manifests', name);
    writeFileSync(file, readFileSync(file, 'utf8').replace(CHOSEN_MODES_ANNOTATION, annotation));
  }
  const packageIndex = packageIndexOf([
    { name: { namespace: 'olm', name: 'main' }, snapshot: await loadDirectory(catalog) },
  ]);
  expect((await packageIndex.details({ name: 'shop' })).installModes).toEqual(offered);
});
