// A taste of `npm run test:chaos`.
import { expect, test } from 'vitest';
import { tools } from '../support/registry.ts';
import { play } from './play.ts';
import { lifeOf, TEAMS } from './story.ts';
import { storm } from './fault-schedule.ts';

test.skipIf(!tools)(
  'two teams install, upgrade, roll back, migrate and remove an operator through a storm of faults',
  { timeout: 600_000 },
  async () => {
    const { kinds } = await play({
      seed: 'short',
      story: lifeOf('pulled', TEAMS.slice(0, 2)),
      schedule: storm(10),
    });
    expect(Object.keys(kinds).length).toBeGreaterThan(4);
  },
);
