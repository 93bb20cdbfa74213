// A Subscription's conditions. As in OLM, an abnormal one is absent rather than False when it does not apply.
import type { CatalogSource } from '../../api/catalog-source.ts';
import { violationOf } from '../../api/csv.ts';
import { isHeld } from '../../api/labels.ts';
import { progressOf } from '../../api/reasons.ts';
import { shortfallOf } from '../../controllers/subscription/shortfall.ts';
import type { ObjectCondition } from '../../meta/builtin.ts';
import { keyOf } from '../../meta/object.ts';
import { listOf } from '../../text/prose.ts';
import { releaseCommand } from '../holds.ts';
import { type Finding, holds, type Standing } from './observed-subscription.ts';
import { openPlan, upgradeConditions } from './upgrade-conditions.ts';

export function conditionsOf(standing: Standing, isPlanMissing: boolean): ObjectCondition[] {
  const { csv, obstacle, faults, deprecations } = standing;
  const plan = openPlan(standing);
  const violation = csv && violationOf(csv);
  const warnings = [
    ...faults.map((message) => ({ reason: 'InvalidSetting', message })),
    ...(csv?.status?.warnings ?? []).filter((warning) => warning !== violation && warning.reason !== 'Held'),
  ];
  return [
    readiness(standing),
    catalogHealth(standing),
    ...(obstacle?.type ? holds(obstacle.type, obstacle) : []),
    ...holds(plan?.phase === 'Failed' ? 'InstallPlanFailed' : 'InstallPlanPending', plan),
    ...holds('InstallPlanMissing', isPlanMissing && { reason: 'ReferencedInstallPlanNotFound' }),
    ...upgradeConditions(standing),
    ...holds('PolicyViolated', violation),
    ...holds(
      'Warnings',
      warnings[0] && {
        reason: warnings[0].reason,
        message: warnings.map(({ message }) => message).join('\n'),
      },
    ),
    ...holds('Held', whyHeld(standing)),
    ...holds('Suspended', standing.subscription.spec.suspend && SUSPENDED),
    ...deprecations.flatMap(({ type, message }) => holds(type, { message })),
    ...holds(
      'Deprecated',
      deprecations.length > 0 && { message: deprecations.map(({ message }) => message).join('; ') },
    ),
    ...progressOf(shortfallOf(standing, whyNotReady(standing))),
  ];
}

const SUSPENDED = {
  reason: 'Suspended',
  message: 'Nothing is installed, upgraded, repaired or removed until spec.suspend is cleared.',
};

function whyHeld({ subscription, csv }: Standing): Finding | undefined {
  const repairs = (csv?.status?.warnings ?? [])
    .filter(({ reason }) => reason === 'Held')
    .map(({ message }) => message);
  const upgrades = isHeld(subscription) ? ['Its plans wait for approval.'] : [];
  if (repairs.length + upgrades.length === 0) return undefined;
  const message = [`To release it: ${releaseCommand(subscription)}`, ...upgrades, ...repairs].join('\n');
  return { reason: repairs.length > 0 ? 'RepairsHeld' : 'UpgradesHeld', message };
}

/** Ready says whether the operator runs. A later version that is waiting or refused does not change that. */
function readiness(standing: Standing): ObjectCondition {
  const finding = whyNotReady(standing);
  const ready = { reason: 'OperatorRunning', message: `${standing.csv?.metadata.name} is running.` };
  const { reason, message } = finding ?? ready;
  return { type: 'Ready', status: finding ? 'False' : 'True', reason, message };
}

function whyNotReady(standing: Standing): Finding | undefined {
  const { subscription, csv, obstacle, predecessor, hasOverrides } = standing;
  const plan = openPlan(standing);
  const { suspend } = subscription.spec;
  if (!csv) {
    if (obstacle) return { reason: obstacle.cause ?? obstacle.reason, message: obstacle.message };
    return suspend
      ? SUSPENDED
      : (plan ?? { reason: 'Resolving', message: 'Waiting for the operators that it is tied to.' });
  }
  const { name } = csv.metadata;
  const { phase = 'Pending', reason, message = 'It is being set up.' } = csv.status ?? {};
  if (phase !== 'Succeeded') {
    const isStuck = phase === 'Failed' || (phase === 'Pending' && reason);
    return { reason: isStuck ? reason : 'Installing', message: `${name} is ${phase}. ${message}` };
  }
  if (suspend) return undefined;
  if (plan?.phase === 'Installing' && plan.csv !== name) return { ...plan, reason: 'Upgrading' };
  if (predecessor) return { reason: 'Upgrading', message: `${name} is taking over from ${predecessor}.` };
  return hasOverrides
    ? undefined
    : { reason: 'Reconfiguring', message: `The new config and patches have not reached ${name} yet.` };
}

export function isHealthy({ status }: CatalogSource): boolean {
  return status?.connectionState?.lastObservedState !== 'TRANSIENT_FAILURE';
}

function catalogHealth({ subscription: { spec }, catalogs }: Standing): ObjectCondition {
  const type = 'CatalogSourcesUnhealthy';
  const unhealthy = (reason: string, message: string) => ({ type, status: 'True', reason, message });
  const named = keyOf({ namespace: spec.sourceNamespace, name: spec.source });
  const broken = catalogs.filter((catalog) => !isHealthy(catalog)).map(({ metadata }) => keyOf(metadata));
  if (catalogs.length === 0)
    return unhealthy('NoCatalogSourcesFound', 'No CatalogSource is visible from this namespace.');
  if (named && !catalogs.some(({ metadata }) => keyOf(metadata) === named)) {
    return unhealthy(
      'UnhealthyCatalogSourceFound',
      `CatalogSource ${named} is not visible from this namespace.`,
    );
  }
  if (broken.length > 0)
    return unhealthy('UnhealthyCatalogSourceFound', `Cannot read ${listOf(broken)}. See the status there.`);
  return {
    type,
    status: 'False',
    reason: 'AllCatalogSourcesHealthy',
    message: 'Every visible catalog is healthy.',
  };
}
