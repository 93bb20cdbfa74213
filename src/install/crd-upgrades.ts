// Which of a bundle's CRDs would replace a live one, and whether the stored objects can bear that.
import type { MigrationStatus } from '../api/install-plan.ts';
import { isManaged } from '../api/labels.ts';
import { Refusal } from '../api/refusal.ts';
import { isGlobal } from '../api/scope.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { compareCrds } from '../check/crd/changes.ts';
import { type CrdVerdict, describeHolds, type VersionNeed } from '../check/crd/verdict.ts';
import { convertsByWebhook, hasSameVersions } from '../check/crd/versions.ts';
import { type Crd, crds } from '../meta/builtin.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import { checkProvenance, hasContentOf, judgeClaim, rivalsOf } from './claim.ts';
import type { Cluster } from './cluster.ts';
import { checkCrd } from './crd-safety.ts';
import type { Installer } from './installer.ts';
import { isCurrent, isInstalled } from './lineage.ts';
import type { Claimant } from './marks.ts';
import { migrateStorage } from './migration/migrate.ts';
import { revisionOf } from './revisions.ts';

export interface CrdUpgrade extends CrdVerdict {
  /** As it was judged. */
  live: Crd;
}

export interface CrdReview {
  claimant: Claimant;
  /** The namespaces in which the user has accepted that objects come to harm. */
  lossAcceptedIn?: string[];
}

/** Holds until the stored objects, or the other operators, change. */
export class UnsafeCrds extends Refusal {
  readonly held: CrdUpgrade[];

  constructor(held: CrdUpgrade[]) {
    super('CRDUpgradeUnsafe', describeHolds(held));
    this.held = held;
  }
}

/** Another install is migrating a CRD that this one would write. */
export class CrdBusy extends Error {}

/** Gives the CRDs that are to be written over a live one. It only reads. */
export async function reviewCrds(
  successors: Crd[],
  review: CrdReview,
  cluster: Cluster,
): Promise<CrdUpgrade[]> {
  const upgrades: CrdUpgrade[] = [];
  // One at a time, since a CRD can be megabytes.
  for (const successor of successors) {
    const upgrade = await reviewCrd(successor, review, cluster);
    if (upgrade) upgrades.push(upgrade);
  }
  return upgrades;
}

export function refuseUnsafe(upgrades: CrdUpgrade[]): void {
  const held = upgrades.filter(({ holds }) => holds.length > 0);
  if (held.length > 0) throw new UnsafeCrds(held);
}

/** Moves objects out of the versions that the upgrades drop. Gives what is worth a warning. */
export async function migrate(
  upgrades: CrdUpgrade[],
  { cluster, migrating }: Installer,
  onProgress?: (progress: MigrationStatus) => Promise<void>,
): Promise<string[]> {
  const warnings: string[] = [];
  for (const { crd, live, migration } of upgrades) {
    if (migrating.has(crd)) throw new CrdBusy(`CRD ${crd} is being migrated for another install.`);
    if (!migration) continue;
    migrating.add(crd);
    try {
      const { client, signal } = cluster;
      const report = (progress: { done: number; total: number }) =>
        onProgress?.({ crd, to: migration.to, ...progress });
      await report({ done: 0, total: 0 });
      const result = await migrateStorage({ client, signal, live, migration, onProgress: report });
      cluster.objects.record(result.crd);
      warnings.push(...result.warnings);
    } finally {
      migrating.delete(crd);
    }
  }
  return warnings;
}

async function reviewCrd(
  successor: Crd,
  review: CrdReview,
  cluster: Cluster,
): Promise<CrdUpgrade | undefined> {
  const { claimant } = review;
  const { client, signal } = cluster;
  const { name } = successor.metadata;
  const cached = cluster.objects.get(crds, { name });
  const isUnchanged = cached && !cached.otherWriter && hasContentOf(cached, successor);
  const live = cluster.apis.listed(name) && !isUnchanged ? await client.get(crds, { name }) : undefined;
  if (!live) return undefined;

  const rivals = rivalsOf(live, claimant, (key) => isInstalled(key, cluster));
  const item = { purpose: 'crd', object: successor } as const;
  checkProvenance(item, live, claimant);
  const claim = judgeClaim(item, live, claimant, rivals);
  // It is from a later release. With nobody left on that, it goes back if this release needs it to and no data is lost.
  const mayGoBack = isManaged(live) && rivals.length === 0;
  if (claim instanceof Refusal && !mayGoBack) throw claim;
  if (claim === 'join' && (!mayGoBack || onlyExtends(live, successor))) return undefined;

  const needs = needsOfOthers(name, claimant, cluster);
  const speaksForAll = rivals.length === 0 && !cluster.policies.govern(claimant.namespace);
  const mayHarm = lossAccepted(review, speaksForAll);
  const verdict = await checkCrd({ client, signal, live, successor, needs, mayHarm });
  const worksAsItIs =
    !convertsByWebhook(live) || (convertsByWebhook(successor) && hasSameVersions(live, successor));
  if (claim === 'join' && verdict.holds.length > 0 && worksAsItIs) return undefined;

  // Objects that cannot be read cannot be told apart by namespace either.
  const waivesUnreadable = mayHarm !== undefined && speaksForAll;
  const holds = verdict.holds.filter(({ reason }) => !(waivesUnreadable && reason === 'ObjectsUnreadable'));
  return { ...verdict, holds, live };
}

/** Whether the later CRD takes and keeps all that the earlier one does, with no help from an operator. */
function onlyExtends(later: Crd, earlier: Crd): boolean {
  const narrows = compareCrds(earlier, later).some((change) =>
    'risky' in change ? change.risky : ['VersionDropped', 'VersionUnserved'].includes(change.type),
  );
  return !narrows && !convertsByWebhook(later) && !convertsByWebhook(earlier);
}

/** Nobody can accept the loss of another team's data. */
function lossAccepted({ lossAcceptedIn: targets }: CrdReview, speaksForAll: boolean) {
  return (
    targets &&
    (({ metadata: { namespace } }: KubeObject) =>
      isGlobal(targets) || (namespace ? targets.includes(namespace) : speaksForAll))
  );
}

function needsOfOthers(crd: string, claimant: Claimant, cluster: Cluster): VersionNeed[] {
  const moving = [keyOf(claimant), ...claimant.predecessors, ...claimant.leaving];
  return cluster.csvs
    .byIndex('crd', crd)
    .filter(
      (csv) =>
        !moving.includes(keyOf(csv.metadata)) && isCurrent(csv, cluster) && revisionOf(csv.metadata, cluster),
    )
    .flatMap((csv) =>
      [...describedApis(csv, 'owned'), ...describedApis(csv, 'required')]
        .filter((api) => api.crd === crd)
        .map(({ version }) => ({ operator: keyOf(csv.metadata), version })),
    );
}
