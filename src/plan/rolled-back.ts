// The versions of a package that were rolled back, and that the resolver must not choose again.
import { RETRY_ANNOTATION } from '../api/labels.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Subscription } from '../api/subscription.ts';
import type { FailedBundle } from '../resolve/problem.ts';
import type { Cluster } from '../state/cluster.ts';
import { revisionOf } from '../state/revisions.ts';
import type { PlanContext } from './context.ts';

export interface RolledBackBundle extends FailedBundle {
  /** Set if it only went back with another package. It may return when that one moves again. */
  waitsFor?: string;
}

/** The versions that are not to be tried again. */
export async function rolledBackBundles(
  { metadata, spec }: Subscription,
  context: PlanContext,
): Promise<RolledBackBundle[]> {
  const retry = metadata.annotations?.[RETRY_ANNOTATION];
  const bundles: RolledBackBundle[] = [];
  for (const revision of context.cluster.revisions.byIndex('namespace', metadata.namespace)) {
    const { csv: name, version, origin, rollback } = revision.spec;
    if (!rollback || origin?.package !== spec.name) continue;
    const failed = { name, version, reason: rollback.message };
    const waitsFor = culpritOf(revision, context.cluster);
    if (waitsFor) bundles.push({ ...failed, waitsFor });
    if (rollback.cause !== 'Unhealthy' || (retry !== undefined && retry !== rollback.retry)) continue;

    // A release that was published again under the same name is another release.
    const digest = await context.catalogs.digest(origin, name).catch(() => undefined);
    if (digest === undefined || digest === origin.digest) bundles.push(failed);
  }
  return bundles;
}

/** The package that a revision went back with, for as long as that stays back. */
function culpritOf(
  { spec: { namespace, rollback } }: OperatorRevision,
  cluster: Cluster,
): string | undefined {
  const culprit = rollback?.culprit
    ? revisionOf({ namespace, name: rollback.culprit }, cluster)?.spec
    : undefined;
  const staysBack = culprit?.rollback && cluster.csvs.get({ namespace, name: culprit.rollback.to });
  return staysBack ? culprit.origin?.package : undefined;
}
