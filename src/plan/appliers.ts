// Configures the Applier for a release. A dry run and the real write differ in one option.
import { Blocker } from '../api/blocker.ts';
import { Applier, type ApplierOptions } from '../apply/applier.ts';
import type { ApplyContext } from '../apply/context.ts';
import type { CrdUpgrade } from '../apply/crd/check.ts';
import type { ExpectUnchanged } from '../apply/crd/fenced-write.ts';
import { CrdRepairs } from '../apply/crd/repairs.ts';
import { holdOn } from '../lifecycle/holds.ts';
import type { Crd } from '../meta/builtin.ts';
import { type OperatorBundle, readBundle } from '../render/bundle.ts';
import { renderCrd } from '../render/crds.ts';
import type { Cluster } from '../state/cluster.ts';
import { type NewRelease, ownerOfRelease, type Release } from './release.ts';

/** For a release with no CSV yet, whose CRDs have been reviewed. */
export function applierForNew(
  release: NewRelease,
  upgrades: CrdUpgrade[],
  cluster: Cluster,
  { dryRun, expect }: { dryRun?: boolean; expect?: ExpectUnchanged },
): Applier {
  const replacing = upgrades.filter(({ keepsLive }) => !keepsLive);
  return new Applier(cluster, {
    owner: ownerOfRelease(release, cluster),
    entries: new Map(),
    serviceAccount: release.scope.serviceAccount,
    dryRun,
    clearedCrds: replacing.map(({ crd }) => crd),
    completeCrd: async ({ metadata: { name } }) => {
      const own = wholeCrd(name, release.wholeBundle, release);
      const upgrade = replacing.find(({ crd }) => crd === name);
      if (!upgrade) return own;
      await expect?.(upgrade.live);
      return { ...own, spec: { ...own.spec, versions: upgrade.successor.spec.versions } };
    },
  });
}

/** For a release whose CSV exists. A CRD's schemas are read from the stored bundle, and only if it has to be written. */
export function applierForInstalled(
  release: Release,
  context: ApplyContext,
  options: Partial<ApplierOptions>,
  crdRepairs = new CrdRepairs(context),
): Applier {
  const { csv, origin, scope, applied = new Map() } = release;
  const owner = ownerOfRelease(release, context.cluster);
  return new Applier(context.cluster, {
    owner,
    entries: applied,
    serviceAccount: scope.serviceAccount,
    hold: holdOn(csv),
    completeCrd: async ({ metadata: { name } }, isPreview) => {
      const content = origin && (await context.bundles.content(origin, csv.metadata.name));
      if (!content)
        throw new Blocker(
          'InstallComponentFailed',
          `CRD ${name} cannot be put back, because its bundle is no longer available.`,
        );
      return crdRepairs.review(wholeCrd(name, readBundle(content.manifests), release), owner, isPreview);
    },
    ...options,
  });
}

function wholeCrd(name: string, { crds }: OperatorBundle, release: Release): Crd {
  const crd = crds.find(({ metadata }) => metadata.name === name);
  if (!crd) throw new Error(`the bundle has no CRD ${name}`);
  return renderCrd(crd, release);
}
