// The resolver's speed, on generated catalogs and on the recorded ones in ../shared if they are there.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import {
  multiplied,
  ordinaryCatalog,
  readCatalog,
  readLines,
  tangledCatalog,
  writeCatalog,
} from './resolve-catalogs.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const RUNS = 5;
// In dist/, because the loader finds its worker from there.
const PROBE = 'dist/resolve-probe.js';

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const worst = (numbers) => Math.max(...numbers);
const shown = (number) => Number(number.toPrecision(number < 10 ? 2 : 3));

/** Runs the probe several times, and gives a way to take the median of anything that it reports. */
function measure(path, questions) {
  const probe = () =>
    execFileSync(process.execPath, ['--expose-gc', PROBE, path], { input: JSON.stringify(questions) });
  const runs = Array.from({ length: RUNS }, () => JSON.parse(probe()));
  return (figure) => median(runs.map(figure));
}

function report({ title, ordinary, tangled, singles, crowd, knots }, scratch) {
  const small = measure(ordinary, singles);
  const large = measure(
    writeCatalog(join(scratch, `${title}-large`), multiplied(readCatalog(ordinary), 10)),
    singles,
  );
  const crowded = measure(ordinary, [crowd]);
  const knotted = measure(tangled, knots);

  const load = (of) => `${shown(of((run) => run.loadMs))} ms, ${shown(of((run) => run.heapMb))} MB`;
  const times = (of, pick) => ['first', 'again'].map((pass) => `${shown(of((run) => pick(run[pass])))} ms`);
  const growth = (key) => `×${shown(large((run) => run[key]) / small((run) => run[key]))}`;
  const rows = [
    [title, 'First time', 'Asked again'],
    [`Load ${small((run) => run.bundles)} bundles`, load(small)],
    [`One Subscription, median of ${singles.length}`, ...times(small, median)],
    ['One Subscription, worst', ...times(small, worst)],
    [`${crowd.length} Subscriptions at once`, ...times(crowded, worst)],
    [`Tangled, worst of ${knots.length} (${knotted((run) => run.failures)} fail)`, ...times(knotted, worst)],
    [
      `Load ${large((run) => run.bundles)} bundles`,
      load(large),
      `(time ${growth('loadMs')}, memory ${growth('heapMb')})`,
    ],
    ['One Subscription there, median', ...times(large, median)],
  ];
  console.log(
    `\n${rows.map(([work, first, again = '']) => `${work.padEnd(38)}${first.padEnd(20)}${again}`).join('\n')}`,
  );
}

function generated(scratch) {
  const packages = (count) => Array.from({ length: count }, (_, index) => `op${index}`);
  const questions = (name) => [[{ package: name }], [{ package: name, installedCSV: `${name}.v1.0.0` }]];
  return {
    title: 'Generated',
    ordinary: writeCatalog(join(scratch, 'ordinary'), ordinaryCatalog()),
    tangled: writeCatalog(join(scratch, 'tangled'), tangledCatalog()),
    singles: packages(333).flatMap(questions),
    crowd: packages(90).map((name) => ({ package: name })),
    knots: packages(60).flatMap(questions),
  };
}

function recorded() {
  const questions = (name) =>
    readLines(`../shared/answers/${name}.jsonl`).map(({ subscriptions }) => subscriptions);
  const graph = questions('graph').sort((a, b) => a.length - b.length);
  return {
    title: 'Recorded',
    ordinary: '../shared/corpus/graph',
    tangled: '../shared/answers/tangled',
    singles: graph.filter(({ length }) => length === 1),
    crowd: graph.at(-1),
    knots: questions('tangled'),
  };
}

const scratch = mkdtempSync(join(tmpdir(), 'steward-bench-'));
try {
  await build({
    entryPoints: ['bench/resolve-probe.js'],
    outfile: PROBE,
    bundle: true,
    format: 'esm',
    platform: 'node',
    banner: {
      js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
    },
  });
  console.log(
    `Node ${process.version}, ${cpus().length} × ${cpus()[0].model}. Medians of ${RUNS} fresh processes.`,
  );
  report(generated(scratch), scratch);
  if (existsSync('../shared/answers')) report(recorded(), scratch);
  console.log(`\nLoad average over the last minute: ${loadavg()[0].toFixed(1)}`);
} finally {
  rmSync(scratch, { recursive: true });
  rmSync(PROBE, { force: true });
}
