// The global `expect.poll` needs to know the running test, so it is passed on to that of the test that called it.
import { aroundEach, expect } from 'vitest';
import { runningTest } from './running-test.ts';

const outsideTests = expect.poll;

aroundEach((run, context) => runningTest.run(context, run));
expect.poll = (...args) => (runningTest.getStore()?.expect.poll ?? outsideTests)(...args);
