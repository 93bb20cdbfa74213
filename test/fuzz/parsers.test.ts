import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { openCage } from './cage.ts';
import { FOUND } from './found.ts';
import { INPUTS } from './inputs.ts';

/** With a time, each parser gets an equal part of it, and the seed is a new one unless it is given. */
const SECONDS = Number(process.env.STEWARD_FUZZ_SECONDS ?? 0);
const SEED = Number(process.env.STEWARD_FUZZ_SEED ?? (SECONDS ? Date.now() % 1e9 : 1));
const PART_MS = (SECONDS * 1000) / Object.keys(INPUTS).length;

const cage = await openCage('./parsers.ts');
afterAll(() => cage.close());

test.for(FOUND)('%s: %s', async ([parser, , input, words]) => {
  const { outcome, text = '' } = await cage.run(parser, input);
  expect(outcome, text).toBe(words ? 'refused' : 'accepted');
  expect(text).toContain(words ?? '');
});

function* inputsFor(parser) {
  const [numRuns, arbitrary] = INPUTS[parser];
  const end = performance.now() + PART_MS;
  for (let round = 0; round === 0 || performance.now() < end; round++)
    yield* fc.sample(arbitrary, { numRuns, seed: SEED + round * 1000 });
}

/** An input may be too long for a terminal. */
function report(fault, input) {
  const file = join(mkdtempSync(join(tmpdir(), 'steward-fault-')), 'input.json');
  writeFileSync(file, JSON.stringify(input));
  return `${fault}\nSeed ${SEED}, input in ${file}: ${inspect(input, { depth: 4, maxStringLength: 300 })}`;
}

test.for(Object.keys(INPUTS))('%s', { timeout: PART_MS + 600_000 }, async (parser) => {
  const counts = { accepted: 0, refused: 0, fault: 0 };
  const faults = new Map();
  for (const input of inputsFor(parser)) {
    const { outcome, text = '' } = await cage.run(parser, input);
    counts[outcome]++;
    const place = /^ +at .*\n.*/m.exec(text)?.[0] ?? text;
    if (outcome === 'fault' && !faults.has(place)) faults.set(place, report(text, input));
  }
  if (SECONDS) console.log(`${parser}, seed ${SEED}: ${JSON.stringify(counts)}`);
  expect([...faults.values()].join('\n\n')).toBe('');
  // Inputs that are all refused would try only the first check.
  expect(counts.accepted).toBeGreaterThan(0);
});
