// What there is to say about an operator, taken from the statuses that the manager wrote. Nothing is judged again here.
import type { Csv } from '../../api/csv.ts';
import { failedConditionOf } from '../../api/install-plan.ts';
import type { Subscription } from '../../api/subscription.ts';
import { conditionOf } from '../../meta/conditions.ts';
import { shellWord } from '../../text/shell.ts';
import { type Health, HEALTHS } from '../model.ts';
import { commandFor, type Move, moveOf, type Operator, versionOfMove } from '../operators.ts';
import type { ClusterSnapshot } from '../snapshot.ts';
import { causeOf } from '../wording.ts';

export interface Concern {
  topic: 'Running' | 'Upgrading' | 'Removal' | 'Other';
  health: Health;
  reason: string;
  message: string;
  /** For a table, where the message's opening would not do. */
  note?: string;
  advice?: string;
}

/** The reasons for not being Ready that pass by themselves. */
const PASSING = [
  'Installing',
  'Upgrading',
  'Resolving',
  'Reconfiguring',
  'Removing',
  'WaitingForCatalog',
  'UnpackingInProgress',
];

/** The gravest first. */
export function concernsOf(operator: Operator, snapshot: ClusterSnapshot): Concern[] {
  const { subscription, csv } = operator;
  const concerns = subscription
    ? ofSubscription({ ...operator, subscription }, moveOf(operator, snapshot))
    : ofCsv(operator, csv);
  return concerns.sort((a, b) => HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health));
}

/** The opening sentence or two, which name the subject and the cause. */
export function noteOf({ note, message }: Concern): string {
  const [first = '', second = ''] = message.split(/(?<=[.:])\s+(?=[A-Z])|\n/).map((part) => part.trim());
  return note ?? (first.length < 70 ? `${first} ${second}`.trim() : first);
}

type Subscribed = Operator & { subscription: Subscription };

function ofSubscription(operator: Subscribed, move: Move | undefined): Concern[] {
  if (operator.subscription.metadata.deletionTimestamp) return [removal(operator)];
  const found = (type: string, topic: Concern['topic'], health: Health): Concern[] => {
    const condition = findingOf(operator, type);
    return condition?.status === 'True' ? [{ topic, health, ...condition }] : [];
  };
  const running = readiness(operator, move);
  const others = [
    ...found('Suspended', 'Upgrading', 'Suspended'),
    ...(move ? ofMove(operator, move) : unplannedHop(operator)),
    ...rollback(operator),
    ...(move ? [] : heldBack(operator)),
    ...found('ResolutionFailed', 'Upgrading', 'Blocked'),
    ...found('BundleUnpackFailed', 'Upgrading', 'Blocked'),
    ...found('BundleUnpacking', 'Upgrading', 'Progressing'),
    ...found('PolicyViolated', 'Other', 'Blocked'),
    ...['Warnings', 'Deprecated', 'CatalogSourcesUnhealthy'].flatMap((type) =>
      found(type, 'Other', 'Healthy'),
    ),
  ];
  return [...running, ...others.filter(({ message }) => !running[0]?.message.includes(message))];
}

function findingOf({ subscription }: Subscribed, type: string) {
  const condition = conditionOf(subscription.status?.conditions, type);
  if (!condition) return undefined;
  const { status, reason = type, message = '' } = condition;
  return { status, reason, message: causeOf({ message }) };
}

function readiness(operator: Subscribed, move: Move | undefined): Concern[] {
  const topic = 'Running';
  const ready = findingOf(operator, 'Ready');
  if (!ready) {
    const advice = 'If this lasts, check that the manager is running.';
    return [
      { topic, health: 'Progressing', reason: 'Unseen', message: 'The manager has not seen it yet.', advice },
    ];
  }
  // Its plan, or its being suspended, says more.
  if (ready.status === 'True' || ready.reason === 'Suspended') return [];
  if (ready.reason === 'RequiresApproval' && move) return [];
  if ([...PASSING, 'RequiresApproval'].includes(ready.reason))
    return [{ topic, health: 'Progressing', ...ready }];
  const message = causeOf({ ...ready, missingRights: move?.plan.status?.missingRights });
  return [
    { topic, health: 'Failing', ...ready, message, advice: rightsAdvice(move) ?? workloadAdvice(operator) },
  ];
}

function ofMove(operator: Operator, move: Move): Concern[] {
  const { plan, bundle } = move;
  const topic = operator.csv ? 'Upgrading' : 'Running';
  const version = versionOfMove(move);
  const objection = failedConditionOf(plan);
  if (objection) {
    const { reason = 'InstallPlanFailed', message: cause = '' } = objection;
    const message = `${bundle.name} cannot be installed. ${causeOf({ message: cause, missingRights: plan.status?.missingRights })}`;
    const advice = cause.includes('spec.acceptDataLoss')
      ? `To give up that data: ${commandFor('upgrade', operator, '--accept-data-loss', version)}`
      : rightsAdvice(move);
    return [{ topic, health: 'Blocked', reason, message, advice }];
  }
  if (plan.status?.phase !== 'RequiresApproval' || plan.spec.approved) {
    const verb = plan.spec.approved ? 'Installing' : 'Checking the plan for';
    const message = `${verb} ${bundle.name}. ${plan.status?.message ?? ''}`.trim();
    return [{ topic, health: 'Progressing', reason: 'Installing', message }];
  }
  const approve = commandFor('approve', operator);
  const wait =
    plan.spec.approval === 'Automatic'
      ? {
          reason: 'AwaitingWindow',
          message: `${version} is due. ${plan.status.message ?? ''}`.trim(),
          advice: `To begin now: ${approve}`,
        }
      : {
          reason: 'AwaitingApproval',
          message: `${version} awaits approval.`,
          advice: `To review and approve it: ${approve}`,
        };
  return [{ topic, health: 'Waiting', ...wait }];
}

function unplannedHop({ subscription }: Subscribed): Concern[] {
  if (subscription.status?.state !== 'UpgradeAvailable') return [];
  const message = 'Its next version waits for an operator that it is tied to, which is busy or suspended.';
  return [{ topic: 'Upgrading', health: 'Progressing', reason: 'UpgradeAvailable', message }];
}

/** A newer version that the user's own `spec.version` rules out is no trouble. */
function heldBack(operator: Subscribed): Concern[] {
  const topic = 'Upgrading';
  const available = findingOf(operator, 'UpgradeAvailable');
  if (available?.reason === 'OutsideVersionRange') {
    const [opening] = available.message.split(' is available');
    const note = `Pinned to ${operator.subscription.spec.version}. ${opening} is available.`;
    const advice = `To lift the limit: ${commandFor('upgrade', operator, '--latest')}`;
    return [{ topic, health: 'Healthy', ...available, note, advice }];
  }
  const blocked = findingOf(operator, 'UpgradeBlocked');
  const isExplained =
    findingOf(operator, 'RolledBack')?.status === 'True' && blocked?.message.includes('rolled back');
  return blocked && !isExplained ? [{ topic, health: 'Blocked', ...blocked }] : [];
}

function rollback(operator: Subscribed): Concern[] {
  const rolledBack = findingOf(operator, 'RolledBack');
  if (!rolledBack) return [];
  const advice = {
    Unhealthy: `To try it again: ${commandFor('upgrade', operator, '--retry')}`,
    Requested: `To go on with upgrades: ${commandFor('upgrade', operator)}`,
  }[rolledBack.reason];
  return [{ topic: 'Upgrading', health: 'Blocked', ...rolledBack, advice }];
}

function removal(operator: Subscribed): Concern {
  const blocked = findingOf(operator, 'RemovalBlocked');
  return blocked
    ? { topic: 'Removal', health: 'Blocked', ...blocked }
    : { topic: 'Removal', health: 'Progressing', reason: 'Removing', message: 'It is being removed.' };
}

function ofCsv(operator: Operator, csv: Csv | undefined): Concern[] {
  const { phase = 'Pending', reason, message = 'It is being set up.' } = csv?.status ?? {};
  const isStuck = phase === 'Failed' || (phase === 'Pending' && reason !== undefined);
  const running: Concern = {
    topic: 'Running',
    health: isStuck ? 'Failing' : 'Progressing',
    reason: reason ?? phase,
    message: `${operator.name} is ${phase}. ${message}`,
    advice: workloadAdvice(operator),
  };
  return [
    ...(phase === 'Succeeded' ? [] : [running]),
    {
      topic: 'Upgrading',
      health: 'Healthy',
      reason: 'NoSubscription',
      message: 'It has no Subscription, so it gets no upgrades.',
      advice:
        operator.package &&
        `To subscribe, which keeps it running: ${commandFor('install', { ...operator, name: operator.package })}`,
    },
  ];
}

function rightsAdvice(move: Move | undefined): string | undefined {
  const missing = move?.plan.status?.missingRights;
  return missing && `Send the platform team what it lacks:\n${missing.trimEnd()}`;
}

function workloadAdvice({ namespace, csv }: Operator): string | undefined {
  const [deployment] = csv?.spec.install.spec?.deployments ?? [];
  const isUnhealthy = ['InstallCheckFailed', 'ComponentUnhealthy'].includes(csv?.status?.reason ?? '');
  return deployment && isUnhealthy
    ? `Its log may tell: kubectl -n ${namespace} logs ${shellWord(`deployment/${deployment.name}`)}`
    : undefined;
}
