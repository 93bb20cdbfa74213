// How quick the console is in Chromium, with 333 packages and 90 installs on a real control plane.
// Usage: npm run bench:console [-- --screenshots DIR]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpus, loadavg } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { chromium } from 'playwright-core';
import { subscriptions } from '../src/api/subscription.ts';
import { Informer } from '../src/kube/informer.ts';
import { conditionOf } from '../src/meta/conditions.ts';
import { findOnPath } from '../src/sandbox/programs.ts';
import { change, INSTALLED, installFleet, installs, NEXT, offerCatalog, packages } from './console-fleet.js';
import { withManager } from './console-stage.js';
import { secondsFor, until } from './lifecycle/stage.js';

const ROUNDS = Number(process.env.RUNS ?? 5);
const MS_A_KEY = 120;
const { values: options } = parseArgs({ options: { screenshots: { type: 'string' } } });

// The last of each team's five has no ties, so it can be held back without holding the others.
const loners = installs.filter((_, at) => at % 5 === 4);
const [waiting, blocked] = [loners.slice(0, 12), loners.slice(12, 15)];
const moving = installs.filter((install) => !waiting.includes(install) && !blocked.includes(install));
const { namespace, name } = installs[3];

/** Each with what shows that it is complete. */
const PAGES = {
  fleet: ['/fleet', '.matrix a'],
  list: ['/fleet?view=list', `tbody tr:nth-child(${installs.length})`],
  dependencies: ['/fleet?view=dependencies', '.family .node'],
  crds: ['/fleet?view=crds', 'tbody tr'],
  operator: [`/operators/${namespace}/${name}`, '.findings'],
  approvals: ['/approvals', '.approval:last-child button'],
  catalog: [`/catalog?ns=${namespace}`, '.card'],
  package: [`/catalog/${packages[103]}?ns=${namespace}`, '.markdown'],
  compare: [
    `/compare?ns=${namespace}&${packages
      .slice(0, 4)
      .map((one) => `compare=olm/bench/${one}`)
      .join('&')}`,
    'tbody tr',
  ],
  install: [`/install/${packages[103]}?ns=${namespace}`, '.change'],
};

const rows = {};
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
function record(title, times) {
  rows[title] = { 'median ms': Math.round(median(times)), 'worst ms': Math.round(Math.max(...times)) };
  console.error(title, JSON.stringify(rows[title]));
}

await withManager(async (stage) => {
  const untilRunning = await prepare(stage);
  let server, browser;
  try {
    const flags = [`--kubeconfig=${stage.kubeconfig}`, '--port=0'];
    server = spawn(process.execPath, ['dist/main.js', 'console', ...flags], {
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    const [address] = await once(createInterface(server.stdout), 'line');
    browser = await chromium.launch({
      executablePath: process.env.STEWARD_CHROMIUM || findOnPath('chromium'),
      // With no graphics card, Chromium would imitate one, at great cost.
      args: ['--disable-gpu'],
    });
    const tab = await openTab(browser, address);
    await measurePages(tab);
    await measureTyping(tab);
    await measureChanges(tab, stage, untilRunning);
    console.log(
      `${cpus().length} × ${cpus()[0].model}, Node ${process.version}, Chromium ${browser.version()}, load ${loadavg()[0].toFixed(1)}`,
    );
    console.table(rows);
  } finally {
    server?.kill();
    await browser?.close();
  }
});

/** Gives the function that waits for some installs to run a version. */
async function prepare(stage) {
  const { client, log, signal } = stage;
  const seen = new Informer(client, subscriptions, { log });
  void seen.run(signal);
  function runs(one, version) {
    const { installedCSV, conditions } = seen.get(one)?.status ?? {};
    return installedCSV === `${one.name}.v${version}` && conditionOf(conditions, 'Ready')?.status === 'True';
  }
  const untilRunning = (some, version) => until(() => some.every((one) => runs(one, version)), 20);

  await offerCatalog(stage);
  await installFleet(stage);
  await untilRunning(installs, INSTALLED);
  for (const one of waiting) await change(stage, one, { channel: 'fast', installPlanApproval: 'Manual' });
  // Kubernetes is still busy with the new CRDs and roles.
  await setTimeout(15_000);
  return untilRunning;
}

async function openTab(browser, address) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(120_000);
  await page.addInitScript(() => {
    // From a key going down to the next paint. The browser rounds to 8 ms, and reports nothing under 16.
    globalThis.keyTimes = new Map();
    new PerformanceObserver((list) => {
      for (const { interactionId: id, duration } of list.getEntries())
        if (id) globalThis.keyTimes.set(id, Math.max(duration, globalThis.keyTimes.get(id) ?? 0));
    }).observe({ type: 'event', durationThreshold: 16 });
  });
  async function untilPainted(selector) {
    await page.waitForFunction((wanted) => document.querySelector(wanted), selector);
    await page.evaluate('new Promise((done) => requestAnimationFrame(() => setTimeout(done)))');
  }
  async function load(title) {
    const [path, sign] = PAGES[title];
    await page.goto(new URL(path, address).href, { waitUntil: 'commit' });
    await untilPainted(sign);
  }
  const first = await secondsFor(() => page.goto(address).then(() => untilPainted('.matrix a')));
  record('The first page, from a console that has just started', [first * 1000]);
  return { page, load, untilPainted };
}

async function measurePages({ page, load }) {
  for (const title of Object.keys(PAGES)) {
    const times = [];
    while (times.length < ROUNDS) {
      times.push(1000 * (await secondsFor(() => load(title))));
      await setTimeout(500);
    }
    record(`Load: ${title}`, times);
    if (options.screenshots)
      await page.screenshot({ path: join(options.screenshots, `${title}.png`), fullPage: title === 'fleet' });
  }
}

/** Types the text and rubs it out again. Gives the time of each key. */
async function typeAndErase(page, text) {
  await page.locator('.search input').focus();
  await page.evaluate('keyTimes.clear()');
  const keys = [...text, ...Array(text.length).fill('Backspace')];
  for (const key of keys) await Promise.all([page.keyboard.press(key), setTimeout(MS_A_KEY)]);
  await setTimeout(500);
  const slow = await page.evaluate('[...keyTimes.values()]');
  return keys.map((_, at) => slow[at] ?? 16);
}

async function measureTyping({ page, load, untilPainted }) {
  for (const title of ['fleet', 'list', 'dependencies', 'crds', 'catalog']) {
    await load(title);
    await setTimeout(1000);
    record(`A key: ${title}`, await typeAndErase(page, 'prometheus'));
  }
  const search = (text, sign) =>
    secondsFor(() =>
      page
        .locator('.search input')
        .fill(text)
        .then(() => untilPainted(sign)),
    );
  const [found, cleared] = [[], []];
  while (found.length < ROUNDS) {
    found.push(1000 * (await search('prometeus', '.cards:not(:has(> :nth-child(20)))')));
    await setTimeout(500);
    cleared.push(1000 * (await search('', '.card:nth-child(20)')));
    await setTimeout(500);
  }
  record('Results for a word with a typo', found);
  record('All packages again', cleared);
}

async function measureChanges({ page, load, untilPainted }, stage, untilRunning) {
  await load('fleet');
  const times = [];
  for (const one of blocked) {
    await setTimeout(1000);
    await change(stage, one, { channel: 'absent' });
    const cell = `.matrix a[aria-label="${one.name} ${INSTALLED} in ${one.namespace}: Blocked"]`;
    times.push(1000 * (await secondsFor(() => untilPainted(cell))));
  }
  record('From a bad edit of a Subscription to its cell', times);

  const upgrade = async (some) => {
    for (const one of some) await change(stage, one, { channel: 'fast' });
  };
  // A filter hides cells, so the two are measured on different halves.
  const [watched, others] = [moving.slice(0, 40), moving.slice(40)];
  await page.evaluate(noteArrivals, NEXT);
  const ran = watched.map((one) => untilRunning([one], NEXT).then(() => Date.now()));
  await upgrade(watched);
  const ranAt = await Promise.all(ran);
  await page.waitForFunction((count) => globalThis.arrivals.size >= count, watched.length, { polling: 200 });
  const arrivals = new Map(await page.evaluate('[...arrivals]'));
  record(
    `From a Subscription's being Ready to its cell, ${watched.length} upgrades at once`,
    watched.map((one, at) => arrivals.get(`${one.name} ${NEXT} in ${one.namespace}`) - ranAt[at]),
  );

  await upgrade(others);
  record(`A key, while ${others.length} upgrade`, await typeAndErase(page, 'prometheus'));
}

/** Runs in the page. Notes when each cell first shows a healthy operator of this version. */
function noteArrivals(version) {
  const arrivals = (globalThis.arrivals = new Map());
  new MutationObserver(() => {
    for (const { ariaLabel } of document.querySelectorAll(`.matrix a[aria-label*=" ${version} in "]`)) {
      const [cell, health] = ariaLabel.split(': ');
      if (health === 'Healthy' && !arrivals.has(cell)) arrivals.set(cell, Date.now());
    }
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ['aria-label'] });
}
