import { pino } from 'pino';
import { afterAll, beforeAll, expect } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';
import { borrowControlPlane } from '../support/control-plane.ts';
import { onTestFinished } from '../support/running-test.ts';
import { startFaultProxy } from './fault-proxy.ts';

export const kindOf = (apiVersion, kind, plural, namespaced = true) => ({
  apiVersion,
  kind,
  plural,
  namespaced,
});
export const ConfigMaps = kindOf('v1', 'ConfigMap', 'configmaps');
export const Namespaces = kindOf('v1', 'Namespace', 'namespaces', false);
export const Crds = kindOf(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  false,
);

export const objectOf = ({ apiVersion, kind }, metadata, fields = {}) => ({
  apiVersion,
  kind,
  metadata,
  ...fields,
});

export function crdOf(group, schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }) {
  const versions = [
    {
      name: 'v1',
      served: true,
      storage: true,
      subresources: { status: {} },
      schema: { openAPIV3Schema: schema },
    },
  ];
  const spec = { group, scope: 'Namespaced', names: { kind: 'Widget', plural: 'widgets' }, versions };
  return objectOf(Crds, { name: `widgets.${group}` }, { spec });
}

export function recordingLog() {
  const lines = [];
  return { lines, log: pino({ level: 'debug' }, { write: (line) => lines.push(JSON.parse(line)) }) };
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

/** One control plane for the file. The function gives a test its own namespace, proxy and client. */
export function useCluster() {
  let plane, direct, admin;
  let count = 0;
  beforeAll(async () => {
    plane = await borrowControlPlane();
    direct = await loadConnection({ kubeconfig: plane.kubeconfig });
    admin = await KubeClient.connect(direct, { fieldManager: 'admin' });
  });
  afterAll(async () => {
    admin?.close();
    await plane?.stop();
  });

  return async (options = {}) => {
    const namespace = `test-${++count}`;
    await admin.create(Namespaces, objectOf(Namespaces, { name: namespace }));
    const proxy = await startFaultProxy(direct);
    const client = await KubeClient.connect(proxy.connection, { fieldManager: 'tester', ...options });
    onTestFinished(async () => {
      client.close();
      await proxy.stop();
    });
    const configMap = (name, data = {}, metadata = {}) =>
      objectOf(ConfigMaps, { name, namespace, ...metadata }, { data });
    const install = async (crd) => {
      await admin.apply(Crds, crd);
      const served = async () => (await admin.getPath(`/apis/${crd.spec.group}/v1`)).resources.length;
      await expect.poll(served).toBeGreaterThan(0);
      return kindOf(`${crd.spec.group}/v1`, 'Widget', 'widgets');
    };
    return { plane, admin, proxy, client, namespace, configMap, install };
  };
}
