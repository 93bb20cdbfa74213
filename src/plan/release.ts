// A bundle's way into the cluster: begun with its CRDs, its record and its CSV.
import { Blocker } from '../api/blocker.ts';
import { type Csv, csvs } from '../api/csv.ts';
import type { MigrationStatus } from '../api/install-plan.ts';
import { COPIED_FROM_LABEL, REMOVAL_FINALIZER } from '../api/labels.ts';
import type { Origin } from '../api/operator-revision.ts';
import type { Scope } from '../api/scope.ts';
import type { Overrides } from '../api/subscription.ts';
import { Applier } from '../apply/applier.ts';
import type { ApplyContext } from '../apply/context.ts';
import { type ExpectJudged, fencedWrite, narrowingsIn } from '../apply/crd/fenced-write.ts';
import type { BackupOrigin } from '../apply/crd/last-check.ts';
import { migrate } from '../apply/crd/migrations.ts';
import { checkCrdsSafe, type CrdUpgrade, reviewCrds } from '../apply/crd/review.ts';
import { writeSchemas } from '../apply/crd/two-releases.ts';
import { withLiveNames } from '../apply/ownership/live-names.ts';
import type { BundleContent } from '../catalog/model.ts';
import { ownedKinds } from '../check/overlap.ts';
import { checkWebhookScope } from '../install/webhook-scope.ts';
import { hasStatus } from '../kube/errors.ts';
import { finalizersWith } from '../kube/finalizers.ts';
import type { Crd } from '../meta/builtin.ts';
import { keyOf } from '../meta/object.ts';
import { type OperatorBundle, outlineOf } from '../render/bundle.ts';
import { renderCrd, renderCrds } from '../render/crds.ts';
import type { Installation, Rendered } from '../render/installation.ts';
import { render } from '../render/render.ts';
import type { Cluster } from '../state/cluster.ts';
import { inventoryOf } from '../state/inventory.ts';
import { ownerOf } from '../state/lineage.ts';
import { beginRevision, revisionOf } from '../state/revisions.ts';
import { checkFit, checkNeighbours, checkPredecessor } from './admission.ts';
import { checkPolicies } from './policy/check.ts';
import { checkOperatorCount } from './policy/operator-count.ts';

/** Made afresh for each attempt. */
export interface Arrival {
  /** As it is to be created. */
  csv: Csv;
  origin: Origin;
  content: BundleContent;
  bundle: OperatorBundle;
  scope: Scope;
  overrides: Overrides;
  /** The keys of the CSVs that go as it comes. */
  leaving: string[];
  acceptsDataLoss?: boolean;
  /** The CRDs of all that arrives with it, for as long as none of it is installed. */
  expected?: Crd[];
}

export interface Beginning {
  plan: string;
  planUid: string;
  onMigration: (progress: MigrationStatus) => Promise<void>;
  beforeCsv: () => Promise<void>;
}

const reviews = new WeakMap<Arrival, { of: string; upgrades: CrdUpgrade[] }>();

export function installationOf({ csv, origin, bundle, scope, overrides }: Arrival): Installation {
  return { csv, package: origin.package, bundle: outlineOf(bundle), scope, overrides };
}

/**
 * The CSV comes last here. It owns everything else, so its own controller takes over from this point.
 * Gives the warnings of any migration.
 */
export async function begin(
  arrival: Arrival,
  context: ApplyContext,
  beginning: Beginning,
): Promise<string[]> {
  const { csv, origin, content, bundle, overrides } = arrival;
  const { cluster, bundles, locks } = context;
  const backupOrigin = backupOriginOf(arrival, 'Upgrade', beginning.planUid);
  const warnings = await migrateFor(arrival, backupOrigin, context, beginning.onMigration);

  const enter = async () => {
    checkArrival(arrival, cluster);
    checkOperatorCount([csv], [...arrival.leaving, ...line], cluster);
    const { entries, owner } = await writeCrds(arrival, backupOrigin, context);
    const inventory = { entries: new Map([...userRolesBefore(csv, cluster), ...entries]), overrides };
    await beginRevision(cluster, owner, { origin, plan: beginning.plan, state: 'Planned', inventory });
    await bundles.keep(content, bundle);
    await beginning.beforeCsv();
    await createCsv(csv, cluster);
  };
  // The predecessor is kept from repairing the CRDs until it can see that it has a successor.
  const { namespace } = csv.metadata;
  const line = [keyOf(csv.metadata), keyOf({ namespace, name: csv.spec.replaces ?? csv.metadata.name })];
  const counted = cluster.policies
    .of(namespace)
    .flatMap(({ metadata, spec }) => (spec.maxOperators === undefined ? [] : `policy ${metadata.name}`));
  await locks.withLocks(line, () => locks.withLocks([...ownedKinds(csv), ...counted], enter));
  return warnings;
}

/** They belong to their CRD rather than to one version, so an upgrade need not write those that stay the same. */
function userRolesBefore({ metadata: { namespace }, spec: { replaces } }: Csv, cluster: Cluster) {
  const predecessor = replaces ? revisionOf({ namespace, name: replaces }, cluster) : undefined;
  const entries = predecessor?.spec.state === 'Applied' ? inventoryOf(predecessor).entries : [];
  return [...entries].filter(([, { purpose }]) => purpose === 'userRole');
}

export function checkArrival(arrival: Arrival, cluster: Cluster): void {
  const { csv, scope, leaving } = arrival;
  checkFit(csv, scope);
  checkWebhookScope(installationOf(arrival));
  checkNeighbours(csv, scope, cluster, leaving);
  checkPredecessor(csv, cluster);
}

/** Reads the stored objects once in an attempt, and again only if one of the CRDs has changed since. */
export async function crdUpgradesOf(arrival: Arrival, context: ApplyContext): Promise<CrdUpgrade[]> {
  const { cluster } = context;
  const { bundle, scope, acceptsDataLoss } = arrival;
  const of = bundle.crds
    .map(({ metadata }) => cluster.apis.listed(metadata.name)?.metadata.resourceVersion)
    .join();
  const known = reviews.get(arrival);
  if (known?.of === of) return known.upgrades;

  const { installation, owner } = await setting(arrival, context);
  const successors = bundle.crds.map((crd) => renderCrd(crd, installation));
  const review = {
    owner,
    lossAcceptedIn: acceptsDataLoss ? context.cluster.policies.ownTargets(scope) : undefined,
    backupLimit: context.backups.limit,
  };
  const upgrades = await reviewCrds(successors, review, cluster);
  reviews.set(arrival, { of, upgrades });
  return upgrades;
}

/** `uid` is that of the InstallPlan, or of the CSV that is rolled back. */
export function backupOriginOf(
  { csv, origin }: Arrival,
  cause: BackupOrigin['cause'],
  uid: string,
): BackupOrigin {
  const { namespace, name } = csv.metadata;
  return { cause, operator: { namespace, name: origin.package }, key: `${uid}/${name}` };
}

export async function migrateFor(
  arrival: Arrival,
  backupOrigin: BackupOrigin,
  context: ApplyContext,
  onProgress?: Beginning['onMigration'],
): Promise<string[]> {
  const upgrades = await crdUpgradesOf(arrival, context);
  if (upgrades.some(({ migration }) => migration)) await allowedObjects(arrival, context.cluster);
  checkCrdsSafe(upgrades);
  return migrate(upgrades, backupOrigin, context, onProgress);
}

/** Vets again, since a migration or a lock may have taken long, and a plan that is resumed has no preflight. */
export async function writeCrds(arrival: Arrival, backupOrigin: BackupOrigin, context: ApplyContext) {
  const { cluster } = context;
  if (cluster.policies.govern(arrival.scope.namespace)) await allowedObjects(arrival, cluster);
  const upgrades = await crdUpgradesOf(arrival, context);
  checkCrdsSafe(upgrades);
  // All are fenced and checked before any is written, so that a hold leaves every CRD as the running version needs it.
  return fencedWrite(narrowingsIn(upgrades), backupOrigin, context, async (expect) => {
    const { applier, installation, owner } = await applierWith(upgrades, arrival, context, { expect });
    for (const upgrade of upgrades.filter(({ keepsLive }) => keepsLive))
      await writeSchemas(upgrade, owner, cluster);
    await applier.apply(renderCrds(installation));
    return { entries: applier.entries, owner, notes: upgrades.flatMap(({ notes }) => notes) };
  });
}

/** Throws a Refusal if one of its CRDs would harm what is stored. */
export async function applierFor(arrival: Arrival, context: ApplyContext, { dryRun }: { dryRun: true }) {
  const upgrades = await crdUpgradesOf(arrival, context);
  checkCrdsSafe(upgrades);
  return applierWith(upgrades, arrival, context, { dryRun });
}

async function applierWith(
  upgrades: CrdUpgrade[],
  arrival: Arrival,
  context: ApplyContext,
  { dryRun, expect }: { dryRun?: boolean; expect?: ExpectJudged },
) {
  const { installation, owner } = await setting(arrival, context);
  const replacing = upgrades.filter(({ keepsLive }) => !keepsLive);
  const applier = new Applier(context.cluster, {
    owner,
    entries: new Map(),
    serviceAccount: arrival.scope.serviceAccount,
    dryRun,
    clearedCrds: replacing.map(({ crd }) => crd),
    completeCrd: async ({ metadata: { name } }) => {
      const own = completeCrd(name, arrival.bundle, installation);
      const upgrade = replacing.find(({ crd }) => crd === name);
      if (!upgrade) return own;
      await expect?.(upgrade.live);
      return { ...own, spec: { ...own.spec, versions: upgrade.successor.spec.versions } };
    },
  });
  return { applier, owner, installation };
}

/** Throws a Refusal if it goes beyond a TeamPolicy. */
export async function allowedObjects(arrival: Arrival, cluster: Cluster): Promise<Rendered[]> {
  const { origin, expected } = arrival;
  const installation = installationOf(arrival);
  const objects = withLiveNames(render(installation).objects, installation, cluster);
  return (await checkPolicies({ installation, objects, origin, expected }, cluster)).allowed;
}

export function completeCrd(name: string, { crds }: OperatorBundle, installation: Installation) {
  const crd = crds.find(({ metadata }) => metadata.name === name);
  if (!crd) throw new Error(`the bundle has no CRD ${name}`);
  return renderCrd(crd, installation);
}

export async function createCsv(csv: Csv, cluster: Cluster, { dryRun = false } = {}): Promise<void> {
  try {
    const finalizers = finalizersWith(csv, REMOVAL_FINALIZER);
    const guarded = { ...csv, metadata: { ...csv.metadata, finalizers } };
    const created = await cluster.client.create(csvs, guarded, { dryRun, metadataOnly: dryRun });
    if (!dryRun) cluster.csvs.record(created);
  } catch (cause) {
    if (dryRun && hasStatus(cause, 409)) return;
    if (!hasStatus(cause, 400, 409, 413, 422)) throw cause;
    // A plan that this one has replaced got there first, and the next pass will see that. A copy is never seen.
    const coOwner =
      hasStatus(cause, 409) && (await cluster.client.get(csvs, csv.metadata, { metadataOnly: true }));
    if (coOwner && !coOwner.metadata.labels?.[COPIED_FROM_LABEL]) throw cause;
    const message = `The API server refuses ClusterServiceVersion ${csv.metadata.name}: ${cause.message}`;
    throw new Blocker('InstallComponentFailed', message, { cause });
  }
}

async function setting(arrival: Arrival, { cluster, certificates, generated }: ApplyContext) {
  const { csv, origin, leaving } = arrival;
  const installation = installationOf(arrival);
  return {
    installation: {
      ...installation,
      certificates: await certificates.forCsv(csv, arrival.bundle),
      generated: await generated.for(installation),
    },
    owner: ownerOf(csv, origin, cluster, leaving),
  };
}
