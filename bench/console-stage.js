// A control plane and a manager with its package API, through which the console browses as it does on a real cluster.
import { pino } from 'pino';
import { PACKAGES_API_SERVICE } from '../src/api/package-manifest.ts';
import { KubeClient } from '../src/kube/client.ts';
import { loadConnection } from '../src/kube/config.ts';
import { apiServices, crds, namespaces } from '../src/meta/builtin.ts';
import { keyOf } from '../src/meta/object.ts';
import { typeOf } from '../src/meta/resource.ts';
import { PACKAGES_SERVICE, registerPackages, whyUnavailable } from '../src/sandbox/aggregation.ts';
import { runKubeletStandIn } from '../src/sandbox/kubelet-stand-in.ts';
import { freePort } from '../src/sandbox/serving.ts';
import { startTestControlPlane } from '../test/support/control-plane.ts';
import { MeteredManager } from './lifecycle/meter.js';
import { until } from './lifecycle/stage.js';

export async function withManager(play) {
  const plane = await startTestControlPlane({ aggregation: true });
  const ending = new AbortController();
  const [signal, log, port] = [ending.signal, pino({ level: 'silent' }), await freePort()];
  const client = await KubeClient.connect(await loadConnection(plane), { fieldManager: 'bench', signal });
  const create = (resource, metadata, fields) =>
    client.create(resource, { ...fields, ...typeOf(resource), metadata });
  const manager = new MeteredManager(plane, [
    `--catalog-root=${plane.folder}`,
    `--packages-service=${keyOf(PACKAGES_SERVICE)}`,
    `--packages-listen=127.0.0.1:${port}`,
  ]);
  try {
    await plane.kubectl(['apply', '--server-side', '-f', 'crds']);
    await plane.kubectl(['wait', '--for=condition=Established', crds.plural, '--all']);
    await create(namespaces, { name: 'olm' });
    runKubeletStandIn({ client, log, signal });
    await manager.start();
    await registerPackages(client, port);
    await until(
      async () => !whyUnavailable(await client.get(apiServices, { name: PACKAGES_API_SERVICE })),
      100,
    );
    await play({ ...plane, client, log, signal, create });
  } finally {
    await manager.stop();
    ending.abort();
    client.close();
    await plane.stop();
  }
}
