// A small, real operator. It keeps a web server of `spec.size` pods for each Widget, and refuses a negative size.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { createInterface } from 'node:readline';
import { json, text } from 'node:stream/consumers';

const { VERSION, CRASH_AFTER_MS, WATCH_NAMESPACE, SERVER_IMAGE, KUBERNETES_SERVICE_HOST } = process.env;
const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const CERTIFICATES = '/tmp/k8s-webhook-server/serving-certs';
const WIDGETS = `/apis/pages.example.com/v1/namespaces/${WATCH_NAMESPACE}/widgets`;

async function call(method, path, body) {
  const headers = {
    authorization: `Bearer ${readFileSync(`${ACCOUNT}/token`, 'utf8')}`,
    'content-type': 'application/apply-patch+yaml',
  };
  const options = {
    host: KUBERNETES_SERVICE_HOST,
    method,
    path,
    headers,
    ca: readFileSync(`${ACCOUNT}/ca.crt`),
  };
  const [response] = await once(request(options).end(body && JSON.stringify(body)), 'response');
  if (response.statusCode >= 300) throw new Error(await text(response));
  return response;
}

async function reconcile({ apiVersion, kind, metadata: { name, uid }, spec }) {
  const labels = { widget: name };
  const server = {
    name: 'server',
    image: SERVER_IMAGE,
    command: ['sh', '-c', `echo ${name} >/site/index.html; trap exit TERM; httpd -f -p 8080 -h /site & wait`],
    volumeMounts: [{ name: 'site', mountPath: '/site' }],
  };
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: {
      name,
      annotations: { 'reconciled-by': VERSION },
      ownerReferences: [{ apiVersion, kind, name, uid }],
    },
    spec: {
      replicas: spec.size,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: { containers: [server], volumes: [{ name: 'site', emptyDir: {} }] },
      },
    },
  };
  const path = `/apis/apps/v1/namespaces/${WATCH_NAMESPACE}/deployments/${name}?fieldManager=pages&force=true`;
  (await call('PATCH', path, deployment)).resume();
}

async function review(incoming, response) {
  const { apiVersion, kind, request: asked } = await json(incoming);
  const status = { message: `pages ${VERSION} refuses a negative size` };
  const outcome = { uid: asked.uid, allowed: asked.object.spec.size >= 0, status };
  // A connection that is kept open would outlive this pod's place behind the Service.
  response.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
  response.end(JSON.stringify({ apiVersion, kind, response: outcome }));
}

if (CRASH_AFTER_MS === '0') throw new Error('this release cannot start');
if (CRASH_AFTER_MS) setTimeout(() => process.exit(3), Number(CRASH_AFTER_MS));
// It serves on until the Service has forgotten it.
process.on('SIGTERM', () => setTimeout(() => process.exit(), 3000));

const tls = { cert: readFileSync(`${CERTIFICATES}/tls.crt`), key: readFileSync(`${CERTIFICATES}/tls.key`) };
createServer(tls, (incoming, response) => void review(incoming, response)).listen(9443);
for (;;) {
  for await (const line of createInterface({
    input: await call('GET', `${WIDGETS}?watch=true&resourceVersion=0`),
  })) {
    const { type, object } = JSON.parse(line);
    if (type === 'ADDED' || type === 'MODIFIED') await reconcile(object);
  }
}
