// What installs and upgrades cost, against the least that they could. It needs Linux, for /proc.
// Usage: npm run bench [-- --teams 18 --namespaces 300 --jobs floor,single,teams --requests]
//        npm run bench -- --jobs churn [--minutes 30]
import { cpus, loadavg } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { catalogSources } from '../../src/api/catalog-source.ts';
import { csvs } from '../../src/api/csv.ts';
import { subscriptions } from '../../src/api/subscription.ts';
import { Informer } from '../../src/kube/informer.ts';
import { configMaps, crds, namespaces, pods, secrets } from '../../src/meta/builtin.ts';
import { groupBy } from '../../src/collections.ts';
import { churn } from './churn.js';
import { measureFloor } from './floor.js';
import { MeteredManager } from './meter.js';
import { release, writePackage } from './operators.js';
import { oneAtATime, onStage, secondsFor, until } from './stage.js';

const { values: options } = parseArgs({
  options: {
    teams: { type: 'string', default: '18' },
    namespaces: { type: 'string', default: '300' },
    jobs: { type: 'string', default: 'floor,single,teams,upgrade,wide,idle,bystanders,restart' },
    minutes: { type: 'string', default: '30' },
    requests: { type: 'boolean' },
  },
});
const chosen = options.jobs.split(',');
const times = (count, make) => Array.from({ length: Number(count) }, (_, at) => make(at));
const singles = times(5, (at) => ({ namespace: `single-${at}`, name: `single-${at}` }));
const crews = times(options.teams, (team) =>
  times(5, (at) => ({ namespace: `team-${team}`, name: `op-${team}-${at}` })),
);
const teams = crews.flat();
const wide = times(5, (at) => ({ namespace: 'operators', name: `wide-${at}` }));

console.log(
  `${cpus().length} × ${cpus()[0].model}, Node ${process.version}, load ${loadavg()[0].toFixed(1)}`,
);
const floor = chosen.includes('floor') ? await measureFloor({ singles, teams }) : {};
const rows = {};
await onStage(async (stage) => {
  const manager = new MeteredManager(stage, [`--catalog-root=${stage.folder}`]);
  try {
    await manager.start();
    await offerCatalog(stage);
    for (const [name, job] of Object.entries(jobsOn(stage, manager))) {
      if (!chosen.includes(name)) continue;
      await job.prepare?.();
      rows[name] = rowOf(await manager.measure(job.run), job);
      console.log(name, JSON.stringify(rows[name]));
    }
  } finally {
    await manager.stop();
  }
});
console.table(rows);

async function offerCatalog({ folder, client, create }) {
  for (const { name } of [...singles, ...teams, ...wide])
    writePackage(join(folder, 'bench'), name, /^op-.*-1$/.test(name) && name.replace(/1$/, '0'));
  const source = { name: 'bench', namespace: 'olm' };
  await create(catalogSources, source, { spec: { sourceType: 'directory', path: 'bench' } });
  await until(async () => (await client.get(catalogSources, source)).status?.packages, 100);
}

function jobsOn(stage, manager) {
  const { client, log, signal, create, addTeam, subscribe } = stage;
  const installed = new Informer(client, csvs, {
    log,
    transform: ({ metadata, status }) => ({ metadata, status }),
  });
  void installed.run(signal);
  const phaseOf = ({ namespace, name }, version) =>
    installed.get({ namespace, name: `${name}.v${version}` })?.status?.phase;
  async function each(operators, act, isDone) {
    for (const operator of operators) await act(operator);
    for (const operator of operators) await until(() => isDone(operator));
  }
  const install = (operators) => each(operators, subscribe, (one) => phaseOf(one, '1.0.0') === 'Succeeded');
  const upgrade = (operators) =>
    each(
      operators,
      (one) => client.patch(subscriptions, one, { spec: { channel: 'fast' } }),
      (one) => phaseOf(one, '1.1.0') === 'Succeeded' && !phaseOf(one, '1.0.0'),
    );
  const many = (items, work) => pLimit(8).map(items, (item) => work(item));
  const addTeams = (operators) => many(new Set(operators.map(({ namespace }) => namespace)), addTeam);

  return {
    single: {
      operators: singles,
      limit: floor.single,
      prepare: () => addTeams(singles),
      run: () => oneAtATime(singles, (one) => install([one])),
    },
    teams: {
      operators: teams,
      limit: floor.teams,
      prepare: () => addTeams(teams),
      run: () => secondsFor(() => install(teams)),
    },
    upgrade: { operators: teams, limit: floor.teams, run: () => secondsFor(() => upgrade(teams)) },
    wide: {
      operators: wide,
      async prepare() {
        await many(
          times(options.namespaces, (at) => ({ name: `app-${at}` })),
          (metadata) => create(namespaces, metadata),
        );
        await addTeam('operators', []);
      },
      run: () => secondsFor(() => install(wide)),
    },
    idle: { run: () => setTimeout(55_000, 60) },
    bystanders: { run: () => secondsFor(() => many(times(1000, String), (at) => addBystanders(at, stage))) },
    churn: {
      run: () =>
        secondsFor(() =>
          churn({ minutes: Number(options.minutes), crews, install, upgrade }, stage, manager),
        ),
    },
    restart: { run: () => manager.stop().then(() => secondsFor(() => manager.start())) },
  };
}

/** 100 MB of objects that are none of Steward's business, and a CRD for every tenth call. */
async function addBystanders(at, { create }) {
  const metadata = { name: `other-${at}`, namespace: 'default' };
  const filling = { text: 'x'.repeat(50_000) };
  await create(secrets, metadata, { stringData: filling });
  await create(configMaps, metadata, { data: filling });
  await create(pods, metadata, { spec: { containers: [{ name: 'main', image: 'other' }] } });
  const [crd] = at.endsWith('0') ? release(metadata.name, '1.0.0').crds : [];
  if (crd) await create(crds, crd.metadata, crd);
}

function rowOf({ seconds, requests, cpuSeconds, peakMiB }, { operators, limit }) {
  const round = (number) => Number(number.toPrecision(3));
  if (options.requests) {
    const kinds = groupBy(requests, ({ kind }) => kind).sort((a, b) => b.length - a.length);
    for (const same of kinds) console.log(String(same.length).padStart(7), same[0].kind);
  }
  return {
    seconds: round(seconds),
    ...(limit && { floor: round(limit), times: round(seconds / limit) }),
    requests: requests.length,
    ...(operators && { each: round(requests.length / operators.length) }),
    writes: requests.filter(({ isWrite }) => isWrite).length,
    cpuSeconds: round(cpuSeconds),
    peakMiB,
  };
}
