// The ways past a CRD hold that only the catalog and the Subscription can offer.
import type { Context } from '../actions/context.ts';
import type { InstallPlan, Step } from '../api/install-plan.ts';
import { bundlesOf, type PlannedBundle } from '../api/plan-intent.ts';
import type { CrdUpgrade, UnsafeCrds } from '../apply/crd/review.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import type { Bundle } from '../catalog/model.ts';
import { providedApis } from '../catalog/properties.ts';
import { compareVersions } from '../catalog/version.ts';

export function adviceOn(
  { unsafe }: UnsafeCrds,
  steps: Step[],
  plan: InstallPlan,
  context: Context,
): string[] {
  const advice = unsafe.flatMap((upgrade) => {
    const step = steps.find(({ resource }) => resource.name === upgrade.crd);
    const planned = bundlesOf(plan).find(({ name }) => name === step?.resolving);
    const target = planned && context.catalogs.entry(planned, planned.name);
    if (!planned || !target) return [];
    return upgrade.blockers.flatMap((hold) => {
      if (hold.reason === 'NoSharedVersion') {
        const releases = releasesBefore(target, planned, plan.metadata.namespace, context);
        return passage(releases, upgrade, [hold.stored, hold.offered]);
      }
      const isTeams = context.cluster.policies.govern(plan.metadata.namespace);
      const isWaivable =
        hold.reason === 'ObjectsHarmed' || hold.reason === 'BackupTooLarge'
          ? !isTeams || upgrade.live.spec.scope === 'Namespaced'
          : hold.reason === 'ObjectsUnreadable' && !isTeams;
      return isWaivable
        ? `To go on regardless for the objects in this operator's scope, set spec.acceptDataLoss to "${target.version}" in the Subscription to ${planned.package}.`
        : [];
    });
  });
  return [...new Set(advice)];
}

/** Those between the installed one and the target, the latest first. */
function releasesBefore(
  target: Bundle,
  planned: PlannedBundle,
  namespace: string,
  { cluster, catalogs }: Context,
): Bundle[] {
  const installed = cluster.csvs.get({ namespace, name: planned.replaces ?? '' });
  const floor = installed ? versionOfCsv(installed) : '0.0.0';
  const listed = catalogs.reading(planned.catalog)?.snapshot?.catalog.packages.get(planned.package);
  return [...(listed?.bundles.values() ?? [])]
    .filter(
      ({ version }) => compareVersions(floor, version) < 0 && compareVersions(version, target.version) < 0,
    )
    .sort((a, b) => compareVersions(b.version, a.version));
}

function passage(releases: Bundle[], { live: { spec } }: CrdUpgrade, sides: string[][]): string {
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
