import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { loadDirectory } from '../../src/sources/directory.ts';
import { widget, widgetCrd } from '../support/bundles.ts';
import { tarOf } from '../support/registry.ts';
import { deployment, fixture, folderWith, imported, importInto, kustomize, object } from './importing.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';
const manifests = (...objects) => folderWith({ 'all.yaml': objects });
const account = (name, namespace?) => object('v1', 'ServiceAccount', name, { metadata: { namespace } });
const service = (name, namespace?) =>
  object('v1', 'Service', name, { metadata: { namespace }, spec: { selector: { app: 'shop' } } });
const binding = (kind, role, ...subjects) =>
  object(RBAC, `${kind}Binding`, role, {
    roleRef: { kind, name: role },
    subjects: subjects.map((subject) => ({ kind: 'ServiceAccount', ...subject })),
  });
const webhooks = (namespace, webhook = {}, metadata = {}) =>
  object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'shop', {
    metadata,
    webhooks: [
      {
        name: 'a.example.com',
        clientConfig: { caBundle: 'Cg==', service: { name: 'hooks', namespace } },
        ...webhook,
      },
    ],
  });

describe('the install namespace', () => {
  test.skipIf(!kustomize)('is followed by all that means it, and by nothing else of that name', async () => {
    const result = await imported(fixture('ledger'));
    expect(result.name).toBe('ledger.v1.0.0');
    expect(result.container('StatefulSet', 'ledger')).toMatchObject({
      image: 'example.com/ledger:v1.0.0',
      command: ['/bin/ledger'],
      args: ['--leader-election-namespace=team', '--name=ledger', '--peer=http://ledger.team.svc:80'],
    });
    expect(result.container('DaemonSet', 'ledger-agent').env[0].value).toBe('team');
    expect(result.get('ClusterRoleBinding', 'ledger').subjects.map(({ namespace }) => namespace)).toEqual([
      'team',
      'monitoring',
    ]);
    expect(result.get('RoleBinding', 'ledger-auth-reader').metadata.namespace).toBe('kube-system');
    expect(result.get('Namespace', 'ledger')).toBeUndefined();
    expect(result.notes).toMatch('pod-security.kubernetes.io/enforce=restricted');
  });

  test.each([
    ['acme', ['--namespace', 'acme'], ['--namespace', 'team']],
    ['acme', ['--secret=acme/api', 'acme/tools:1'], ['--secret=team/api', 'acme/tools:1']],
    ['acme', ['api.acme:80', 'api.acme.io'], ['api.team:80', 'api.acme.io']],
    [
      'acme',
      ['system:serviceaccount:acme:shop', '--namespace=acme-two'],
      ['system:serviceaccount:team:shop', '--namespace=acme-two'],
    ],
    [
      'default',
      ['kubernetes.default.svc', 'api.default.svc', '--mode=default'],
      ['kubernetes.default.svc', 'api.team.svc', '--mode=default'],
    ],
  ])('written for %s, %j becomes %j', async (namespace, args, moved) => {
    const result = await imported(
      manifests(deployment('shop', { namespace, container: { args } }), service('api', namespace)),
    );
    expect(result.container('Deployment', 'shop').args).toEqual(moved);
  });

  test('a mention that may mean it is named', async () => {
    const result = await imported(
      manifests(deployment('shop', { namespace: 'acme', container: { args: ['--home=acme'] } })),
    );
    expect(result.notes).toMatch(
      'Deployment shop has "acme" at spec.template.spec.containers.0.args.0. It is kept',
    );
  });

  test('a webhook that spares kube-system goes on sparing it', async () => {
    const spared = { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['kube-system'] };
    const result = await imported(
      manifests(
        deployment('shop', { namespace: 'kube-system' }),
        service('hooks', 'kube-system'),
        webhooks('kube-system', { namespaceSelector: { matchExpressions: [spared] } }),
      ),
    );
    expect(result.get('ValidatingWebhookConfiguration', 'shop').webhooks[0]).toMatchObject({
      namespaceSelector: { matchExpressions: [spared] },
      clientConfig: { service: { namespace: 'team' } },
    });
  });

  test('an account with no namespace is bound wherever it goes', async () => {
    const result = await imported(
      manifests(
        deployment('shop'),
        account('shop'),
        binding('ClusterRole', 'shop', { name: 'shop', namespace: 'myproject' }),
      ),
    );
    expect(result.get('ClusterRoleBinding', 'shop').subjects[0].namespace).toBe('team');
  });
});

test("WATCH_NAMESPACE and the operator's own Role follow the group, and its other Roles do not", async () => {
  const role = (name, group) => [
    object(RBAC, 'Role', name, { rules: [{ apiGroups: [group], resources: ['*'], verbs: ['get'] }] }),
    binding('Role', name, { name: 'shop' }),
  ];
  const env = [{ name: 'WATCH_NAMESPACE', valueFrom: { fieldRef: { fieldPath: 'metadata.namespace' } } }];
  const operator = deployment('shop', { container: { env }, pod: { serviceAccountName: 'shop' } });
  const scope = { namespace: 'team', group: 'group', targets: ['apps'], liveTargets: ['apps'] };
  const result = await imported(
    manifests(
      operator,
      account('shop'),
      widgetCrd('shop'),
      ...role('own', 'shop.example.com'),
      ...role('leases', ''),
    ),
    {},
    { scope },
  );
  expect(result.entry.installModes).toContain('SingleNamespace');
  expect(result.container('Deployment', 'shop').env[0].valueFrom.fieldRef.fieldPath).toMatch(
    'olm.targetNamespaces',
  );
  const granted = result.objects.filter(
    ({ object: { kind, metadata } }) => kind === 'Role' && metadata.namespace === 'apps',
  );
  expect(granted.map((item) => item.object.rules)).toMatchObject([[{ apiGroups: ['shop.example.com'] }]]);
});

describe('webhooks', () => {
  const certificates = new Map([
    ['secret/tls', { certificate: 'CERT', key: 'KEY', authority: 'CA', trusted: 'CA' }],
  ]);
  const server = (secret = {}) =>
    deployment('shop', {
      namespace: 'acme',
      pod: { volumes: [{ name: 'cert', secret: { secretName: 'tls', ...secret } }] },
    });
  const certManager = (kind, name, spec) =>
    object('cert-manager.io/v1', kind, name, { metadata: { namespace: 'acme' }, spec });
  const configOf = (result) => result.get('ValidatingWebhookConfiguration', 'shop').webhooks[0];

  test('a self-signed Certificate needs no cert-manager', async () => {
    const annotations = { 'cert-manager.io/inject-ca-from': 'acme/serving' };
    const conversion = {
      strategy: 'Webhook',
      webhook: { clientConfig: { service: { name: 'hooks', namespace: 'acme' } } },
    };
    const crd = widgetCrd('shop');
    const source = manifests(
      server(),
      service('hooks', 'acme'),
      webhooks('acme', {}, { annotations }),
      { ...crd, metadata: { ...crd.metadata, annotations }, spec: { ...crd.spec, conversion } },
      certManager('Issuer', 'self', { selfSigned: {} }),
      certManager('Certificate', 'serving', {
        secretName: 'tls',
        dnsNames: ['hooks.acme.svc', ''],
        issuerRef: { name: 'self' },
      }),
    );
    const result = await imported(source, {}, { certificates });
    const clientConfig = { caBundle: btoa('CA'), service: { name: 'hooks', namespace: 'team' } };
    expect(configOf(result).clientConfig).toEqual(clientConfig);
    expect(
      result.get('CustomResourceDefinition', crd.metadata.name).spec.conversion.webhook.clientConfig,
    ).toEqual(clientConfig);
    expect(result.get('Secret', 'tls').data).toMatchObject({
      'tls.crt': btoa('CERT'),
      'tls.key': btoa('KEY'),
    });
    expect(result.get('Deployment', 'shop').spec.template.metadata.annotations).toHaveProperty('olmcahash');
    expect(result.text).not.toMatch('cert-manager.io');
  });

  test('a Secret that the server must mount and nobody makes gets a certificate', async () => {
    const result = await imported(
      manifests(server(), service('hooks', 'acme'), webhooks('acme')),
      {},
      { certificates },
    );
    expect(configOf(result).clientConfig.caBundle).toBe(btoa('CA'));
  });

  test.each([
    [
      'can start without it',
      { pod: { volumes: [{ name: 'tls', secret: { secretName: 'tls', optional: true } }] } },
    ],
    ['is told its name', { container: { args: ['--secret=tls'] } }],
  ])('a Secret is left to another workload that %s', async (_, parts) => {
    const maker = deployment('maker', { namespace: 'acme', ...parts });
    const result = await imported(manifests(server(), maker, service('hooks', 'acme'), webhooks('acme')));
    expect(result.get('Secret', 'tls')).toBeUndefined();
  });

  test('a Secret behind two Services gets a certificate for both', async () => {
    const services = ['hooks', 'more'].map((name) => service(name, 'acme'));
    const more = webhooks(
      'acme',
      { clientConfig: { service: { name: 'more', namespace: 'acme' } } },
      { name: 'more' },
    );
    const result = await imported(
      manifests(server(), ...services, webhooks('acme'), more),
      {},
      { certificates },
    );
    expect(result.get('ValidatingWebhookConfiguration', 'more').webhooks[0].clientConfig.caBundle).toBe(
      btoa('CA'),
    );
  });

  test("a self-signed ClusterIssuer of the source's own needs no cert-manager, but another's is named", async () => {
    const issuerRef = { kind: 'ClusterIssuer', name: 'self' };
    const certificate = certManager('Certificate', 'serving', {
      secretName: 'tls',
      dnsNames: ['hooks.acme.svc'],
      issuerRef,
    });
    const own = await imported(
      manifests(server(), certificate, certManager('ClusterIssuer', 'self', { selfSigned: {} })),
    );
    expect(own.text).not.toMatch('cert-manager.io');
    const foreign = await imported(manifests(server(), certificate));
    expect(foreign.notes).toMatch('Certificate.cert-manager.io objects are skipped until the cluster serves');
  });

  const chain = [
    certManager('Issuer', 'self', { selfSigned: {} }),
    certManager('Certificate', 'root', { secretName: 'root-pair', isCA: true, issuerRef: { name: 'self' } }),
    certManager('Issuer', 'signer', { ca: { secretName: 'root-pair' } }),
    certManager('Certificate', 'serving', {
      secretName: 'tls',
      dnsNames: ['hooks.acme.svc'],
      issuerRef: { name: 'signer' },
    }),
    webhooks('acme', {}, { annotations: { 'cert-manager.io/inject-ca-from': 'acme/root' } }),
  ];

  test('a CA that signed only what Steward now issues is left out', async () => {
    const result = await imported(manifests(server(), ...chain), {}, { certificates });
    expect(result.text).not.toMatch('cert-manager.io');
    expect(configOf(result).clientConfig.caBundle).toBe(btoa('CA'));
    expect(result.notes.match(/\w+ \w+(?= is left out)/g)).toEqual([
      'Certificate root',
      'Issuer self',
      'Issuer signer',
    ]);
  });

  test.each([
    ['is told of it', deployment('user', { namespace: 'acme', container: { args: ['--issuer=signer'] } })],
    ['may ask cert-manager', object(RBAC, 'Role', 'user', { rules: [{ apiGroups: ['cert-manager.io'] }] })],
    ['has a certificate from it', certManager('Certificate', 'client', { issuerRef: { name: 'signer' } })],
  ])('a CA stays if something %s', async (_, user) => {
    const { text, notes } = await imported(manifests(server(), ...chain, user));
    expect(text).toMatch('root-pair');
    expect(notes).not.toMatch('is left out');
  });

  test('one that is called through the API server needs no certificate', async () => {
    const clientConfig = { service: { name: 'kubernetes', namespace: 'default' } };
    const result = await imported(manifests(deployment('shop'), webhooks('default', { clientConfig })));
    expect([configOf(result).clientConfig, result.notes]).toEqual([clientConfig, '']);
  });

  const sparing = (...matchExpressions) => webhooks('acme', { namespaceSelector: { matchExpressions } });
  const byName = (name) => ({ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: [name] });

  test.each([
    [{ key: 'skip', operator: 'DoesNotExist' }, [byName('team')]],
    [{ key: 'skip', operator: 'NotIn', values: ['yes'] }, [byName('team')]],
    [{ key: 'other', operator: 'DoesNotExist' }, []],
    [{ key: 'wanted', operator: 'Exists' }, []],
  ])("one that selects by %j spares the install namespace if it spared the source's", async (term, added) => {
    const home = object('v1', 'Namespace', 'acme', { metadata: { labels: { skip: 'yes' } } });
    const result = await imported(manifests(home, server(), sparing(term)));
    expect(configOf(result).namespaceSelector.matchExpressions).toMatchObject([term, ...added]);
  });

  test('OwnNamespace is not offered if none of them would see anything in it', async () => {
    const idle = await imported(manifests(server(), sparing(byName('acme'))));
    expect(idle.entry.installModes).toEqual(['AllNamespaces']);
    const partly = await imported(
      manifests(server(), sparing(byName('acme')), webhooks('acme', {}, { name: 'more' })),
    );
    expect(partly.entry.installModes).toContain('OwnNamespace');
    for (const { notes } of [idle, partly]) expect(notes).toMatch('and so sees none in OwnNamespace');
  });

  test('an operator that makes its own certificate is left to it', async () => {
    const result = await imported(
      manifests(server({ optional: true }), service('hooks', 'acme'), webhooks('acme')),
    );
    expect(configOf(result).clientConfig).not.toHaveProperty('caBundle');
    expect(result.timing('ValidatingWebhookConfiguration', 'shop').isAwaitedByOperator).toBe(true);
    expect(result.notes).toMatch('Steward issues no certificate for Service hooks');
  });
});

test('what a workload cannot start without is named, unless something may make it', async () => {
  const volumes = [
    { name: 'a', configMap: { name: 'settings' } },
    { name: 'b', persistentVolumeClaim: { claimName: 'data' } },
    { name: 'c', secret: { secretName: 'extra', optional: true } },
    { name: 'd', secret: { secretName: 'token' } },
    { name: 'e', configMap: { name: 'shipped' } },
  ];
  const { notes } = await imported(
    manifests(
      deployment('shop', { pod: { serviceAccountName: 'runner', volumes } }),
      deployment('maker', { container: { args: ['--write=token'] } }),
      object('v1', 'ConfigMap', 'shipped'),
    ),
  );
  expect(notes).toMatch(
    /^Deployment shop cannot start without ServiceAccount runner, ConfigMap settings,? and PersistentVolumeClaim data, which/,
  );
});

test('metadata that a bundle cannot carry is named', async () => {
  const settings = object('v1', 'ConfigMap', 'settings', {
    metadata: { finalizers: ['example.com/hold'], ownerReferences: [] },
  });
  const { notes, text } = await imported(manifests(deployment('shop'), settings));
  expect(notes).toBe('ConfigMap settings does not keep its metadata.finalizers.');
  expect(text).not.toMatch(/finalizers|ownerReferences/);
});

test('withdrawn APIs are rewritten or named', async () => {
  const schema = { properties: { spec: { properties: { size: { type: 'integer' }, any: {} } } } };
  const result = await imported(
    manifests(
      deployment('shop'),
      object('policy/v1beta1', 'PodSecurityPolicy', 'shop'),
      object('operators.coreos.com/v1alpha1', 'Subscription', 'other'),
      object('apiextensions.k8s.io/v1beta1', 'CustomResourceDefinition', 'olds.example.com', {
        spec: {
          group: 'example.com',
          version: 'v1',
          names: { kind: 'Old', plural: 'olds' },
          validation: { openAPIV3Schema: schema },
        },
      }),
    ),
  );
  const open = { 'x-kubernetes-preserve-unknown-fields': true };
  expect(result.get('CustomResourceDefinition', 'olds.example.com').spec).toMatchObject({
    scope: 'Namespaced',
    versions: [
      {
        name: 'v1',
        storage: true,
        schema: {
          openAPIV3Schema: {
            ...open,
            properties: { spec: { ...open, type: 'object', properties: { any: open } } },
          },
        },
      },
    ],
  });
  expect(result.notes).toMatch('PodSecurityPolicy shop is left out');
  expect(result.notes).toMatch('Subscription other is left out');
});

describe('the catalog', () => {
  test('gets the upgrade edges, in whatever order releases come', async () => {
    const [into, source] = [folderWith(), manifests(deployment('shop'))];
    for (const version of ['1.0.0', 'v2.0', '1.5.0']) await importInto(into, source, { version });
    const { catalog } = await loadDirectory(into);
    expect(catalog.problems).toEqual([]);
    expect(catalog.packages.get('shop')!.channels[0].entries).toEqual([
      { name: 'shop.v1.0.0' },
      { name: 'shop.v1.5.0', replaces: 'shop.v1.0.0' },
      { name: 'shop.v2.0.0', replaces: 'shop.v1.5.0' },
    ]);
  });

  test('keeps a version that it has, unless told otherwise', async () => {
    const [into, first, second] = [
      folderWith(),
      manifests(deployment('shop'), account('a')),
      manifests(deployment('shop')),
    ];
    const { folder } = await importInto(into, first);
    expect(await importInto(into, first)).toMatchObject({ isUnchanged: true });
    await expect(importInto(into, second)).rejects.toThrow(
      'Give a new --version, or replace it with --force',
    );
    expect(readdirSync(join(folder, 'manifests'))).toHaveLength(2);
    await importInto(into, second, { force: true });
    expect(readdirSync(join(folder, 'manifests'))).toHaveLength(1);
    expect(readdirSync(join(into, 'shop'))).toEqual(['1.0.0', 'ci.yaml']);
  });
});

const packed = async (files) =>
  join(folderWith({ 'source.tgz': gzipSync(await tarOf(files)) }), 'source.tgz');

test.each([
  ['a missing source', () => '/no/such/folder', {}, 'does not exist'],
  ['an empty folder', () => folderWith(), {}, 'gives no Kubernetes objects'],
  ['broken YAML', () => folderWith({ 'a.yaml': 'kind: A\n b: [' }), {}, /a\.yaml:2: This is not valid YAML/],
  [
    'a nameless object',
    () => manifests({ apiVersion: 'v1', kind: 'Secret' }),
    {},
    '"metadata.name" is missing',
  ],
  ['a miscased kind', () => manifests(object('v1', 'service', 'a')), {}, 'is "service", which is not a kind'],
  [
    'a patch',
    () => manifests(object('apps/v1', 'Deployment', 'shop')),
    {},
    'import the kustomization that applies it',
  ],
  [
    'a bundle',
    () => manifests(object('operators.coreos.com/v1alpha1', 'ClusterServiceVersion', 'a')),
    {},
    'is a bundle already',
  ],
  [
    'no version',
    () => manifests(deployment('shop', { container: { image: 'shop:latest' } })),
    {},
    'Give one with --version',
  ],
  [
    'a name that is a path',
    () => manifests(deployment('shop')),
    { package: '../up' },
    "cannot be a package's name",
  ],
  ['values without templates', () => manifests(deployment('shop')), { set: ['a=b'] }, 'no use for --set'],
  ['an archive that leads out', () => packed({ '../a.yaml': '' }), {}, 'leads out of the archive'],
  [
    'an archive with a link',
    () => packed({ a: { type: 'symlink', linkname: 'b' } }),
    {},
    'only files are allowed',
  ],
])('%s is refused, and nothing is written', async (_, source, options, message) => {
  const into = join(folderWith(), 'catalog');
  await expect(importInto(into, await source(), options)).rejects.toThrow(message);
  expect(existsSync(into)).toBe(false);
});

test('a password that is written out in a variable is named', async () => {
  const env = Object.entries({
    DB_PASSWORD: 'hunter2',
    API_KEY: '$(DB_PASSWORD)',
    ALLOW_EMPTY_PASSWORD: 'false',
    PASSWORD_FILE: '/run/password',
  }).map(([name, value]) => ({ name, value }));
  const { notes } = await imported(folderWith({ 'all.yaml': deployment('shop', { container: { env } }) }));
  expect(notes).toBe('Deployment shop has a fixed DB_PASSWORD, which anyone who reads the catalog can read.');
});

test('an old disruption budget that selected no pod does not come to select all', async () => {
  const budget = (name, selector) =>
    object('policy/v1beta1', 'PodDisruptionBudget', name, { spec: { selector } });
  const selector = { matchLabels: { app: 'shop' } };
  const result = await imported(
    folderWith({
      'all.yaml': [deployment('shop'), budget('none', { matchLabels: {} }), budget('some', selector)],
    }),
  );
  expect(['none', 'some'].map((name) => result.get('PodDisruptionBudget', name).spec)).toEqual([
    {},
    { selector },
  ]);
});

test.each([
  ['', 'beacon is a Helm chart'],
  ['beacon/templates', 'beacon is a Helm chart'],
  ['quorum/templates/job.yaml', 'quorum is a KUDO package'],
])('a path above or inside a package (%s) is refused with the one to name', async (path, words) => {
  await expect(imported(fixture(path))).rejects.toThrow(words);
});

test.each([
  ['no webhook', [], false],
  ['a webhook for other kinds', [{ apiGroups: [''], resources: ['pods'] }], false],
  ['a webhook for its kind', [{ apiGroups: ['shop.example.com'], resources: ['*'] }], true],
])('with %s, whether a shipped custom resource waits for the operator', async (_, rules, waits) => {
  const hooks = rules.map((rule) => webhooks('acme', { rules: [rule] }));
  const result = await imported(
    manifests(deployment('shop'), widgetCrd('shop'), widget('shop', 'config'), ...hooks),
  );
  expect(result.timing('Widget', 'config').needsOperator).toBe(waits);
});

test('a default name is one that a catalog serves, and a fixed address is named', async () => {
  const fixed = object('v1', 'Service', 'dns', { spec: { clusterIP: '10.0.0.10' } });
  const source = manifests(deployment('shop', { labels: { 'app.kubernetes.io/name': 'Shop.io' } }), fixed);
  const result = await imported(source);
  expect(result.name).toBe('shop-io.v1.0.0');
  expect(result.notes).toMatch('Service dns does not keep its clusterIP');
  await expect(imported(source, { package: 'shop.io' })).rejects.toThrow("cannot be a package's name");
});

test('a URL that is none, and a repository that is not there, are named', async () => {
  await expect(imported('http://[/all.yaml')).rejects.toThrow(
    'http://[/all.yaml cannot be fetched: it is not a URL',
  );
  const repo = join(folderWith(), 'absent');
  await expect(imported('db', { repo })).rejects.toThrow(`--repo ${repo} cannot be read (ENOENT)`);
});
