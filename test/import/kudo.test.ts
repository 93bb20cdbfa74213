import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tarOf } from '../support/registry.ts';
import { deployment, fixture, folderWith, helm, imported, kustomize, object } from './importing.ts';

const task = (name, kind = 'Apply', spec = {}) => ({
  name,
  kind,
  spec: { resources: [`${name}.yaml`], ...spec },
});
const phase = (...names) => ({ name: 'phase', steps: names.map((name) => ({ name, tasks: [name] })) });
const job = (name) => object('batch/v1', 'Job', name, { spec: { template: deployment(name).spec.template } });

function kudoPackage(tasks, templates, deploy: any = { phases: [phase(...tasks.map(({ name }) => name))] }) {
  return folderWith({
    'operator.yaml': `name: Shop\noperatorVersion: 1.0.0\ntasks: ${JSON.stringify(tasks)}\nplans: ${JSON.stringify({ deploy })}\n`,
    ...Object.fromEntries(
      Object.entries(templates).map(([name, content]) => [`templates/${name}.yaml`, content]),
    ),
  });
}

describe.skipIf(!helm)('a KUDO package', () => {
  test('has its plans as steps, with its dependency among them', async () => {
    const result = await imported(fixture('quorum'));
    expect(result.name).toBe('quorum.v1.0.0');
    expect(result.timing('Deployment', 'quorum-vault').steps).toEqual({ install: 1, upgrade: 3 });
    expect(result.timing('StatefulSet', 'quorum-nodes').steps).toEqual({ install: 2, upgrade: 2 });
    expect(result.timing('Job', 'quorum-deploy')).toMatchObject({ steps: { install: 3 }, isTransient: true });
    expect(result.timing('Job', 'quorum-upgrade').steps).toEqual({ upgrade: 1 });
    expect(result.get('Deployment', 'quorum-vault').spec).toMatchObject({
      replicas: 6,
      selector: { matchLabels: { app: 'vault' } },
    });
    expect(result.container('StatefulSet', 'quorum-nodes').image).toBe('quorum:3.10');
    expect(result.notes).toMatch('leaves out repair of quorum');
  });

  test('takes parameters from files and flags', async () => {
    const values = join(folderWith({ 'p.yaml': 'NODES: 5\nTAG: 4.10\nFLAGS: [--a, --b]\n' }), 'p.yaml');
    const result = await imported(fixture('quorum'), {
      values: [values],
      parameter: ['NODES=1', 'BUDGET=false'],
      releaseName: 'zk',
    });
    expect(result.container('StatefulSet', 'zk-nodes')).toMatchObject({
      image: 'quorum:4.10',
      args: ['--peer=zk-nodes-0.team.svc', '--a', '--b'],
    });
    expect(result.get('PodDisruptionBudget', 'zk')).toBeUndefined();
  });

  test.each([
    ['quorum', ['NODE=1'], 'quorum has no parameter NODE. Did you mean NODES?'],
    ['quorum', ['NODES=many'], 'Parameter NODES is "many", but its type is integer.'],
    ['quorum', ['BUDGET=maybe'], 'neither true nor false'],
    ['quorum', ['NODES'], 'Write it as NAME=VALUE'],
    ['vault', undefined, 'vault needs a value for SIZE.'],
  ])('%s with %j is refused', async (name, parameter, message) => {
    await expect(imported(fixture(name), { parameter })).rejects.toThrow(message);
  });

  test.each([
    [
      [task('app')],
      { app: 'a: 1\nb: {{ nonsense 1 }}' },
      /templates\/app\.yaml cannot be evaluated: .*function "nonsense" not defined/,
    ],
    [[task('app')], {}, 'app.yaml, which is not in templates/'],
    [[task('app', 'Apply', { resources: ['../../outside.yaml'] })], {}, 'which is not in templates/'],
    [[task('app', 'Launch')], { app: '' }, 'has kind Launch'],
    [
      [task('self', 'KudoOperator', { package: './', resources: [] })],
      {},
      'The dependencies form a cycle: Shop, Shop.',
    ],
  ])('with a fault is refused (%#)', async (tasks, templates, message) => {
    await expect(imported(kudoPackage(tasks, templates))).rejects.toThrow(message);
  });

  test('does not hold a workload back for a parallel Job that waits for it', async () => {
    const templates = {
      config: object('v1', 'ConfigMap', 'config'),
      app: deployment('app'),
      init: job('init'),
    };
    const deploy = { strategy: 'parallel', phases: [phase('config', 'app'), phase('init')] };
    const result = await imported(
      kudoPackage(
        ['config', 'app', 'init'].map((name) => task(name)),
        templates,
        deploy,
      ),
    );
    expect([
      result.timing('Deployment', 'app').steps.install,
      result.timing('Job', 'init').steps.install,
    ]).toEqual([1, 1]);
  });

  test.skipIf(!kustomize)(
    "in the early form has the instance's name before each object's, and on its pods",
    async () => {
      const subjects = [{ kind: 'ServiceAccount', name: 'runner', namespace: '{{ .Namespace }}' }];
      const roleRef = { kind: 'ClusterRole', name: 'view' };
      const result = await imported(
        folderWith({
          'operator.yaml': {
            name: 'shop',
            version: '1.0.0',
            tasks: { app: { resources: ['app.yaml'] } },
            plans: { deploy: { phases: [phase('app')] } },
          },
          'templates/app.yaml': [
            object('v1', 'ServiceAccount', 'runner'),
            object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'runner', { subjects, roleRef }),
            deployment('app', { pod: { serviceAccountName: 'runner' } }),
          ],
        }),
        { from: 'kudo' },
      );
      expect(result.get('Deployment', 'shop-app').spec.template.spec.serviceAccountName).toBe('shop-runner');
      expect(result.get('Deployment', 'shop-app').spec.template.metadata.labels).toMatchObject({
        app: 'app',
        instance: 'shop',
      });
      expect(result.notes).toMatch('gets "shop-" before it');
      expect(result.get('RoleBinding', 'shop-runner')).toMatchObject({
        roleRef,
        subjects: [{ name: 'shop-runner', namespace: 'team' }],
      });
    },
  );

  test.skipIf(!kustomize).each([
    ['version', '{{ .Name }}-db', 'shop-db'],
    ['version', 'db', 'db'],
    ['operatorVersion', '{{ .Name }}-db', 'db'],
  ])('with a %s, which calls its Service %s, has the Service %s', async (field, host, name) => {
    const source = folderWith({
      'operator.yaml': {
        name: 'shop',
        [field]: '1.0.0',
        tasks: [task('app')],
        plans: { deploy: { phases: [phase('app')] } },
      },
      'templates/app.yaml': [
        object('v1', 'Service', 'db'),
        deployment('app', { container: { args: [`--host=${host}:5432`] } }),
      ],
    });
    expect((await imported(source, { from: 'kudo' })).get('Service', name)).toBeDefined();
  });

  test('needs no value for an array or a map that has no default', async () => {
    const data = { sizes: '{{ len .Params.RACKS }} {{ len .Params.LABELS }}' };
    const source = kudoPackage([task('app')], { app: object('v1', 'ConfigMap', 'app', { data }) });
    writeFileSync(
      join(source, 'params.yaml'),
      'parameters:\n- {name: RACKS, type: array, default: null}\n- {name: LABELS, type: map}\n',
    );
    expect((await imported(source)).get('ConfigMap', 'app').data).toEqual({ sizes: '0 0' });
  });

  test("has KUDO's labels on the pods of a workload whose API is withdrawn", async () => {
    const app = { ...deployment('app'), apiVersion: 'extensions/v1beta1' };
    const result = await imported(kudoPackage([task('app')], { app }));
    expect(result.get('Deployment', 'app').spec.template.metadata.labels).toHaveProperty(
      ['kudo.dev/instance'],
      'shop',
    );
  });

  test("has KUDO's labels on its claims", async () => {
    const spec = { ...deployment('db').spec, volumeClaimTemplates: [{ metadata: { name: 'data' } }] };
    const result = await imported(
      kudoPackage([task('db')], { db: object('apps/v1', 'StatefulSet', 'db', { spec }) }),
    );
    expect(result.get('StatefulSet', 'db').spec.volumeClaimTemplates[0].metadata).toMatchObject({
      name: 'data',
      labels: { 'kudo.dev/instance': 'shop' },
    });
  });

  test('has a Pipe task as a Job that may write only its artifacts', async () => {
    const pipe = task('keys', 'Pipe', {
      resources: [],
      pod: 'pod.yaml',
      pipe: [{ key: 'Token', kind: 'Secret', file: '/out/token' }],
    });
    const volumeMounts = [{ name: 'out', mountPath: '/out' }];
    const result = await imported(
      kudoPackage([pipe, task('app')], {
        pod: { kind: 'Pod', spec: { initContainers: [{ name: 'make', image: 'make', volumeMounts }] } },
        app: deployment('app', { container: { envFrom: [{ secretRef: { name: '{{ .Pipes.Token }}' } }] } }),
      }),
    );
    expect(result.container('Deployment', 'app').envFrom[0].secretRef.name).toBe('shop-keys-token');
    expect(result.container('Job', 'shop-keys-pipe')).toMatchObject({
      args: ['create', 'secret', 'generic', 'shop-keys-token', '--from-file=token=/out/token'],
      volumeMounts,
    });
    expect(result.get('Role', 'shop-keys-pipe').rules).toMatchObject([
      { verbs: ['create'] },
      { verbs: ['delete'], resourceNames: ['shop-keys-token'] },
    ]);
  });

  test('finds a named dependency in a repository, or else asks the catalog for it', async () => {
    const dependency = task('vault', 'KudoOperator', {
      package: 'vault',
      operatorVersion: '0.2.0',
      instanceName: 'safe',
      parameterFile: 'vault.yaml',
      resources: [],
    });
    const source = kudoPackage([dependency, task('app')], { vault: 'SIZE: 2', app: deployment('app') });
    expect((await imported(source)).entry.properties).toContainEqual({
      type: 'olm.package.required',
      value: { packageName: 'vault', versionRange: '0.2.0' },
    });

    const files = ['operator.yaml', 'params.yaml', 'templates/app.yaml'].map((path) => [
      path,
      readFileSync(fixture(`vault/${path}`)),
    ]);
    const index = {
      entries: {
        vault: ['0.3.0', '0.2.0'].map((operatorVersion) => ({
          operatorVersion,
          urls: [`vault-${operatorVersion}.tgz`],
        })),
      },
    };
    const indexed = folderWith({
      'index.yaml': index,
      'vault-0.2.0.tgz': gzipSync(await tarOf(Object.fromEntries(files))),
    });
    for (const repo of [indexed, fixture('')])
      expect((await imported(source, { repo })).get('Deployment', 'safe').spec.replicas).toBe(2);
  });

  test('finds a dependency whose path starts from the folder that holds both', async () => {
    const definition = (name, only) => ({
      name,
      operatorVersion: '1.0.0',
      tasks: [only],
      plans: { deploy: { phases: [phase(only.name)] } },
    });
    const folder = folderWith({
      'shop/operator.yaml': definition(
        'shop',
        task('part', 'KudoOperator', { package: './till', resources: [] }),
      ),
      'till/operator.yaml': definition('till', task('app')),
      'till/templates/app.yaml': deployment('{{ .Name }}'),
    });
    expect(
      (await imported(join(folder, 'shop'), { from: 'kudo' })).get('Deployment', 'shop-till'),
    ).toBeDefined();
  });

  test('names the entry of a repository whose URL is not one, and a repository that is not there', async () => {
    const dependency = task('vault', 'KudoOperator', { package: 'vault', resources: [] });
    const source = kudoPackage([dependency, task('app')], { app: deployment('app') });
    const index = { entries: { vault: [{ operatorVersion: '0.2.0', urls: ['http://[vault.tgz'] }] } };
    const server = createServer((_, response) => response.end(JSON.stringify(index))).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const repo = `http://127.0.0.1:${(server.address() as any).port}`;

    await expect(imported(source, { repo })).rejects.toThrow(
      `${repo}/index.yaml:1: "entries.vault[0].urls" does not start with a URL.`,
    );
    await expect(imported(source, { repo: join(source, 'absent') })).rejects.toThrow(
      'absent cannot be read (ENOENT). Name a URL, or a folder of packages.',
    );
  });
});
