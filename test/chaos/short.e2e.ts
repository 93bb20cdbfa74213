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
    const { kinds, edits, slowRollouts, installed } = await play({
      seed: 'short',
      story: lifeOf('pulled', TEAMS.slice(0, 2)),
      schedule: storm(10),
    });
    expect(Object.keys(kinds).length).toBeGreaterThan(4);
    expect(Object.keys(edits)).toHaveLength(4);
    expect(slowRollouts).toBeGreaterThan(4);
    // The two clusters would also agree if an edit blocked an upgrade in both.
    expect([...installed]).toEqual(['pulled.v2.0.0', 'pulled.v3.0.0', 'pulled.v5.0.0']);
  },
);
