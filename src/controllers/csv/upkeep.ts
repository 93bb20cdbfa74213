// Keeps a CSV's objects as they should be.
import type { Warning } from '../../api/csv-status.ts';
import type { Csv } from '../../api/csv.ts';
import { isHeld, isManaged } from '../../api/labels.ts';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import { asRefusal, orRefusal, Refusal } from '../../api/refusal.ts';
import { converge, type Progress, renderVetted, withdrawRights } from '../../install/converge.ts';
import { setHold } from '../../install/holds.ts';
import { inventoryOf } from '../../install/inventory.ts';
import { predecessorsOf } from '../../install/lineage.ts';
import { apiRequirements } from '../../install/requirements.ts';
import { revisionOf, updateRevision } from '../../install/revisions.ts';
import { troubleOnRecord } from '../../install/steps.ts';
import type { Context } from '../context.ts';
import { healthDeadlineOf } from '../rollback/trial.ts';
import { overridesHash, subscriptionOf } from '../subscription/links.ts';
import { admit } from './admission.ts';
import { convergenceOf } from './convergence.ts';
import { hasSteppedDown, judged, RESUMING, type Verdict } from './phase.ts';
import { recover } from './recovery.ts';

const NO_RECORD: Warning = {
  reason: 'ContentUnavailable',
  message:
    'The bundle that this CSV came from is not to be had, so its CRDs and rights are not repaired until its catalog ' +
    'offers it again, or until the next upgrade.',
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

  const scope = cluster.scopeOf(found.metadata.namespace);
  const narrowing = async (error: unknown): Promise<never> => {
    if (error instanceof Refusal) await narrow(found, context);
    throw error;
  };
  const { csv, revision } = await admit(found, scope, provenance, context).catch(narrowing);
  // Its revision is reopened for as long as it has that phase, which would undo whatever was done next.
  if (hasSteppedDown(csv)) return { csv, verdict: RESUMING };
  const work = await convergenceOf(csv, revision, scope, context);
  if (!work) {
    const message = `The stored bundle is gone, and the catalog no longer offers it, so nothing is repaired. Restore either, or upgrade.`;
    // An operator that was found running is not halfway through anything.
    const settled = revision.spec.adopted
      ? await updateRevision(cluster, revision, { state: 'Applied', csvUid: csv.metadata.uid })
      : revision;
    return observeOnly(csv, settled, context, [{ reason: 'ContentUnavailable', message }]);
  }
  const progress = await converge(work, context).catch(narrowing);
  const isStray = subscription && !revision.spec.origin && isManaged(csv);
  const warnings = isStray ? [NO_RECORD, ...progress.warnings] : progress.warnings;
  const verdict = {
    ...judged({ ...progress, warnings }, healthDeadlineOf(subscription), csv.status),
    observedOverrides: overridesHash(work.installation.overrides),
  };
  const holdsNothing = isHeld(csv) && progress.isWhole && !recovery.isUnsure;
  return {
    csv: holdsNothing ? await setHold(csv, null, cluster) : csv,
    verdict,
    retryIn: progress.retryIn ?? recovery.retryIn,
  };
}

/** Takes back the rights that a CSV holds outside its group's targets, and changes nothing else. */
export async function narrow(csv: Csv, context: Context): Promise<void> {
  const revision = revisionOf(csv.metadata, context.cluster);
  const scope = orRefusal(() => context.cluster.scopeOf(csv.metadata.namespace));
  const isSuspended =
    subscriptionOf(csv, context)?.spec.suspend && !context.cluster.policies.govern(csv.metadata.namespace);
  if (!revision || scope instanceof Refusal || isSuspended) return;
  const work = await convergenceOf(csv, revision, scope, context);
  if (work) await withdrawRights(work, context);
}

/** A team cannot suspend its way out of a narrower scope, nor hide a violation. */
async function suspended(csv: Csv, revision: OperatorRevision, context: Context): Promise<Upkeep> {
  const { cluster } = context;
  const scope =
    cluster.policies.govern(csv.metadata.namespace) &&
    orRefusal(() => cluster.scopeOf(csv.metadata.namespace));
  const work = scope && !(scope instanceof Refusal) && (await convergenceOf(csv, revision, scope, context));
  if (!work) return observeOnly(csv, revision, context);
  await withdrawRights(work, context);
  const vetted = await renderVetted(work, cluster).catch(asRefusal);
  const warnings =
    vetted instanceof Refusal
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
  const trouble = troubleOnRecord(inventoryOf(revision), context.health);
  const requirements = await apiRequirements(csv, context.cluster);
  return {
    csv,
    verdict: judged(
      { requirements, trouble, warnings },
      healthDeadlineOf(subscriptionOf(csv, context)),
      csv.status,
    ),
  };
}
