// Releases of the operator in operator.js: their images, their bundles, and the catalog image that offers them.
import { mkdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { bundle, deployment, groupOf, writeBundle } from '../support/bundles.ts';
import { layerOf } from './images.ts';

const WEBHOOK = {
  type: 'ValidatingAdmissionWebhook',
  generateName: 'sizes.pages.example.com',
  deploymentName: 'pages',
  containerPort: 443,
  targetPort: 9443,
  webhookPath: '/validate',
  admissionReviewVersions: ['v1'],
  sideEffects: 'None',
  failurePolicy: 'Fail',
  rules: [
    {
      apiGroups: [groupOf('pages')],
      apiVersions: ['v1'],
      resources: ['widgets'],
      operations: ['CREATE', 'UPDATE'],
    },
  ],
};
const RULES = [
  { apiGroups: [groupOf('pages')], resources: ['widgets'], verbs: ['watch'] },
  { apiGroups: ['apps'], resources: ['deployments'], verbs: ['create', 'patch'] },
];
const TARGETS = { fieldRef: { fieldPath: "metadata.annotations['olm.targetNamespaces']" } };

/** `steward` runs the built command. */
export async function publisher({ workspace, registry, layers }, steward) {
  const folder = workspace.path('catalog');
  mkdirSync(folder);
  const catalog = `${registry.host}/catalog:latest`;
  const code = layerOf(workspace, {
    '/operator.mjs': fileURLToPath(new URL('operator.js', import.meta.url)),
  });
  const serverImage = await registry.push('busybox:1', [layers.busybox], { User: '65532' });
  const pushCatalog = () => steward('catalog', 'push', folder, catalog, `--registry-ca=${registry.caFile}`);

  async function release(
    version,
    { replaces, skips, crashAfter, isProbed = true, isPushed = true }: any = {},
  ) {
    const Env = [`VERSION=${version}`, `SERVER_IMAGE=${serverImage}`, `CRASH_AFTER_MS=${crashAfter ?? ''}`];
    const settings = { User: '65532', Env, Entrypoint: ['/usr/local/bin/node', '/operator.mjs'] };
    if (isPushed) await registry.push(`pages:${version}`, [layers.node, code], settings);
    const manager = deployment('pages', {
      image: `${registry.host}/pages:${version}`,
      env: [{ name: 'WATCH_NAMESPACE', valueFrom: TARGETS }],
      readinessProbe: isProbed ? { tcpSocket: { port: 9443 }, periodSeconds: 1 } : undefined,
    });
    writeBundle(
      folder,
      bundle('pages', version, {
        replaces,
        skips: skips && [`pages.v${skips}`],
        deployments: [manager],
        rules: RULES,
        webhookdefinitions: [WEBHOOK],
      }),
    );
    await pushCatalog();
  }
  return { folder, catalog, serverImage, release, pushCatalog };
}
