// Runs a file's tests at the same time, except those that need the cluster to themselves.
// Vitest's own `sequential` keeps a test apart only from its siblings, not from the tests of another `describe`.
import pLimit from 'p-limit';
import { aroundEach, beforeAll } from 'vitest';
import { runningTest } from './running-test.ts';

// The manager and Kubernetes batch their work, so tests that overlap take less processor time. Eight would occupy all
// the manager's workers for plans, and its backpressure would delay the statuses that the tests wait for.
const CONCURRENT_TESTS = 7;

// Each test that runs has a timeout of its own, so the wait for a turn needs none.
const NO_TIMEOUT = 0;

/** Each list names tests by the start of their title, or of their `describe`'s. */
interface Exceptions {
  /** These run one at a time, before the others. A manager restarts fastest then, with few operators to read. */
  first?: string[];
  /** These run one at a time, after the others. */
  last?: string[];
  /** These mostly wait, so they start at once and do not count towards the limit. */
  slow?: string[];
}

const concurrent = new WeakSet<object>();

/** Call it once, at the top level of a file. A test's reported duration then includes the wait for its turn. */
export function runConcurrently({ first = [], last = [], slow = [] }: Exceptions = {}) {
  const limit = pLimit(CONCURRENT_TESTS);
  const finished = new Set();
  let stages: any[][];
  let unlimited: any[];

  // oxlint-disable-next-line no-empty-pattern -- Vitest reads the names of fixtures from this pattern.
  beforeAll(({}, file) => {
    const tasks = descendantsOf(file);
    for (const task of [file, ...tasks]) task.concurrent = true;
    const tests = tasks.filter(({ type }) => type === 'test');
    const [before, after] = [named(tests, first), named(tests, last)];
    const others = tests.filter((test) => !before.includes(test) && !after.includes(test));
    for (const test of others) concurrent.add(test);
    stages = [...before.map((test) => [test]), others, ...after.map((test) => [test])];
    unlimited = named(tests, slow);
  });

  aroundEach(async (run, { task }) => {
    const earlier = stages
      .slice(
        0,
        stages.findIndex((stage) => stage.includes(task)),
      )
      .flat();
    // A test is skipped without notice when the `beforeAll` of its `describe` fails, so this has to poll.
    const isTurn = () =>
      earlier.every((test) => finished.has(test) || !['run', 'queued'].includes(test.mode));
    while (!isTurn()) await new Promise((resolve) => setTimeout(resolve, 20));
    try {
      await (unlimited.includes(task) ? run() : limit(run));
    } finally {
      finished.add(task);
    }
  }, NO_TIMEOUT);
}

export const isInConcurrentFile = () => runningTest.getStore()?.task.file.concurrent === true;
export const isConcurrent = () => concurrent.has(runningTest.getStore()?.task);

/** For helpers that would disturb the tests which run at the same time. */
export function assertAlone(action: string) {
  if (isConcurrent())
    throw new Error(`This test ${action}, so runConcurrently() must list it under "first" or "last".`);
}

const descendantsOf = (suite) =>
  suite.tasks.flatMap((task) => [task, ...(task.tasks ? descendantsOf(task) : [])]);

/** In the order of the file. */
function named(tests: any[], titles: string[]) {
  const matches = (task, title) =>
    Boolean(task) && (task.name.startsWith(title) || matches(task.suite, title));
  const unknown = titles.find((title) => !tests.some((test) => matches(test, title)));
  if (unknown) throw new Error(`runConcurrently() lists "${unknown}", but no title starts with that.`);
  return tests.filter((test) => titles.some((title) => matches(test, title)));
}
