// A Subscription's conditions. As in OLM, an abnormal one is absent rather than False when it does not apply.
import type { CatalogSource } from '../../api/catalog-source.ts';
import type { ObjectCondition } from '../../meta/builtin.ts';
import { conditionOf } from '../../meta/conditions.ts';
import { keyOf } from '../../meta/object.ts';
import { listOf } from '../../text/prose.ts';
import type { Standing } from './standing.ts';

type Finding = Pick<ObjectCondition, 'reason' | 'message'>;

const holds = (type: string, finding: Finding | undefined | false): ObjectCondition[] =>
  finding ? [{ type, status: 'True', reason: finding.reason, message: finding.message }] : [];

export function conditionsOf(standing: Standing, isPlanMissing: boolean): ObjectCondition[] {
  const { csv, obstacle, blocked, deprecations } = standing;
  const plan = openPlan(standing);
  const warnings = csv?.status?.warnings ?? [];
  const isUpgrade = csv && plan && plan.csv !== csv.metadata.name;
  const upgradeBlock =
    isUpgrade && plan.phase === 'Failed'
      ? plan
      : blocked && { reason: 'NewerVersionUnreachable', message: blocked };
  return [
    readiness(standing),
    catalogHealth(standing),
    ...(obstacle?.type ? holds(obstacle.type, obstacle) : []),
    ...holds(plan?.phase === 'Failed' ? 'InstallPlanFailed' : 'InstallPlanPending', plan),
    ...holds('InstallPlanMissing', isPlanMissing && { reason: 'ReferencedInstallPlanNotFound' }),
    ...holds(
      'UpgradeAvailable',
      isUpgrade && plan.phase === 'RequiresApproval' && { ...plan, reason: 'AwaitingApproval' },
    ),
    ...holds('UpgradeBlocked', upgradeBlock || undefined),
    ...holds(
      'Warnings',
      warnings[0] && {
        reason: warnings[0].reason,
        message: warnings.map(({ message }) => message).join('\n'),
      },
    ),
    ...holds('Suspended', standing.subscription.spec.suspend && SUSPENDED),
    ...deprecations.flatMap(({ type, message }) => holds(type, { message })),
    ...holds(
      'Deprecated',
      deprecations.length > 0 && { message: deprecations.map(({ message }) => message).join('; ') },
    ),
  ];
}

const SUSPENDED = {
  reason: 'Suspended',
  message: 'Nothing is installed, upgraded or repaired until spec.suspend is cleared.',
};

function openPlan({ planned }: Standing): (Finding & { phase: string; csv: string }) | undefined {
  if (!planned || planned.plan.status?.phase === 'Complete') return undefined;
  const { metadata, spec, status } = planned.plan;
  const csv = planned.bundle.name;
  if (status?.phase === 'Failed') {
    const reason = conditionOf(status.conditions, 'Installed')?.reason ?? 'InstallPlanFailed';
    return { csv, phase: 'Failed', reason, message: `${csv} cannot be installed. ${status.message ?? ''}` };
  }
  if (spec.approved) {
    const message = `InstallPlan ${metadata.name} is installing ${csv}.${status?.message ? ` ${status.message}` : ''}`;
    return { csv, phase: 'Installing', reason: 'Installing', message };
  }
  const approve = `kubectl -n ${metadata.namespace} patch installplan ${metadata.name} --type merge -p '{"spec":{"approved":true}}'`;
  return {
    csv,
    phase: 'RequiresApproval',
    reason: 'RequiresApproval',
    message: `${csv} awaits approval. Approve it with: ${approve}`,
  };
}

/** Ready says whether the operator runs. A later version that is waiting or refused does not change that. */
function readiness(standing: Standing): ObjectCondition {
  const finding = whyNotReady(standing);
  const ready = { reason: 'OperatorRunning', message: `${standing.csv?.metadata.name} is running.` };
  const { reason, message } = finding ?? ready;
  return { type: 'Ready', status: finding ? 'False' : 'True', reason, message };
}

function whyNotReady(standing: Standing): Finding | undefined {
  const { subscription, csv, obstacle, isHandingOver, hasOverrides } = standing;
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
  if (isHandingOver)
    return { reason: 'Upgrading', message: `${name} is taking over from the version before it.` };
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
