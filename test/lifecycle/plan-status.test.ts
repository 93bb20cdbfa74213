import { expect, test } from 'vitest';
import { Blocker } from '../../src/api/blocker.ts';
import { isHalted } from '../../src/api/install-plan.ts';
import { planResultOf, planStatusOf } from '../../src/lifecycle/status/install-plan.ts';
import { subscriptionStatusOf } from '../../src/lifecycle/status/subscription.ts';
import { contextOf, csv, plan, planned, RUNNING, subscription } from './world.ts';

const waiting = (reason) => [
  'Ready OperatorRunning',
  `InstallPlanPending ${reason}`,
  `UpgradeBlocked ${reason}`,
];

test.each([
  [
    'OperatorConditionNotUpgradeable',
    'Installing',
    waiting('OperatorConditionNotUpgradeable'),
    'UpgradePending',
  ],
  ['NoOperatorGroup', 'Installing', waiting('NoOperatorGroup'), 'UpgradePending'],
  ['NoTargetNamespaces', 'Installing', waiting('NoTargetNamespaces'), 'UpgradePending'],
  [
    'RequirementsNotMet',
    'Failed',
    ['Ready OperatorRunning', 'InstallPlanFailed RequirementsNotMet', 'UpgradeBlocked RequirementsNotMet'],
    'UpgradeFailed',
  ],
])('an upgrade that meets %s is %s', async (reason, phase, conditions, state) => {
  const { cluster }: any = await contextOf();
  const open = plan([planned(2)]);
  const result = planResultOf(open, undefined, new Blocker(reason as any, 'Words.'), cluster);
  open.status = planStatusOf(open, result, {}, cluster);
  expect(open.status).toMatchObject({ phase, message: 'Words.', conditions: [{ status: 'False', reason }] });
  expect(isHalted(open)).toBe(true);

  const status = subscriptionStatusOf({
    subscription: subscription(),
    csv: csv(1, RUNNING),
    planned: { plan: open, bundle: planned(2) },
    failsForward: true,
    hasOverrides: true,
    catalogs: [{ metadata: { name: 'catalog', namespace: 'olm' } }],
    faults: [],
    deprecations: [],
  } as any);
  const held = status.conditions!.filter((condition) => condition.status === 'True');
  expect(held.map((condition) => `${condition.type} ${condition.reason}`)).toEqual(conditions);
  expect(status.state).toBe(state);
});
