import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test, vi } from 'vitest';
import { packagePath } from '../../src/package.ts';
import { ContentCache } from '../../src/sources/cache.ts';
import { catalogLayer, imageSource, packagesIn, signal } from '../sources/pulling.ts';
import { bundle } from '../support/bundles.ts';
import { blobsOf, bundleFiles, jsonLines } from '../support/catalog-images.ts';
import { useCluster } from '../support/cluster.ts';
import { dockerRegistry, startDockerRegistry } from '../support/docker-registry.ts';
import { STEWARD } from '../support/manager.ts';
import { certificate, CONFIGS_LABEL, tools, USER } from '../support/registry.ts';

const corpus = packagePath('../shared/corpus');
const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((path) => statSync(join(folder, path)).isFile())
      .map((path) => [path, readFileSync(join(folder, path))]),
  );

describe.skipIf(!tools || !dockerRegistry)('with the reference registry', () => {
  test('a pull that the registry dies in fails cleanly, and the next one succeeds', async () => {
    const registry = await startDockerRegistry('htpasswd');
    await registry.push('large:v1', [{ ...catalogLayer('a'), 'bin/opm': randomBytes(40 * 2 ** 20) }]);
    // The cache is asked for room when the catalog's file arrives, with nearly all of the layer still to come.
    const cache = new ContentCache(registry.scratch(), 2 ** 30);
    const put = cache.put.bind(cache);
    vi.spyOn(cache, 'put').mockImplementationOnce((subject, fill) =>
      put(subject, (draft) =>
        fill({ ...draft, write: (...file) => registry.kill().then(() => draft.write(...file)) }),
      ),
    );
    const source = imageSource(registry, `${registry.host}/large:v1`, {
      cache,
      registryCredentials: [{ scope: registry.host, ...USER }],
    });
    await expect(source.load(signal)).rejects.toThrow(`${registry.host} cannot be reached`);
    expect(await source.restore(signal)).toBeUndefined();
    await registry.start();
    expect(await packagesIn(source)).toEqual(['a']);
  });

  test('a mirror is pushed with tokens, signatures and all', async () => {
    const registry = await startDockerRegistry('token');
    const [release, key] = [bundle('db', '1.0.0'), await registry.newKey()];
    const digest = await registry.push('db:1', [bundleFiles(release)]);
    await registry.cosign('sign', key, `db@${digest}`);
    const catalog = registry.file(jsonLines(blobsOf([release], () => `${registry.host}/db:1`)));
    const args = [
      STEWARD,
      'catalog',
      'mirror',
      catalog,
      '--bundles-only',
      '--to',
      `${registry.host}/inside/catalog:v1`,
    ];
    await promisify(execFile)(process.execPath, args, { env: registry.env });

    const copy = `${registry.host}/inside/${registry.host.replace(':', '-')}/db`;
    expect(await registry.crane('export', `${registry.host}/inside/catalog:v1`, '-')).toContain(
      `${copy}@${digest}`,
    );
    expect((await registry.crane('ls', copy)).split('\n').sort()).toEqual(['1', digest.replace(':', '-')]);
  });

  describe.skipIf(!existsSync(corpus))('and real operators', () => {
    const cluster = useCluster();

    test("an OLM user's CatalogSource and Subscription install RabbitMQ's topology operator and its dependency", async () => {
      const registry = await startDockerRegistry('token');
      const heads = {
        'rabbitmq-messaging-topology-operator': '1.19.3',
        'rabbitmq-cluster-operator': '2.22.3',
      };
      const configs = {};
      for (const [name, version] of Object.entries(heads)) {
        const text = readFileSync(join(corpus, 'file-based', name, 'catalog.yaml'), 'utf8');
        configs[`configs/${name}/catalog.yaml`] = text.replaceAll('quay.io/', `${registry.host}/`);
        await registry.push(`community-operator-pipeline-prod/${name}:${version}`, [
          filesIn(join(corpus, 'operators', name, version)),
        ]);
      }
      await registry.push('community/catalog:latest', [configs], { labels: { [CONFIGS_LABEL]: '/configs' } });

      const stringData = { '.dockerconfigjson': registry.dockerConfig, 'ca.crt': certificate.authority };
      await cluster.in('olm').apply(
        {
          apiVersion: 'v1',
          kind: 'Secret',
          metadata: { name: 'pull' },
          type: 'kubernetes.io/dockerconfigjson',
          stringData,
        },
        {
          apiVersion: 'operators.coreos.com/v1alpha1',
          kind: 'CatalogSource',
          metadata: { name: 'community' },
          spec: {
            sourceType: 'grpc',
            image: `${registry.host}/community/catalog:latest`,
            secrets: ['pull'],
            grpcPodConfig: { securityContextConfig: 'restricted' },
            updateStrategy: { registryPoll: { interval: '60m' } },
          },
        },
      );
      const team = await cluster.team([], { group: {} });
      await team.install('rabbitmq-messaging-topology-operator', '1.19.3', {
        source: 'community',
        sourceNamespace: 'olm',
      });
      await expect
        .poll(() => team.csvStatus('rabbitmq-cluster-operator.v2.22.3'))
        .toMatchObject({ phase: 'Succeeded' });
    });
  });
});
