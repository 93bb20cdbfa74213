// The global `expect.poll` needs to know the running test, so it is passed on to that of the test that called it.
import { afterAll, aroundEach, expect } from 'vitest';
import { isConcurrent } from './concurrency.ts';
import { runningTest } from './running-test.ts';

const outsideTests = expect.poll;

aroundEach((run, context) => runningTest.run(context, run));
expect.poll = (read, options) => {
  const poll = runningTest.getStore()?.expect.poll ?? outsideTests;
  // While tests run at the same time, their polling takes processor time from the manager that they wait for.
  return poll(read, isConcurrent() ? { interval: 200, ...options } : options);
};
afterAll(() => void (expect.poll = outsideTests));
