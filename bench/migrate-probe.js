// One step of the migration benchmark. It fails unless the step did all of its work.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkCrd } from '../src/apply/crd/check.ts';
import { migrateStorage } from '../src/apply/migration/migrate.ts';
import { planMigration } from '../src/check/crd/migration-plan.ts';
import { keepHeapSmall } from '../src/cli/heap.ts';
import { KubeClient } from '../src/kube/client.ts';
import { loadConnection } from '../src/kube/config.ts';
import { crds } from '../src/meta/builtin.ts';
import { resourceOf, storedPages } from '../src/state/stored-objects.ts';
import {
  integer,
  list,
  object,
  ruled,
  string,
  version,
  widget,
  widgetCrd,
} from '../test/check/crd-fixtures.ts';

keepHeapSmall();
const [step, kubeconfig, count] = process.argv.slice(2);
const size = Number(count);
const { signal } = new AbortController();
const client = await KubeClient.connect(await loadConnection({ kubeconfig }), { fieldManager: 'steward' });

const status = { subresources: { status: {} } };
const fields = { replicas: integer, image: string, env: list(object({ name: string, value: string })) };
const old = widgetCrd(
  ['v1', 'v2'].map((name) => version(name, object({ ...fields, unused: string }), status)),
);
// A field goes, and a pattern and a rule come, so every object is pruned and validated.
const strict = ruled(
  object({ ...fields, image: { ...string, pattern: '^[a-z./]+:\\d+$' } }),
  'self.replicas >= 0',
);
const successor = widgetCrd([version('v2', strict, status)]);
const [v1, v2] = ['v1', 'v2'].map((name) => resourceOf(old, name));
const env = Array.from({ length: 8 }, (_, n) => ({ name: `SETTING_${n}`, value: 'x'.repeat(40) }));
const live = await client.get(crds, old.metadata);

async function install(crd, isServed) {
  await client.apply(crds, crd);
  const servesV1 = () => client.count(v1).then(Boolean, (error) => error.status !== 404);
  for (let tries = 0; (await servesV1()) !== isServed; tries++) {
    assert(tries < 600, 'the API server did not take up the CRD');
    await sleep(100);
  }
}

const steps = {
  async fill() {
    await install(old, true);
    let next = 0;
    const writer = async () => {
      for (let n = next++; n < size; n = next++) {
        await client.create(v1, widget(`w${n}`, { replicas: n, image: `example.com/widget:${n}`, env }));
      }
    };
    await Promise.all(Array.from({ length: 16 }, writer));
  },
  async check() {
    const { blockers, examined } = await checkCrd({ client, live, successor, signal });
    assert.deepEqual({ blockers, examined }, { blockers: [], examined: size });
  },
  async migrate() {
    const { objects, warnings } = await migrateStorage({
      client,
      live,
      migration: planMigration(live, successor),
      signal,
    });
    assert.deepEqual({ objects, warnings }, { objects: size, warnings: [] });
  },
  async verify() {
    await install(successor, false);
    let whole = 0;
    for await (const page of storedPages(client, v2)) {
      whole += page.filter(
        ({ metadata, spec }) => metadata.name === `w${spec.replicas}` && metadata.generation === 1,
      ).length;
    }
    assert.equal(whole, size);
  },
};

const started = performance.now();
await steps[step]();
const seconds = (performance.now() - started) / 1000;
client.close();
console.log(
  JSON.stringify({
    seconds: Number(seconds.toFixed(1)),
    'objects/s': Math.round(size / seconds),
    'peak MiB': Math.round(process.resourceUsage().maxRSS / 1024),
  }),
);
