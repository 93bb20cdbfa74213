import { expect, test } from 'vitest';
import { checkInstallModes } from '../../src/check/scope.ts';
import { checkStrategy } from '../../src/check/strategy.ts';
import { outlineOf } from '../../src/render/bundle.ts';
import { bundle, crdNameOf, deployment, rule, widgetCrd } from '../support/bundles.ts';
import { object, read, rejectionOf, rendering, scopeFor, webhook } from './rendering.ts';

const JUNK = [null, 7, 'text', [null], { a: null }];
const config = {
  env: [{ name: 'A' }],
  volumeMounts: [{ name: 'a', mountPath: '/a' }],
  tolerations: [{}],
  affinity: { podAffinity: {} },
};

function richBundle() {
  const clientConfig = { service: { name: 'converter', namespace: 'system' }, caBundle: 'Cg==' };
  const item: any = deployment('shop', {
    env: [{ name: 'A' }],
    volumeMounts: [{ name: 'cert', mountPath: '/cert' }],
  });
  Object.assign(item.spec.template.spec, {
    serviceAccount: 'shop',
    volumes: [{ name: 'cert' }],
    affinity: { nodeAffinity: {} },
  });
  return bundle('shop', '1.0.0', {
    modes: ['AllNamespaces'],
    annotations: { a: 'b' },
    crds: [widgetCrd('shop', { v1: {}, v2: {} }, { conversion: { webhook: { clientConfig } } })],
    deployments: [item],
    webhookdefinitions: [
      webhook('Validating', 'shop', { targetPort: 1, rules: [rule('pods')] }),
      webhook('Conversion', 'shop', { conversionCRDs: [crdNameOf('shop')] }),
    ],
    objects: [
      object('v1', 'Service', 'converter', { spec: { clusterIP: 'None' } }),
      object('v1', 'Secret', 'token', {
        metadata: { labels: { a: 'b' } },
        data: { a: '' },
        stringData: { b: '' },
      }),
      object('v1', 'ClusterRoleBinding', 'reader', {
        subjects: [{ kind: 'ServiceAccount', name: 'shop', namespace: 'system' }],
      }),
    ],
  });
}

function* pathsIn(value, path: string[]): Generator<string[]> {
  if (path.length > 0) yield path;
  if (typeof value !== 'object' || value === null) return;
  for (const [key, child] of Object.entries(value)) yield* pathsIn(child, [...path, key]);
}

/** The reader of a catalog has already made sure that each manifest has these. */
const VOUCHED_FOR = /^(csv|(crds|objects)(\.\d+)?)(\.(kind|apiVersion|metadata|metadata\.name))?$/;

test('whatever is in the place of a field, a bundle is rendered or refused, and nothing crashes', () => {
  const { csv, crds, objects } = richBundle();
  const paths = [...pathsIn({ csv, crds, objects }, [])].filter((path) => !VOUCHED_FOR.test(path.join('.')));
  const crashes = paths.flatMap((path) =>
    JUNK.flatMap((junk) => {
      const release = richBundle();
      path.slice(0, -1).reduce((parent, key) => parent[key], release)[path.at(-1)!] = junk;
      try {
        rejectionOf(() => {
          const scope = scopeFor(['']);
          const [rendered] = rendering(release, { scope, config }).objects;
          outlineOf(read(release));
          checkInstallModes(rendered, scope);
          checkStrategy(rendered, scope);
        });
        return [];
      } catch (error) {
        return [`${path.join('.')} = ${JSON.stringify(junk)}: ${String(error)}`];
      }
    }),
  );
  expect(crashes).toEqual([]);
});
