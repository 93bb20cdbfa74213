import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { seededRandom } from './random.ts';
import { play } from './play.ts';
import { randomStory } from './story.ts';
import { storm } from './fault-schedule.ts';

const seed = process.env.STEWARD_CHAOS_SEED ?? randomBytes(3).toString('hex');
const enough = Number(process.env.STEWARD_CHAOS_FAULTS ?? 1000);

test(`a random story outlasts ${enough} faults, with seed ${seed}`, async () => {
  const tally = await play({
    seed,
    story: randomStory(seededRandom(seed)),
    schedule: storm(24),
    enough,
    onRound: console.log,
  });
  console.log(tally);
  expect(tally.faults).toBeGreaterThanOrEqual(enough);
});
