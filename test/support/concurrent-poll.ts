// The global `expect.poll` needs to know the running test, and Vitest forgets that as soon as one of several concurrent
// tests ends. Helpers have no test context at hand, so the global one is passed on to that of the test that called it.
import { AsyncLocalStorage } from 'node:async_hooks';
import { aroundEach, expect } from 'vitest';

const running = new AsyncLocalStorage<any>();
const outsideTests = expect.poll;

aroundEach((run, context) => running.run(context, run));
expect.poll = (...args) => (running.getStore()?.expect.poll ?? outsideTests)(...args);
