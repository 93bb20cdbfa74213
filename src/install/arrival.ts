// A bundle's way into the cluster: begun with its CRDs, its record and its CSV.
import { type Csv, csvs } from '../api/csv.ts';
import type { MigrationStatus } from '../api/install-plan.ts';
import { COPIED_FROM_LABEL, REMOVAL_FINALIZER } from '../api/labels.ts';
import type { Origin } from '../api/operator-revision.ts';
import { Refusal } from '../api/refusal.ts';
import type { Scope } from '../api/scope.ts';
import type { Overrides } from '../api/subscription.ts';
import type { BundleContent } from '../catalog/model.ts';
import { ownedKinds } from '../check/overlap.ts';
import { hasStatus } from '../kube/errors.ts';
import type { Crd } from '../meta/builtin.ts';
import { keyOf } from '../meta/object.ts';
import { type OperatorBundle, outlineOf } from '../render/bundle.ts';
import { renderCrd, renderCrds } from '../render/crds.ts';
import type { Installation, Rendered } from '../render/installation.ts';
import { render } from '../render/render.ts';
import { checkFit, checkNeighbours, checkPredecessor } from './admission.ts';
import { Applier } from './applier.ts';
import type { Cluster } from './cluster.ts';
import { type CrdUpgrade, refuseUnsafe, reviewCrds } from './crd-upgrades.ts';
import { type ExpectJudged, fencedWrite, narrowingsIn } from './crd/fenced-write.ts';
import type { Operation } from './crd/last-check.ts';
import { migrate } from './crd/migrations.ts';
import { writeSchemas } from './crd/two-releases.ts';
import { finalizersWith } from './finalizers.ts';
import type { Installer } from './installer.ts';
import { inventoryOf } from './inventory.ts';
import { claimantOf } from './lineage.ts';
import { withLiveNames } from './live-names.ts';
import { beginRevision, revisionOf } from './revisions.ts';
import { checkCount } from './policy/headcount.ts';
import { vet } from './policy/vetting.ts';
import { checkWebhookScope } from './webhook-scope.ts';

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
export async function begin(arrival: Arrival, installer: Installer, beginning: Beginning): Promise<string[]> {
  const { csv, origin, content, bundle, overrides } = arrival;
  const { cluster, bundles, locks } = installer;
  const operation = operationOf(arrival, 'Upgrade', beginning.planUid);
  const warnings = await migrateFor(arrival, operation, installer, beginning.onMigration);

  const enter = async () => {
    checkArrival(arrival, cluster);
    checkCount([csv], [...arrival.leaving, ...line], cluster);
    const { entries, claimant } = await writeCrds(arrival, operation, installer);
    const inventory = { entries: new Map([...userRolesBefore(csv, cluster), ...entries]), overrides };
    await beginRevision(cluster, claimant, { origin, plan: beginning.plan, state: 'Planned', inventory });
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
  await locks.holding(line, () => locks.holding([...ownedKinds(csv), ...counted], enter));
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
export async function crdUpgradesOf(arrival: Arrival, installer: Installer): Promise<CrdUpgrade[]> {
  const { cluster } = installer;
  const { bundle, scope, acceptsDataLoss } = arrival;
  const of = bundle.crds
    .map(({ metadata }) => cluster.apis.listed(metadata.name)?.metadata.resourceVersion)
    .join();
  const known = reviews.get(arrival);
  if (known?.of === of) return known.upgrades;

  const { installation, claimant } = await setting(arrival, installer);
  const successors = bundle.crds.map((crd) => renderCrd(crd, installation));
  const review = {
    claimant,
    lossAcceptedIn: acceptsDataLoss ? installer.cluster.policies.ownTargets(scope) : undefined,
    backupLimit: installer.backups.limit,
  };
  const upgrades = await reviewCrds(successors, review, cluster);
  reviews.set(arrival, { of, upgrades });
  return upgrades;
}

/** `uid` is that of the InstallPlan, or of the CSV that is rolled back. */
export function operationOf({ csv, origin }: Arrival, cause: Operation['cause'], uid: string): Operation {
  const { namespace, name } = csv.metadata;
  return { cause, operator: { namespace, name: origin.package }, key: `${uid}/${name}` };
}

export async function migrateFor(
  arrival: Arrival,
  operation: Operation,
  installer: Installer,
  onProgress?: Beginning['onMigration'],
): Promise<string[]> {
  const upgrades = await crdUpgradesOf(arrival, installer);
  if (upgrades.some(({ migration }) => migration)) await allowedObjects(arrival, installer.cluster);
  refuseUnsafe(upgrades);
  return migrate(upgrades, operation, installer, onProgress);
}

/** Vets again, since a migration or a lock may have taken long, and a plan that is resumed has no preflight. */
export async function writeCrds(arrival: Arrival, operation: Operation, installer: Installer) {
  const { cluster } = installer;
  if (cluster.policies.govern(arrival.scope.namespace)) await allowedObjects(arrival, cluster);
  const upgrades = await crdUpgradesOf(arrival, installer);
  refuseUnsafe(upgrades);
  // All are fenced and checked before any is written, so that a hold leaves every CRD as the running version needs it.
  return fencedWrite(narrowingsIn(upgrades), operation, installer, async (expect) => {
    const { applier, installation, claimant } = await applierWith(upgrades, arrival, installer, { expect });
    for (const upgrade of upgrades.filter(({ keepsLive }) => keepsLive))
      await writeSchemas(upgrade, claimant, cluster);
    await applier.apply(renderCrds(installation));
    return { entries: applier.entries, claimant, notes: upgrades.flatMap(({ notes }) => notes) };
  });
}

/** Throws a Refusal if one of its CRDs would harm what is stored. */
export async function applierFor(arrival: Arrival, installer: Installer, { dryRun }: { dryRun: true }) {
  const upgrades = await crdUpgradesOf(arrival, installer);
  refuseUnsafe(upgrades);
  return applierWith(upgrades, arrival, installer, { dryRun });
}

async function applierWith(
  upgrades: CrdUpgrade[],
  arrival: Arrival,
  installer: Installer,
  { dryRun, expect }: { dryRun?: boolean; expect?: ExpectJudged },
) {
  const { installation, claimant } = await setting(arrival, installer);
  const replacing = upgrades.filter(({ keepsLive }) => !keepsLive);
  const applier = new Applier(installer.cluster, {
    claimant,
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
  return { applier, claimant, installation };
}

/** Throws a Refusal if it goes beyond a TeamPolicy. */
export async function allowedObjects(arrival: Arrival, cluster: Cluster): Promise<Rendered[]> {
  const { origin, expected } = arrival;
  const installation = installationOf(arrival);
  const objects = withLiveNames(render(installation).objects, installation, cluster);
  return (await vet({ installation, objects, origin, expected }, cluster)).allowed;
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
    const rival =
      hasStatus(cause, 409) && (await cluster.client.get(csvs, csv.metadata, { metadataOnly: true }));
    if (rival && !rival.metadata.labels?.[COPIED_FROM_LABEL]) throw cause;
    const message = `The API server refuses ClusterServiceVersion ${csv.metadata.name}: ${cause.message}`;
    throw new Refusal('InstallComponentFailed', message, { cause });
  }
}

async function setting(arrival: Arrival, { cluster, certificates, generated }: Installer) {
  const { csv, origin, leaving } = arrival;
  const installation = installationOf(arrival);
  return {
    installation: {
      ...installation,
      certificates: await certificates.forCsv(csv, arrival.bundle),
      generated: await generated.for(installation),
    },
    claimant: claimantOf(csv, origin, cluster, leaving),
  };
}
