import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { expect } from 'vitest';
import { onTestFinished } from './running-test.ts';

/** Refuses a negative size, defaults an absent one, and converts `size` in v1 to `capacity` in v2. */
const ANSWERS = {
  '/validate': ({ object }) => ({
    allowed: !(object.spec.size < 0),
    status: { message: 'size must not be negative' },
  }),
  '/mutate': ({ object }) => {
    const patch = 'size' in object.spec ? [] : [{ op: 'add', path: '/spec/size', value: 1 }];
    return {
      allowed: true,
      patchType: 'JSONPatch',
      patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
    };
  },
  '/convert': ({ objects, desiredAPIVersion }) => ({
    result: { status: 'Success' },
    convertedObjects: objects.map(({ spec, ...object }) => ({
      ...object,
      apiVersion: desiredAPIVersion,
      spec: { [desiredAPIVersion.endsWith('/v1') ? 'size' : 'capacity']: spec.size ?? spec.capacity },
    })),
  }),
};

let nextPort = 20000 + (process.pid % 1000) * 10;

/** Definitions for a CSV. Services of two test clusters can share an address, so each gets a port of its own. */
export function webhooksFor(pkg) {
  const common = {
    deploymentName: pkg,
    containerPort: nextPort++,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  };
  const admission = (type, name) => ({
    ...common,
    type,
    generateName: `${name}.${pkg}.example.com`,
    webhookPath: `/${name}`,
    failurePolicy: 'Fail',
    rules: [
      {
        apiGroups: [`${pkg}.example.com`],
        apiVersions: ['v1'],
        resources: ['widgets'],
        operations: ['CREATE', 'UPDATE'],
      },
    ],
  });
  return {
    validating: admission('ValidatingAdmissionWebhook', 'validate'),
    mutating: admission('MutatingAdmissionWebhook', 'mutate'),
    conversion: {
      ...common,
      type: 'ConversionWebhook',
      generateName: `convert.${pkg}.example.com`,
      webhookPath: '/convert',
      conversionCRDs: [`widgets.${pkg}.example.com`],
    },
  };
}

/** Plays the operator's pod: serves HTTPS on its Service's own loopback address, with its Secret's certificate. */
export async function serveWebhooks(team, pkg, { onlyApiServer = false } = {}) {
  const secret = () => team.get('Secret', `${pkg}-service-cert`);
  const credentials = async () => {
    const { data } = await secret();
    return { cert: Buffer.from(data['tls.crt'], 'base64'), key: Buffer.from(data['tls.key'], 'base64') };
  };
  await expect.poll(secret).toBeDefined();
  const { clusterIP, ports } = (await team.get('Service', `${pkg}-service`)).spec;

  const reviews = [];
  const server = createServer(await credentials(), (request, response) => {
    // As behind a NetworkPolicy. The API server is the only caller that sets a timeout.
    if (onlyApiServer && !request.url!.includes('timeout=')) return void response.destroy();
    void json(request).then(({ apiVersion, kind, request: review }: any) => {
      reviews.push(review);
      const answer = ANSWERS[request.url!.split('?')[0]](review);
      // Each call makes a new connection, and so checks the certificate afresh.
      response.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
      response.end(JSON.stringify({ apiVersion, kind, response: { uid: review.uid, ...answer } }));
    });
  });
  await once(server.listen(ports[0].port, clusterIP), 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { stop, reviews, reload: async () => server.setSecureContext(await credentials()) };
}
