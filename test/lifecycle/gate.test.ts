import { expect, test } from 'vitest';
import { Blocker } from '../../src/api/blocker.ts';
import { waitOf } from '../../src/controllers/controller.ts';
import { dueBundles, gate, gateOfNewPlan } from '../../src/lifecycle/gate.ts';
import { planResultOf } from '../../src/lifecycle/status/install-plan.ts';
import {
  contextOf,
  installed,
  nameOf,
  plan,
  planned,
  revision,
  ROLLING_OUT,
  RUNNING,
  subscription,
  UNAPPLIED,
} from './world.ts';

const MANUAL = { installPlanApproval: 'Manual' };
const NIGHTLY = { upgradeWindows: [{ schedule: '0 2 * * *', duration: '1h' }] };
const at = (time) => Date.parse(`2030-01-01T${time}:00Z`);
const unapproved = { approved: false };

test.each([
  ['is approved', {}, {}, '12:00', undefined],
  ['is Manual', MANUAL, { approval: 'Manual', ...unapproved }, '12:00', 'AwaitingApproval'],
  ['is Manual, and approved', MANUAL, { approval: 'Manual' }, '12:00', undefined],
  ['is suspended, though approved', { suspend: true }, {}, '12:00', 'Suspended'],
  ['is before its window', NIGHTLY, unapproved, '01:00', 'AwaitingWindow'],
  ['is in its window', NIGHTLY, unapproved, '02:30', undefined],
  ['was approved outside its window', NIGHTLY, {}, '12:00', undefined],
  ['has a catalog that is loading', { source: 'loading' }, {}, '12:00', 'WaitingForCatalog'],
])('the gate of a plan that %s', async (_, spec: any, terms, time, reason) => {
  const { cluster } = await contextOf(subscription(spec), installed(1, RUNNING));
  const closed = gate(plan([planned(2)], terms), cluster, () => spec.source === 'loading', at(time));
  expect([closed?.reason, closed?.opensAt]).toEqual([
    reason,
    reason === 'AwaitingWindow' ? at('02:00') : undefined,
  ]);
});

const upgrading = (spec, metadata?): any => ({ subscription: subscription(spec, metadata), csv: {} });
const held = { labels: { 'operator-steward.io/hold': 'takeover' } };

test.each([
  ['is Automatic', upgrading({}), [], undefined],
  ['is Manual', upgrading(MANUAL), [], 'AwaitingApproval'],
  ['is Manual, and names one version', upgrading({ ...MANUAL, version: '2.0.0' }), [], undefined],
  ['is Manual, and names a range', upgrading({ ...MANUAL, version: '^2' }), [], 'AwaitingApproval'],
  ['is tied to a Manual one', upgrading({}), [upgrading(MANUAL)], 'AwaitingApproval'],
  ['is tied to a held one', upgrading({}), [upgrading({}, held)], 'Held'],
  ['is suspended', upgrading({ suspend: true }), [], 'Suspended'],
  ['is tied to a suspended one that stays', upgrading({}), [upgrading({ suspend: true })], undefined],
  ['has a window', upgrading(NIGHTLY), [], 'AwaitingWindow'],
  ['has a window, but no version yet', { subscription: subscription(NIGHTLY) }, [], undefined],
])('a new plan for an operator that %s', (_, moving, staying, waitsFor) => {
  expect(gateOfNewPlan([moving, ...staying], [moving])).toBe(waitsFor);
});

const lib = planned(1, { name: nameOf(1, 'lib'), package: 'lib', subscriptions: [] });
const both = plan([lib, planned(1, { after: [lib.name] })]);
const libWith = (status, state) => installed(1, status, { pkg: 'lib', state });
const twoGroups = { phase: 'Failed', reason: 'TooManyOperatorGroups' };

test.each([
  ['nothing is installed', [], ['lib'], 'Installing'],
  ['the dependency is being applied', libWith(undefined, 'Applying'), [], 'Installing'],
  ['the dependency is applied, but not healthy', libWith(ROLLING_OUT, 'Applied'), ['shop'], 'Installing'],
  ['an earlier install is still being cleaned up', [revision(1, { pkg: 'lib' })], [], 'Installing'],
  ['the dependency cannot be applied', libWith(UNAPPLIED, 'Applying'), [], 'Failed InstallComponentFailed'],
  [
    'the dependency waits for an OperatorGroup to go',
    libWith(twoGroups, 'Applying'),
    [],
    'Failed TooManyOperatorGroups',
  ],
  ['both are applied', [libWith(RUNNING, 'Applied'), installed(1, ROLLING_OUT)], [], 'Complete'],
])('a plan with a dependency, when %s', async (_, objects, due, outcome) => {
  const { cluster } = await contextOf(subscription(), objects);
  const { phase, blocker } = planResultOf(both, undefined, undefined, cluster);
  expect([
    dueBundles(both, cluster).map((bundle) => bundle.package),
    `${phase} ${blocker?.reason ?? ''}`.trim(),
  ]).toEqual([due, outcome]);
});

const widgets: any = { kind: 'Widget' };

test.each([
  ['nothing', {}, Infinity, []],
  ['a blocker that a watch ends', { blockers: [new Blocker('PolicyViolation', '')] }, Infinity, []],
  ['a blocker that no watch ends', { blockers: [new Blocker('OwnerConflict', '')] }, 1000, []],
  [
    'that, for a long time',
    { blockers: [new Blocker('OwnerConflict', '')], since: '2000-01-01' },
    60_000,
    [],
  ],
  ['that, and an earlier timer', { blockers: [new Blocker('OwnerConflict', '')], retryIn: 10 }, 10, []],
  [
    'stored objects',
    { blockers: [new Blocker('CRDUpgradeUnsafe', '', { until: [widgets] })] },
    Infinity,
    [widgets],
  ],
])('a pass that waits for %s', (_, result, retryIn, watch) => {
  expect(waitOf(result)).toEqual({ retryIn, watch });
});
