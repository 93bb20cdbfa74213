import { afterAll, expect, onTestFinished, test } from 'vitest';
import { openCage } from './cage.ts';

const cage = await openCage('./faulty-parsers.ts', { heapMiB: 32, residentMiB: 256 });
afterAll(() => cage.close());

test.each([
  ['waits', 'hang: it waits for something that cannot come'],
  ['fills the heap', 'blow-up: past 32 MiB of heap'],
  ['fills buffers', 'blow-up: past 256 MiB'],
  ['crashes', 'TypeError'],
  ['hides a crash', 'a crash is passed off as a rejection'],
  ['pollutes', 'a prototype is polluted'],
  ['writes outside', 'it wrote outside its folder'],
  ['links outside', 'a link leads outside'],
  ['fails a round trip', 'AssertionError'],
])('a parser that %s is caught, and the run goes on', async (parser, words) => {
  expect(await cage.run(parser, {})).toEqual({ outcome: 'fault', text: expect.stringContaining(words) });
  expect(await cage.run('sound', {})).toEqual({ outcome: 'accepted' });
});

test.each([
  ['backtracks', { processorMs: 200 }, 'hang: past 200 ms on the processor'],
  ['sleeps', { clockMs: 200 }, 'hang: no answer'],
])('a parser that %s is stopped', async (parser, caps, text) => {
  const hasty = await openCage('./faulty-parsers.ts', caps);
  onTestFinished(() => hasty.close());
  expect(await hasty.run(parser, {})).toEqual({ outcome: 'fault', text });
});
