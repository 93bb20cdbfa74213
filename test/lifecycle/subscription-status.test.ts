import { expect, test } from 'vitest';
import { subscriptionStatusOf } from '../../src/lifecycle/status/subscription.ts';

test.each([
  ['had completed', [], true],
  ['was under way', ['InstallPlanPending'], false],
  ['had failed', ['InstallPlanFailed'], false],
])('a plan that is gone, and %s, is reported as missing or not', (_, types, isMissing) => {
  const { conditions, installPlanRef } = subscriptionStatusOf({
    subscription: {
      metadata: { name: 'base', namespace: 'shop' },
      spec: { name: 'base' },
      status: {
        state: 'AtLatestKnown',
        installPlanRef: { name: 'install-1' },
        conditions: types.map((type) => ({ type, status: 'True' })),
      },
    },
    csv: { metadata: { name: 'base.v1.0.0' }, spec: { version: '1.0.0' }, status: { phase: 'Succeeded' } },
    hasReferredPlan: false,
    hasOverrides: true,
    catalogs: [],
    faults: [],
    deprecations: [],
  } as any);
  expect(conditions?.some(({ type }) => type === 'InstallPlanMissing')).toBe(isMissing);
  expect(installPlanRef !== undefined).toBe(isMissing);
});
