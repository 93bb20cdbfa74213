import { expect, test } from 'vitest';
import { play } from './play.ts';
import { lifeOf, TEAMS } from './story.ts';
import { killAfterEvery } from './fault-schedule.ts';

test.for(['needy', 'hooked'])(
  'the life of operator %s goes the same though the manager is killed after every write',
  async (pkg) => {
    const story = lifeOf(pkg, TEAMS.slice(0, 1));
    const tally = await play({
      seed: 'none',
      story,
      schedule: killAfterEvery(1),
      replicas: ['a'],
      onRound: console.log,
      timeout: 600_000,
    });
    console.log(tally);
    expect(tally.faults).toBeGreaterThan(100);
  },
);
