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

/** Each figure's lowest over several fresh processes, because other work on the machine can only add to it. */
function measure(path, questions) {
  const probe = () =>
    execFileSync(process.execPath, ['--expose-gc', PROBE, path], { input: JSON.stringify(questions) });
  const runs = Array.from({ length: RUNS }, () => JSON.parse(probe()));
  const lowest = (figure) => Math.min(...runs.map(figure));
  const best = { ...runs[0] };
  for (const key of ['loadMs', 'loadCpuMs', 'heapMb']) best[key] = lowest((run) => run[key]);
  for (const pass of ['first', 'again'])
    best[pass] = questions.map((_, index) => lowest((run) => run[pass][index]));
  return best;
}

function report({ title, ordinary, tangled, singles, crowd, knots }, scratch) {
  const tenfold = writeCatalog(join(scratch, `${title}-large`), multiplied(readCatalog(ordinary), 10));
  const small = measure(ordinary, singles);
  const large = measure(tenfold, singles);
  const crowded = measure(ordinary, [crowd]);
  const knotted = measure(tangled, knots);

  const ms = (number) => `${shown(number)} ms`;
  const times = ({ first, again }, pick) => [ms(pick(first)), ms(pick(again))];
  const grown = (key, unit) => `${shown(large[key])} ${unit} (×${shown(large[key] / small[key])})`;
  const rows = [
    [title, 'Target', 'First time', 'Asked again'],
    [`Load ${small.bundles} bundles`, 'under 1000 ms', ms(small.loadMs)],
    ['  CPU time, all threads', '', ms(small.loadCpuMs)],
    ['  heap', '', `${shown(small.heapMb)} MB`],
    [`One Subscription, median of ${singles.length}`, 'under 1 ms', ...times(small, median)],
    ['  worst', '', ...times(small, worst)],
    [`${crowd.length} Subscriptions at once`, 'under 50 ms', ...times(crowded, worst)],
    [
      `Tangled, worst of ${knots.length} (${knotted.failures} fail)`,
      'under 100 ms',
      ...times(knotted, worst),
    ],
    [`Load ${large.bundles} bundles`, 'about ×10', grown('loadMs', 'ms')],
    ['  heap', 'about ×10', grown('heapMb', 'MB')],
    ['  one Subscription, median', 'no slower', ...times(large, median)],
  ];
  console.log();
  for (const [work, ...cells] of rows) {
    console.log(`${work.padEnd(36)}${cells.map((cell) => cell.padEnd(18)).join('')}`.trimEnd());
  }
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
    `Node ${process.version}, ${cpus().length} × ${cpus()[0].model}. Best of ${RUNS} fresh processes.`,
  );
  report(generated(scratch), scratch);
  if (existsSync('../shared/answers')) report(recorded(), scratch);
  console.log(`\nLoad average over the last minute: ${loadavg()[0].toFixed(1)}`);
} finally {
  rmSync(scratch, { recursive: true });
  rmSync(PROBE, { force: true });
}
