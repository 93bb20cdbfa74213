// One measurement, in a process of its own: loads a catalog and times each question on standard input.
import { json } from 'node:stream/consumers';
import { OfflineCatalog } from '../src/cli/resolve/offline.ts';
import { explain, explainBlocked } from '../src/resolve/explain.ts';
import { resolve } from '../src/resolve/resolve.ts';

const REPEATS = 2;

function heapInUse() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** From the question to the words of its explanations. */
async function timed(problem) {
  const start = performance.now();
  const { resolved, failed } = await resolve(problem);
  for (const { failure } of failed) explain(failure);
  for (const { blocked } of resolved) blocked.map(explainBlocked);
  return { ms: performance.now() - start, failed: failed.length > 0 };
}

const questions = await json(process.stdin);
const heapBefore = heapInUse();
const cpuBefore = process.cpuUsage();
const start = performance.now();
const catalog = await OfflineCatalog.load(process.argv[2]);
const loadMs = performance.now() - start;
const { user, system } = process.cpuUsage(cpuBefore);
const heapMb = (heapInUse() - heapBefore) / 2 ** 20;

const problems = questions.map((subscriptions) => catalog.problem(subscriptions));
const passes = [];
for (let pass = 0; pass <= REPEATS; pass++) {
  const results = [];
  for (const problem of problems) results.push(await timed(problem));
  passes.push(results);
}
const times = (results) => results.map(({ ms }) => ms);
console.log(
  JSON.stringify({
    loadMs,
    loadCpuMs: (user + system) / 1000,
    heapMb,
    bundles: [...catalog.content.packages.values()].flatMap(({ bundles }) => bundles).length,
    failures: passes[0].filter(({ failed }) => failed).length,
    first: times(passes[0]),
    again: times(passes.at(-1)),
  }),
);
