// The built manager upgrades some operators at once, each with a check of two versions and a migration.
// It fails unless every object arrives whole.
import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { catalogSources } from '../src/api/catalog-source.ts';
import { subscriptions } from '../src/api/subscription.ts';
import { resourceOf, storedPages } from '../src/state/stored-objects.ts';
import { bundle, widgetCrd, writeBundle } from '../test/support/bundles.ts';
import { MeteredManager } from './lifecycle/meter.js';
import { onStage, secondsFor, until } from './lifecycle/stage.js';

const [operators, objects, kilobytes] = process.argv.slice(2).map(Number);
const packages = Array.from({ length: operators }, (_, at) => `op${at}`);
const text = 'x'.repeat(kilobytes * 1000);
const kept = { text: { type: 'string' } };
const all = { ...kept, unused: { type: 'string' } };
const [before, after] = [
  { v3: all, v2: all, v1: all },
  { v3: kept, v2: kept },
];

await onStage(async (stage) => {
  const { client, create, folder } = stage;
  const manager = new MeteredManager(stage, [`--catalog-root=${folder}`]);
  const placeOf = (pkg) => ({ namespace: pkg, name: pkg });
  const widgets = (pkg, version) => resourceOf(widgetCrd(pkg), version);
  const runs = (version) => (pkg) =>
    until(async () => {
      const { conditions = [] } = (await client.get(subscriptions, placeOf(pkg))).status ?? {};
      const hold = conditions.find(({ type }) => type === 'UpgradeBlocked');
      assert.notEqual(hold?.status, 'True', hold?.message);
      return conditions.some(({ message }) => message === `${pkg}.v${version} is running.`);
    }, 200);

  const catalog = join(folder, 'bench');
  mkdirSync(catalog);
  for (const pkg of packages) {
    writeBundle(catalog, bundle(pkg, '1.0.0', { channels: 'stable,fast', crds: [widgetCrd(pkg, before)] }));
    writeBundle(
      catalog,
      bundle(pkg, '2.0.0', { channels: 'fast', replaces: '1.0.0', crds: [widgetCrd(pkg, after)] }),
    );
  }
  await manager.start();
  try {
    await create(
      catalogSources,
      { namespace: 'olm', name: 'bench' },
      { spec: { sourceType: 'directory', path: 'bench' } },
    );
    for (const pkg of packages) await stage.addTeam(pkg).then(() => stage.subscribe(placeOf(pkg)));
    await Promise.all(packages.map(runs('1.0.0')));
    await pLimit(4).map(Array(objects).keys(), (n) => {
      const pkg = packages[n % operators];
      return create(widgets(pkg, 'v1'), { namespace: pkg, name: `w${n}` }, { spec: { text } });
    });

    const seconds = await secondsFor(async () => {
      for (const pkg of packages)
        await client.patch(subscriptions, placeOf(pkg), { spec: { channel: 'fast' } });
      await Promise.all(packages.map(runs('2.0.0')));
    });
    let whole = 0;
    for (const pkg of packages) {
      for await (const page of storedPages(client, widgets(pkg, 'v2')))
        whole += page.filter(({ spec }) => spec.text === text).length;
    }
    assert.equal(whole, objects);
    console.log(
      JSON.stringify({
        seconds: Number(seconds.toFixed(1)),
        'objects/s': Math.round(objects / seconds),
        'peak MiB': Math.round(manager.memory('VmHWM')),
      }),
    );
  } finally {
    await manager.stop();
  }
});
