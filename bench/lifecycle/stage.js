// A control plane with Steward's CRDs, and what a user does on it.
import { setTimeout } from 'node:timers/promises';
import { pino } from 'pino';
import { operatorGroups } from '../../src/api/operator-group.ts';
import { subscriptions } from '../../src/api/subscription.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';
import { crds, namespaces } from '../../src/meta/builtin.ts';
import { typeOf } from '../../src/meta/resource.ts';
import { runKubeletStandIn } from '../../src/sandbox/kubelet-stand-in.ts';
import { startTestControlPlane } from '../../test/support/control-plane.ts';

const LONGEST_WAIT_MS = 30 * 60_000;

export async function until(look, step = 5) {
  for (const deadline = Date.now() + LONGEST_WAIT_MS; Date.now() < deadline; await setTimeout(step)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${look.toString()}`);
}

export async function secondsFor(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** The median of the times, with a rest before each. */
export async function oneAtATime(items, work) {
  const times = [];
  for (const item of items) {
    await setTimeout(3000);
    times.push(await secondsFor(() => work(item)));
  }
  return times.sort((a, b) => a - b)[Math.floor(times.length / 2)];
}

export async function onStage(play) {
  const plane = await startTestControlPlane({ audit: true });
  const ending = new AbortController();
  const { signal } = ending;
  const log = pino({ level: 'silent' });
  const client = await KubeClient.connect(await loadConnection(plane), { fieldManager: 'bench', signal });
  const create = (resource, metadata, fields) =>
    client.create(resource, { ...fields, ...typeOf(resource), metadata }, { metadataOnly: true });
  try {
    await plane.kubectl(['apply', '--server-side', '-f', 'crds']);
    await plane.kubectl(['wait', '--for=condition=Established', crds.plural, '--all']);
    await create(namespaces, { name: 'olm' });
    runKubeletStandIn({ client, log, signal });
    return await play({
      ...plane,
      client,
      log,
      signal,
      create,
      async addTeam(namespace, targetNamespaces = [namespace]) {
        await create(namespaces, { name: namespace });
        await create(operatorGroups, { name: 'team', namespace }, { spec: { targetNamespaces } });
      },
      subscribe: ({ namespace, name }) =>
        create(
          subscriptions,
          { namespace, name },
          { spec: { name, channel: 'stable', source: 'bench', sourceNamespace: 'olm' } },
        ),
    });
  } finally {
    ending.abort();
    client.close();
    await plane.stop();
  }
}
