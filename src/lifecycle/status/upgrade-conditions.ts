// What a Subscription's conditions say of the versions that it is not on.
import satisfies from 'semver/functions/satisfies.js';
import { failedConditionOf } from '../../api/install-plan.ts';
import { RETRY_ANNOTATION } from '../../api/labels.ts';
import type { ObjectCondition } from '../../meta/builtin.ts';

import { type Finding, holds, type Standing } from './observed-subscription.ts';

interface OpenPlan extends Finding {
  phase: 'RequiresApproval' | 'Installing' | 'Failed';
  csv: string;
  /** What would hold a plan that waits. */
  objection?: Finding;
}

export function openPlan({ planned }: Standing): OpenPlan | undefined {
  if (!planned || planned.plan.status?.phase === 'Complete') return undefined;
  const { metadata, spec, status } = planned.plan;
  const csv = planned.bundle.name;
  const found = failedConditionOf(planned.plan);
  const objection = found && {
    reason: found.reason,
    message: `${csv} cannot be installed. ${found.message}`,
  };
  const detail = status?.message ? ` ${status.message}` : '';
  if (status?.phase === 'Failed')
    return { csv, phase: 'Failed', reason: 'InstallPlanFailed', ...objection, objection };
  if (spec.approved) {
    return {
      csv,
      phase: 'Installing',
      reason: 'Installing',
      message: `InstallPlan ${metadata.name} is installing ${csv}.${detail}`,
    };
  }
  const approve = `kubectl -n ${metadata.namespace} patch installplan ${metadata.name} --type merge -p '{"spec":{"approved":true}}'`;
  const message =
    spec.approval === 'Automatic'
      ? `${csv} is due.${detail} To begin now: ${approve}`
      : `${csv} awaits approval. Approve it with: ${approve}`;
  return { csv, phase: 'RequiresApproval', reason: 'RequiresApproval', message, objection };
}

export function upgradeConditions(standing: Standing): ObjectCondition[] {
  const { csv, blocked, planned } = standing;
  const plan = openPlan(standing);
  const upgrade = csv && plan?.csv !== csv.metadata.name ? plan : undefined;
  const wait = planned?.plan.spec.approval === 'Automatic' ? 'AwaitingWindow' : 'AwaitingApproval';
  return [
    ...holds(
      'UpgradeAvailable',
      upgrade?.phase === 'RequiresApproval' ? { ...upgrade, reason: wait } : beyondPin(standing),
    ),
    ...holds(
      'UpgradeBlocked',
      upgrade?.objection ?? (blocked && { reason: 'NewerVersionUnreachable', message: blocked.message }),
    ),
    ...rolledBack(standing),
  ];
}

function beyondPin({ subscription: { spec }, blocked }: Standing): Finding | undefined {
  if (
    !blocked ||
    !spec.version ||
    satisfies(blocked.bundle.version, spec.version, { includePrerelease: true })
  )
    return undefined;
  const { name, version } = blocked.bundle;
  return {
    reason: 'OutsideVersionRange',
    message: `${name} is available. To move to it, let spec.version admit ${version}.`,
  };
}

function rolledBack({
  subscription,
  csv,
  rolledBack: revision,
  rollbackObstacle,
}: Standing): ObjectCondition[] {
  const type = 'RolledBack';
  if (csv && rollbackObstacle) {
    const way = subscription.spec.rollbackTo ? 'spec.rollbackTo is cleared' : 'a later release comes';
    const message = `${csv.metadata.name} cannot be rolled back, so it stays until that is mended or ${way}. ${rollbackObstacle}`;
    return [{ type, status: 'False', reason: 'RollbackUnsafe', message }];
  }
  const { rollback, sequence, csv: left } = revision?.spec ?? {};
  if (!rollback || (rollback.cause === 'Requested' && !subscription.spec.rollbackTo)) return [];

  const { name, namespace } = subscription.metadata;
  const retry = `kubectl -n ${namespace} annotate subscription ${name} ${RETRY_ANNOTATION}=${sequence} --overwrite`;
  const next = {
    Unhealthy: `A later release is installed by itself. To try this one again: ${retry}`,
    Requested: 'Clear spec.rollbackTo to go on with upgrades.',
    MovedTogether: 'It moves again when that operator does.',
  }[rollback.cause];
  return holds(type, {
    reason: rollback.cause,
    message: `${left} was rolled back to ${rollback.to}. ${rollback.message} ${next}`,
  });
}
