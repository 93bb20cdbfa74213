// How long a running console's pages take in Chromium.
// Usage: node scripts/run.js bench/console.js ADDRESS NAMESPACE
import { cpus, loadavg } from 'node:os';
import { chromium } from 'playwright-core';
import { findOnPath } from '../src/sandbox/programs.ts';

const ROUNDS = 5;
const [address, namespace] = process.argv.slice(2);
if (!namespace) throw new Error('give the address that "steward console" printed, and a namespace to browse');

const browser = await chromium.launch({
  executablePath: process.env.STEWARD_CHROMIUM || findOnPath('chromium'),
});
const page = await browser.newPage();
const session = await page.context().newCDPSession(page);
await session.send('Performance.enable', { timeDomain: 'threadTicks' });
await page.goto(address);

/** The processor time of the page's own thread, which other work on the machine does not swell. */
async function busyTime() {
  const { metrics } = await session.send('Performance.getMetrics');
  return metrics.find(({ name }) => name === 'TaskDuration').value * 1000;
}

const load = (path) => () => page.goto(new URL(path, address).href);
const type = (text) => () => page.locator('.search input').fill(text);
const steps = [
  ['Load the fleet', load('/fleet'), '.matrix a'],
  ['Filter the fleet', type('operator'), '.matrix a'],
  ['Open an operator', () => page.locator('.matrix a').first().click(), '.findings'],
  ['List the CRDs', load('/fleet?view=crds'), 'tbody tr'],
  ['Load the catalog', load(`/catalog?ns=${namespace}`), '.card'],
  ['Search, with a typo', type('prometeus'), '.cards:not(:has(> :nth-child(30)))'],
  ['Clear the search', type(''), '.card:nth-child(30)'],
];

const samples = steps.map(() => ({ wall: [], busy: [] }));
for (let round = 0; round < ROUNDS; round++) {
  for (const [at, [name, act, sign]] of steps.entries()) {
    // A new document counts from zero.
    const [began, busyBefore] = [performance.now(), /^(Load|List)/.test(name) ? 0 : await busyTime()];
    await act();
    await page.waitForFunction((selector) => document.querySelector(selector), sign, { timeout: 120_000 });
    await page.evaluate('new Promise(requestAnimationFrame)');
    samples[at].wall.push(performance.now() - began);
    samples[at].busy.push((await busyTime()) - busyBefore);
  }
}

const median = (values) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1]);
console.log(
  `${cpus().length} × ${cpus()[0].model}, Chromium ${browser.version()}, load ${loadavg()[0].toFixed(1)}`,
);
console.table(
  steps.map(([step], at) => ({
    step,
    'wall ms': median(samples[at].wall),
    'page ms': median(samples[at].busy),
  })),
);
await browser.close();
