// Whether an operator should go back, to which revision, and who goes with it.
import type { Context } from '../actions/context.ts';
import { fallbacksOf, lastGoodOf, type Return } from '../actions/roll-back.ts';
import { Blocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import { RETRY_ANNOTATION } from '../api/labels.ts';
import type { Rollback } from '../api/operator-revision.ts';
import type { Subscription } from '../api/subscription.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import { compareVersions, isVersion, parseLenientVersion } from '../catalog/version.ts';
import { companionsOf, rollbackOf, rolledBackTo } from '../state/lineage.ts';
import { revisionOf } from '../state/revisions.ts';
import { overridesOf, subscriptionOf } from '../state/subscriptions.ts';
import { listOf } from '../text/prose.ts';
import { healthDeadlineOf, rollsBack, unhealthyAt } from './health-deadline.ts';

/** A rollback, or the time to ask again. Throws a Refusal if the user asks for a version that is not to be had. */
export function wishOf(csv: Csv, subscription: Subscription, { cluster }: Context): Rollback | number {
  const { rollbackTo, suspend } = subscription.spec;
  if (suspend || subscription.metadata.deletionTimestamp || rolledBackTo(csv, cluster)) return Infinity;

  const isEarlier = (version: string) => compareVersions(version, versionOfCsv(csv)) < 0;
  const requested = parseLenientVersion(rollbackTo ?? '');
  if (requested && isEarlier(requested)) {
    const fallbacks = fallbacksOf(csv, cluster).filter(({ spec }) => isEarlier(spec.version));
    const target = fallbacks.find(({ spec }) => isVersion(rollbackTo, spec.version));
    if (target) return { to: target.spec.csv, cause: 'Requested', message: 'spec.rollbackTo asked for it.' };
    const kept = listOf(
      fallbacks.map(({ spec }) => spec.version),
      { joiner: 'or' },
    );
    throw new Blocker(
      'RollbackUnsafe',
      `No revision of ${requested} is kept. ${kept ? `Set spec.rollbackTo to ${kept}` : 'Clear spec.rollbackTo'}.`,
    );
  }

  const isOnTrial = !revisionOf(csv.metadata, cluster)?.spec.adopted;
  const target = isOnTrial && rollsBack(subscription, cluster) && lastGoodOf(csv, cluster);
  const due = target ? unhealthyAt(csv, healthDeadlineOf(subscription)) : Infinity;
  if (!target || due > Date.now()) return due;
  const retry = subscription.metadata.annotations?.[RETRY_ANNOTATION];
  return { to: target.spec.csv, cause: 'Unhealthy', message: csv.status?.message ?? '', retry };
}

export interface Returns {
  own: Return;
  companions: Return[];
}

export function returnsFor(csv: Csv, rollback: Rollback, context: Context): Returns {
  const culprit = csv.metadata.name;
  const companions = companionsOf(csv, context.cluster).flatMap((companion) => {
    const spec = subscriptionOf(companion, context)?.spec;
    const to = lastGoodOf(companion, context.cluster)?.spec.csv;
    const isFree = !spec?.suspend && spec?.rollback !== 'Never' && !rollbackOf(companion, context.cluster);
    const message = `It had moved together with ${culprit}, which went back.`;
    return to && isFree ? returnOf(companion, { to, cause: 'MovedTogether', culprit, message }, context) : [];
  });
  return { own: returnOf(csv, rollback, context), companions };
}

export function returnOf(from: Csv, rollback: Rollback, context: Context): Return {
  return { from, rollback, overrides: overridesOf(subscriptionOf(from, context)) };
}
