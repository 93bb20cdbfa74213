// Advises how to get past an unsafe CRD change: through an intermediate release, or by accepting data loss.
import { Blocker } from '../api/blocker.ts';
import type { CrdUpgrade } from '../apply/crd/check.ts';
import { UnsafeCrds } from '../apply/crd/review.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import type { Bundle } from '../catalog/model.ts';
import { providedApis } from '../catalog/properties.ts';
import { compareVersions } from '../catalog/version.ts';
import { truncate } from '../text/prose.ts';
import type { PlanContext } from './context.ts';
import type { NewRelease } from './release.ts';

/** Returns any blocker but UnsafeCrds unchanged. */
export function withCrdAdvice(blocker: Blocker, releases: NewRelease[], context: PlanContext): Blocker {
  if (!(blocker instanceof UnsafeCrds)) return blocker;
  const advice = new Set<string>();
  let acceptDataLoss: string | undefined;
  for (const upgrade of blocker.unsafe) {
    const release = releases.find(({ wholeBundle }) =>
      wholeBundle.crds.some(({ metadata }) => metadata.name === upgrade.crd),
    );
    const target = release && context.catalogs.entry(release.origin, release.csv.metadata.name);
    if (!release || !target) continue;
    const isTeams = context.cluster.policies.isGoverned(release.scope.namespace);
    for (const cause of upgrade.blockers) {
      if (cause.reason === 'NoSharedVersion')
        advice.add(
          intermediateRelease(releasesBefore(target, release, context), upgrade, [
            cause.stored,
            cause.offered,
          ]),
        );
      const isWaivable =
        cause.reason === 'ObjectsHarmed' || cause.reason === 'BackupTooLarge'
          ? !isTeams || upgrade.live.spec.scope === 'Namespaced'
          : cause.reason === 'ObjectsUnreadable' && !isTeams;
      if (!isWaivable) continue;
      acceptDataLoss ??= target.version;
      advice.add(
        `To go on regardless for the objects in this operator's scope, set spec.acceptDataLoss to "${target.version}" in the Subscription to ${target.package}.`,
      );
    }
  }
  const summary = [truncate(blocker.summary, 3200), ...advice].join(' ');
  return new Blocker(blocker.reason, summary, { ...blocker.details, acceptDataLoss });
}

/** The releases between the installed one and the target, the latest first. */
function releasesBefore(
  target: Bundle,
  { csv, origin }: NewRelease,
  { cluster, catalogs }: PlanContext,
): Bundle[] {
  const installed = cluster.csvs.get({ namespace: csv.metadata.namespace, name: csv.spec.replaces ?? '' });
  const floor = installed ? versionOfCsv(installed) : '0.0.0';
  const listed = catalogs.reading(origin.catalog)?.snapshot?.catalog.packages.get(origin.package);
  return [...(listed?.bundles.values() ?? [])]
    .filter(
      ({ version }) => compareVersions(floor, version) < 0 && compareVersions(version, target.version) < 0,
    )
    .sort((a, b) => compareVersions(b.version, a.version));
}

function intermediateRelease(releases: Bundle[], { live: { spec } }: CrdUpgrade, sides: string[][]): string {
  const bridge = releases.find(({ properties }) => {
    const own = providedApis(properties).filter(
      ({ group, kind }) => group === spec.group && kind === spec.names.kind,
    );
    return sides.every((side) => own.some(({ version }) => side.includes(version)));
  });
  return bridge
    ? `${bridge.name} serves both: set spec.version to "${bridge.version}" until it runs.`
    : 'No release in between in this catalog serves both.';
}
