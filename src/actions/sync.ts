// Keeps a CSV's objects as they should be.
import { recover } from '../adopt/restore.ts';
import { asBlocker, Blocker, orBlocker } from '../api/blocker.ts';
import type { Warning } from '../api/csv-status.ts';
import type { Csv } from '../api/csv.ts';
import { isHeld, isManaged } from '../api/labels.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Scope } from '../api/scope.ts';
import { withdrawPermissions } from '../apply/remove/narrowing.ts';
import { checkRecorded } from '../apply/steps.ts';
import { checkStrategy } from '../check/strategy.ts';
import { convergenceOf } from '../controllers/csv/convergence.ts';
import { lookAgain } from '../controllers/triggers.ts';
import { healthDeadlineOf } from '../lifecycle/health-deadline.ts';
import { setHold } from '../lifecycle/holds.ts';
import { hasSteppedDown, judged, refused, RESUMING, type Verdict } from '../lifecycle/status/csv.ts';
import { inventoryOf } from '../state/inventory.ts';
import { predecessorsOf } from '../state/lineage.ts';
import { apiRequirements } from '../state/requirements.ts';
import { revisionOf } from '../state/revisions.ts';
import { closureWarnings, requestedScope, retainedScope } from '../state/scopes.ts';
import { overridesHash, subscriptionOf } from '../state/subscriptions.ts';
import { admit } from './admit.ts';
import type { Context } from './context.ts';
import { converge, type Progress, renderVetted } from './sync-objects.ts';

const NO_RECORD: Warning = {
  reason: 'ContentUnavailable',
  message:
    'The bundle that this CSV came from is not to be had, so its CRDs and rights are not repaired until its catalog ' +
    'offers it again, or until the next upgrade.',
};

const NO_BUNDLE: Warning = {
  reason: 'ContentUnavailable',
  message:
    'The stored bundle is gone, and the catalog does not offer it, so only what the CSV describes is repaired: not ' +
    'its CRDs, nor other objects that the bundle shipped. Restore either, or upgrade.',
};

const UNFINISHED: Verdict = {
  phase: 'Pending',
  reason: 'RequirementsNotMet',
  message:
    'The stored bundle is gone, and the catalog does not offer it, so the install cannot finish. Restore either.',
  warnings: [NO_BUNDLE],
};

export interface Upkeep {
  /** The CSV as it now is. */
  csv: Csv;
  /** Absent: there is nothing to say yet. */
  verdict?: Verdict;
  retryIn?: number;
}

/** Throws a Refusal when the CSV cannot be let in, or one of its objects cannot be written. */
export async function keepUp(found: Csv, context: Context): Promise<Upkeep> {
  const { cluster } = context;
  const known = revisionOf(found.metadata, cluster);
  const subscription = subscriptionOf(found, context);
  if (subscription?.spec.suspend) return known ? suspended(found, known, context) : { csv: found };

  // The predecessor's own reconcile sets this, so by then it has stopped repairing the objects that both have.
  const [predecessor] = predecessorsOf(found, cluster);
  if (predecessor && !hasSteppedDown(predecessor)) return { csv: found };

  const { provenance, wait, ...recovery } = await recover(found, context);
  if (wait) return { csv: found, ...wait };

  const enter = async () => {
    const scope = requestedScope(found, cluster);
    return { scope, ...(await admit(found, scope, provenance, context)) };
  };
  const admitted = await enter().catch(asBlocker);
  if (admitted instanceof Blocker) return repairInRetainedScope(found, admitted, context);
  const { csv, revision, scope } = admitted;
  // Its revision is reopened for as long as it has that phase, which would undo whatever was done next.
  if (hasSteppedDown(csv)) return { csv, verdict: RESUMING };
  const { verdict, retryIn, isWhole } = await repair(csv, revision, scope, context);
  const holdsNothing = isHeld(csv) && isWhole && !recovery.isUnsure;
  return {
    csv: holdsNothing ? await setHold(csv, null, cluster) : csv,
    verdict,
    retryIn: retryIn ?? recovery.retryIn,
  };
}

async function repair(
  csv: Csv,
  revision: OperatorRevision,
  scope: Scope,
  context: Context,
): Promise<{ verdict: Verdict; retryIn?: number; isWhole?: boolean }> {
  const work = await convergenceOf(csv, revision, scope, context);
  if (!work) {
    await narrow(csv, context);
    return { verdict: UNFINISHED };
  }
  const progress = await converge(work, context).catch(async (error: unknown) => {
    if (error instanceof Blocker) await narrow(csv, context);
    throw error;
  });
  const subscription = subscriptionOf(csv, context);
  const isStray = subscription && !revision.spec.origin && isManaged(csv);
  const warnings = [
    ...(isStray ? [NO_RECORD] : []),
    ...(work.withoutBundle ? [NO_BUNDLE] : []),
    ...progress.warnings,
  ];
  const verdict = {
    ...judged({ ...progress, warnings }, healthDeadlineOf(subscription), csv.status),
    ...(progress.refusal
      ? refused(progress.refusal)
      : { observedOverrides: overridesHash(work.installation.overrides) }),
  };
  const recheck = progress.awaitsUnwatched ? lookAgain(csv.status?.lastTransitionTime) : work.withoutBundle;
  return { verdict, retryIn: progress.retryIn ?? recheck?.retryIn, isWhole: progress.isWhole };
}

/** An operator that has been let in before is repaired where it was accepted, and its status reports the refusal. */
async function repairInRetainedScope(csv: Csv, cause: Blocker, context: Context): Promise<Upkeep> {
  const { cluster } = context;
  // The group may be refused only for what is left of it once a namespace has left the team.
  const [closure] = closureWarnings(csv, [], cluster);
  const blocker = closure
    ? new Blocker(cause.reason, `${closure.message} Without that: ${cause.message}`)
    : cause;

  const revision = revisionOf(csv.metadata, cluster);
  const isLetIn =
    revision !== undefined &&
    revision.spec.csvUid === csv.metadata.uid &&
    ['Applying', 'Applied'].includes(revision.spec.state) &&
    !hasSteppedDown(csv);
  const scope = isLetIn && retainedScope(csv, inventoryOf(revision), cluster);
  // A fault in the CSV itself is one in every scope.
  const isSound = scope && !orBlocker(() => checkStrategy(csv, { ...scope, targets: scope.watched ?? [] }));
  if (!isSound) {
    await narrow(csv, context);
    throw blocker;
  }
  const repaired = await repair(csv, revision, scope, context).catch(asBlocker);
  if (!(repaired instanceof Blocker))
    return { csv, verdict: { ...repaired.verdict, ...refused(blocker) }, retryIn: repaired.retryIn };
  const message = `${blocker.message} Meanwhile it cannot be repaired: ${repaired.message}`;
  return { csv, verdict: { ...refused(blocker), message }, ...lookAgain(csv.status?.lastTransitionTime) };
}

/** Withdraws the permissions that a CSV holds outside its group's targets or its team, and changes nothing else. */
export async function narrow(csv: Csv, context: Context): Promise<OperatorRevision | undefined> {
  const { cluster } = context;
  const revision = revisionOf(csv.metadata, cluster);
  const isSuspended =
    subscriptionOf(csv, context)?.spec.suspend && !cluster.policies.govern(csv.metadata.namespace);
  return revision && !isSuspended ? withdrawPermissions(csv, revision, cluster) : revision;
}

/** A team cannot suspend its way out of a narrower scope, nor hide a violation. */
async function suspended(csv: Csv, known: OperatorRevision, context: Context): Promise<Upkeep> {
  const { cluster } = context;
  const revision = (await narrow(csv, context)) ?? known;
  const scope =
    cluster.policies.govern(csv.metadata.namespace) && orBlocker(() => requestedScope(csv, cluster));
  const work = scope && !(scope instanceof Blocker) && (await convergenceOf(csv, revision, scope, context));
  if (!work) return observeOnly(csv, revision, context);
  const vetted = await renderVetted(work, cluster).catch(asBlocker);
  const warnings =
    vetted instanceof Blocker
      ? [{ reason: 'PolicyViolation', message: vetted.message } as const]
      : vetted.warnings;
  return observeOnly(csv, revision, context, warnings);
}

async function observeOnly(
  csv: Csv,
  revision: OperatorRevision,
  context: Context,
  warnings: Progress['warnings'] = [],
): Promise<Upkeep> {
  if (revision.spec.state !== 'Applied') return { csv };
  const unhealthy = checkRecorded(inventoryOf(revision), context.health);
  const requirements = await apiRequirements(csv, context.cluster);
  return {
    csv,
    verdict: judged(
      { requirements, unhealthy, warnings },
      healthDeadlineOf(subscriptionOf(csv, context)),
      csv.status,
    ),
  };
}
