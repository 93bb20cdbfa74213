// How an operator that runs still falls short of its Subscription, which Ready alone does not tell.
import type { Csv } from '../../api/csv.ts';
import type { Subscription } from '../../api/subscription.ts';
import { versionOfCsv } from '../../catalog/csv-properties.ts';
import { compareVersions, parseLenientVersion } from '../../catalog/version.ts';
import { type Finding, finding, type Standing } from '../../lifecycle/status/observed-subscription.ts';
import { openPlan } from '../../lifecycle/status/upgrade-conditions.ts';
import { pinOf } from '../../resolve/version-pin.ts';

export function shortfallOf(standing: Standing, notReady: Finding | undefined): Finding | undefined {
  const { subscription, csv, obstacle, catalogs, faults } = standing;
  const { suspend, source, sourceNamespace } = subscription.spec;
  if (suspend) return undefined;
  if (faults.length > 0) return finding('InvalidSetting', faults.join(' '));
  const hasCatalog = catalogs.some(
    ({ metadata }) => metadata.name === source && metadata.namespace === sourceNamespace,
  );
  // The catalog may be the next file of the same folder.
  if (obstacle && source && !hasCatalog) return finding('WaitingForCatalog', obstacle.message);
  if (notReady || !csv) return notReady;
  if (obstacle) return finding(obstacle.cause ?? obstacle.reason, obstacle.message);
  return versionShortfall(standing, csv);
}

/** An upgrade that waits or is held is no shortfall, unless the spec asks for that version. */
function versionShortfall(standing: Standing, csv: Csv): Finding | undefined {
  const { subscription, blocked, rollbackObstacle, isAtRest } = standing;
  const { name } = csv.metadata;
  const { rollbackTo, version } = subscription.spec;
  const earlier = rollbackTo && parseLenientVersion(rollbackTo);
  if (earlier && compareVersions(earlier, versionOfCsv(csv)) < 0) {
    return rollbackObstacle
      ? finding('RollbackUnsafe', rollbackObstacle)
      : finding('RollingBack', `${name} is going back to ${earlier}.`);
  }
  if (isOnWantedVersion(subscription, csv)) return undefined;

  const plan = openPlan(standing);
  if (plan) return plan.objection ?? plan;
  const gap = `${name} runs, but the Subscription asks for ${earlier || version}.`;
  return isAtRest
    ? finding('VersionNotReached', `${gap} ${blocked?.message ?? 'No upgrade leads there.'}`)
    : finding('Upgrading', gap);
}

function isOnWantedVersion({ spec }: Subscription, csv: Csv): boolean {
  const wanted = spec.rollbackTo ? parseLenientVersion(spec.rollbackTo) : spec.version;
  return !wanted || pinOf(wanted, { ordered: [], skipped: [] })?.includes(versionOfCsv(csv)) === true;
}
