// Vitest forgets the running test as soon as one of several concurrent tests ends, and helpers have no context at hand.
import { AsyncLocalStorage } from 'node:async_hooks';

export const runningTest = new AsyncLocalStorage<any>();

export const onTestFinished = (hook) => runningTest.getStore().onTestFinished(hook);
