// How long a catalog image takes to become READY in a running manager, and the manager's peak memory.
// Each figure is from a fresh manager with an empty cache, and a registry on loopback. Needs Linux, for /proc.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { cpus, loadavg } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { catalogSources } from '../src/api/catalog-source.ts';
import { KubeClient } from '../src/kube/client.ts';
import { loadConnection } from '../src/kube/config.ts';
import { Workspace } from '../src/sandbox/workspace.ts';
import { startTestControlPlane } from '../test/support/control-plane.ts';
import { obtainImageTools } from '../test/support/image-tools.ts';
import { shapes, writeCatalog } from './catalog-files.js';

const RUNS = Number(process.env.RUNS ?? 3);
const NAME = { name: 'catalog', namespace: 'olm' };

const { crane } = await obtainImageTools();
const workspace = new Workspace('steward-bench-');
const plane = await startTestControlPlane();
const client = await KubeClient.connect(await loadConnection(plane), { fieldManager: 'bench' });

async function until(look) {
  for (const deadline = Date.now() + 300_000; Date.now() < deadline; await setTimeout(25)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error('Nothing happened for five minutes.');
}
const logged = ({ log }, pattern) => until(() => pattern.exec(readFileSync(log, 'utf8')));

function pushCatalog(image, shape, bytes) {
  const count = writeCatalog(workspace.path('configs'), shape, bytes);
  execFileSync('tar', ['-cf', 'layer.tar', 'configs'], { cwd: workspace.folder });
  execFileSync(crane, ['append', '-f', workspace.path('layer.tar'), '-t', image], { stdio: 'ignore' });
  rmSync(workspace.path('configs'), { recursive: true });
  return count;
}

async function measure(image, expected) {
  const flags = [
    `--kubeconfig=${plane.managerKubeconfig}`,
    `--cache-dir=${workspace.path('cache')}`,
    `--listen=${address}`,
  ];
  const manager = workspace.start(
    'manager',
    process.execPath,
    [`${process.cwd()}/dist/main.js`, 'run', ...flags],
    {},
  );
  address = (await logged(manager, /"listen":"([^"]+)"/))[1];
  const pid = pidOf(flags[1]);
  await logged(manager, /"msg":"ready"/);
  const idle = memoryOf(pid, 'VmRSS');

  const { apiVersion, kind } = catalogSources;
  const spec = { sourceType: 'grpc', image, updateStrategy: { registryPoll: { interval: '1s' } } };
  const start = performance.now();
  await client.create(catalogSources, {
    apiVersion,
    kind,
    metadata: NAME,
    spec,
  });
  let stall = 0;
  const status = await until(async () => {
    const asked = performance.now();
    await fetch(`http://${address}/healthz`).then((reply) => reply.text());
    stall = Math.max(stall, performance.now() - asked);
    const { status: now } = await client.get(catalogSources, NAME);
    return now?.connectionState && now.connectionState.lastObservedState !== 'CONNECTING' && now;
  });
  const seconds = (performance.now() - start) / 1000;
  if (status.packages !== expected)
    throw new Error(`Expected ${expected} packages: ${JSON.stringify(status)}`);
  const peak = memoryOf(pid, 'VmHWM');

  execFileSync(crane, ['mutate', image, '--label', `changed=${Date.now()}`], { stdio: 'ignore' });
  await until(async () => (await client.get(catalogSources, NAME)).status.digest !== status.digest);
  const updated = memoryOf(pid, 'VmHWM');

  manager.kill();
  await manager.exit;
  await client.delete(catalogSources, NAME);
  rmSync(workspace.path('cache'), { recursive: true });
  return { seconds, idle, peak, updated, stall };
}

const memoryOf = (pid, field) =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
const pidOf = (flag) =>
  readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8')
    .trim()
    .split(' ')
    .find((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(flag));

/** Each manager takes the address of the one before, and with that its lease. */
let address = '127.0.0.1:0';
try {
  await plane.kubectl(['apply', '--server-side', '-f', 'crds']);
  await plane.kubectl(['create', 'namespace', 'olm']);
  // The API server holds back each create for two seconds while a CRD is under five seconds old.
  await setTimeout(6000);
  const registry = workspace.start('crane', crane, ['registry', 'serve', '--address=127.0.0.1:0'], {});
  const image = `127.0.0.1:${(await logged(registry, /serving on port (\d+)/))[1]}/catalog:v1`;

  console.log(
    '| Catalog | Size | Ready, best | Idle memory | Peak memory | Peak after an update | Slowest /healthz |\n|---|---|---|---|---|---|---|',
  );
  for (const [title, shape] of Object.entries(shapes())) {
    if (!title.includes(process.argv[2] ?? '')) continue;
    for (const megabytes of [15, 150]) {
      const count = pushCatalog(image, shape, megabytes * 1e6);
      const runs = [];
      while (runs.length < RUNS) runs.push(await measure(image, count));
      const [best, worst] = [Math.min, Math.max].map((pick) => (key) => pick(...runs.map((run) => run[key])));
      const figures = [
        `${best('seconds').toFixed(2)} s`,
        ...['idle', 'peak', 'updated'].map((key) => `${Math.round(worst(key))} MiB`),
        `${Math.round(worst('stall'))} ms`,
      ];
      console.log(`| ${title} | ${megabytes} MB | ${figures.join(' | ')} |`);
    }
  }
  console.log(
    `\n${RUNS} runs each. Node ${process.version}, ${cpus().length} × ${cpus()[0].model}, load ${loadavg()[0].toFixed(1)}.`,
  );
} finally {
  client.close();
  await Promise.all([plane.stop(), workspace.close()]);
}
