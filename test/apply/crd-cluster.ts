import { once } from 'node:events';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, vi } from 'vitest';
import { checkCrd } from '../../src/apply/crd/check.ts';
import { issue } from '../../src/apply/generated/ca.ts';
import { migrateStorage } from '../../src/apply/migration/migrate.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';
import { crds, servedVersions } from '../../src/meta/builtin.ts';
import { resourceOf } from '../../src/state/stored-objects.ts';
import { widget, widgetCrd } from '../check/crd-fixtures.ts';
import { startFaultProxy } from '../kube/fault-proxy.ts';
import { borrowControlPlane } from '../support/control-plane.ts';

export const signal = new AbortController().signal;

export const until = (assertion) => vi.waitFor(assertion, { timeout: 45_000, interval: 50 });

/** Applies a CRD as Steward does, and waits until the API server serves just its versions. */
async function applyCrd(client, crd, known = []) {
  await client.apply(crds, crd, { fieldManager: 'steward' });
  const names = [...new Set([...known, ...servedVersions(crd)])];
  const isServed = (name) =>
    client.getPath(`/apis/${crd.spec.group}/${name}/${crd.spec.names.plural}?limit=1`).then(
      () => true,
      ({ status }) => status !== 404,
    );
  const wanted = names.map((name) => servedVersions(crd).includes(name));
  await until(async () => expect(await Promise.all(names.map(isServed))).toEqual(wanted));
}

/** One control plane for the file. The function gives a test an API group, and a client behind a faulty proxy. */
export function useWidgets() {
  let plane, connection, admin;
  let count = 0;
  beforeAll(async () => {
    plane = await borrowControlPlane();
    connection = await loadConnection({ kubeconfig: plane.kubeconfig });
    admin = await KubeClient.connect(connection, { fieldManager: 'user' });
  });
  afterAll(async () => {
    admin?.close();
    await plane?.stop();
  });

  return async ({ onTestFinished }) => {
    const group = `g${++count}.example.com`;
    const proxy = await startFaultProxy(connection);
    const client = await KubeClient.connect(proxy.connection, { fieldManager: 'steward' });
    onTestFinished(() => (client.close(), proxy.stop()));

    const crd = (versions, spec) => widgetCrd(versions, { group, ...spec });
    const at = (version) => resourceOf(crd([]), version);
    const live = () => admin.get(crds, { name: `widgets.${group}` });
    const put = (version, name, spec) => admin.apply(at(version), widget(name, spec, { group, version }));
    const check = async (successor, needs) =>
      checkCrd({ client, live: await live(), successor, needs, signal });
    return {
      admin,
      client,
      proxy,
      group,
      crd,
      at,
      live,
      put,
      check,
      install: async (wanted) => {
        const before = await live();
        await applyCrd(admin, wanted, before && servedVersions(before));
      },
      fill: (version, size, specOf) =>
        pLimit(8).map(Array(size).keys(), (n) => put(version, `w${String(n).padStart(4, '0')}`, specOf(n))),
      migrate: async (successor, options) => {
        const { blockers, migration } = await check(successor);
        expect(blockers).toEqual([]);
        return migrateStorage({ client, live: await live(), migration, signal, ...options });
      },
    };
  };
}

/** A webhook on loopback. `answer` turns a review's request into its response. */
export async function startWebhook({ onTestFinished }, answer) {
  const { certificate, key, authority } = await issue(['localhost'], new Date(Date.now() + 3_600_000));
  const server = https.createServer({ cert: certificate, key }, (incoming, reply) => {
    void json(incoming).then(
      ({ request, ...review }) => {
        reply.setHeader('content-type', 'application/json');
        reply.end(JSON.stringify({ ...review, response: { uid: request.uid, ...answer(request) } }));
      },
      () => reply.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  const url = `https://localhost:${server.address().port}/`;
  return { stop, clientConfig: { url, caBundle: Buffer.from(authority).toString('base64') } };
}

/** Converts `spec.size` in v1 to `spec.replicas` in v2, and back. */
export async function startConversion(context) {
  const { stop, clientConfig } = await startWebhook(context, ({ objects, desiredAPIVersion }) => ({
    result: { status: 'Success' },
    convertedObjects: objects.map(({ spec, ...rest }) => ({
      ...rest,
      apiVersion: desiredAPIVersion,
      spec: { [desiredAPIVersion.endsWith('v1') ? 'size' : 'replicas']: spec?.size ?? spec?.replicas },
    })),
  }));
  return {
    stop,
    conversion: { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } },
  };
}
