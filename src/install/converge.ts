// Brings the objects of one installed CSV to what it renders to.
import type { RequirementStatus, Warning } from '../api/csv-status.ts';
import type { Csv } from '../api/csv.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Refusal } from '../api/refusal.ts';
import type { Overrides } from '../api/subscription.ts';
import { isRoleBinding, isWebhookConfiguration } from '../meta/builtin.ts';
import { sameJson } from '../meta/hash.ts';
import type { Manifest } from '../meta/object.ts';
import { identityOf } from '../meta/resource.ts';
import type { Installation, Rendered } from '../render/installation.ts';
import { render } from '../render/render.ts';
import { applySupport, applyWorkloads, only } from './apply-order.ts';
import { Applier, type ApplierOptions } from './applier.ts';
import type { HeldCertificate } from './certificates.ts';
import type { Cluster } from './cluster.ts';
import { CrdRepairs } from './crd/repairs.ts';
import { shippedCrd } from './crd/shipped.ts';
import { isHalfDeleted, isOrphaning } from './deletion.ts';
import type { Trouble } from './health.ts';
import { heldWarning, holdOn } from './holds.ts';
import type { Installer } from './installer.ts';
import { entryOf, inventoryOf, notingWithheld } from './inventory.ts';
import { claimantOf, predecessorsOf } from './lineage.ts';
import { withLiveNames } from './live-names.ts';
import { isClosedOut, withdrawBeyond } from './narrowing.ts';
import { servicesOfOldPods } from './old-replica-sets.ts';
import { checkReconfiguredPods } from './pod-admission.ts';
import { accountRequirements } from './permissions.ts';
import { withAcceptedOverrides } from './refused-overrides.ts';
import { restartForCertificate, updateCaBundles } from './renewal.ts';
import { apiRequirements, awaitsConversion, isMet } from './requirements.ts';
import { updateRevision } from './revisions.ts';
import { closureWarnings, scopeRecordOf } from './scopes.ts';
import { aggregateLocks } from './shared-roles.ts';
import { Steps, troubleOnRecord, withStepsBegun } from './steps.ts';
import { isRepairable, prunablePurposes } from './without-bundle.ts';
import { vet } from './policy/vetting.ts';

export interface Convergence {
  installation: Installation;
  revision: OperatorRevision;
  isSubscribed: boolean;
  /** Set if the bundle is unavailable, so that the installation has only what the CSV tells of it. */
  withoutBundle?: { retryIn?: number };
  /** Each new role for users has Kubernetes aggregate `admin`, `edit` and `view` anew, so many had better come together. */
  beforeUserRoles: () => Promise<void>;
  onWarning?: ApplierOptions['onWarning'];
}

export interface Progress {
  requirements: RequirementStatus[];
  trouble?: Trouble;
  /** Whether this pass changed a Deployment. */
  startedRollout?: boolean;
  warnings: Warning[];
  certificates?: HeldCertificate[];
  retryIn?: number;
  /** No watch will report the end of what it warns of. */
  awaitsUnwatched?: boolean;
  /** Every object has been looked at, and a hold kept none from being written. */
  isWhole?: boolean;
  /** Why the wanted `config` or `patches` were not applied. The earlier ones were. */
  refusal?: Refusal;
}

/** Installs that ship the same aggregated ClusterRole take turns. */
export function converge(work: Convergence, installer: Installer): Promise<Progress> {
  return installer.locks.holding(aggregateLocks(work.installation), () => convergeAlone(work, installer));
}

async function convergeAlone(work: Convergence, installer: Installer): Promise<Progress> {
  const { csv, scope } = work.installation;
  const { cluster } = installer;
  const revision = await withStepsBegun(work.revision, work.installation, cluster);
  const recorded = inventoryOf(revision);
  const record = recorded.steps;
  const certificates = await installer.certificates.forCsv(csv, work.installation.bundle);
  const held = [...certificates.values()];
  const generated = await installer.generated.for(work.installation);
  await installer.generated.copies.save(revision, generated);
  const lastApplied = work.revision.spec.state === 'Applied' ? recorded.overrides : undefined;
  const check = async (overrides: Overrides) => {
    const installation = { ...work.installation, overrides, certificates, generated, run: record?.run };
    const { objects: rendered, ...vetted } = await renderVetted({ ...work, installation }, cluster);
    const deferred = [
      ...(holdOn(csv) ? [] : servicesOfOldPods(rendered, cluster)),
      ...webhooksInTheWay(rendered, csv),
    ];
    const objects = rendered.filter((item) => !deferred.includes(item));
    const steps = record && new Steps(objects, record);
    await checkReconfiguredPods(steps?.objects ?? objects, installation, recorded, cluster);
    if (lastApplied && !sameJson(overrides, lastApplied) && !holdOn(csv))
      await dryRunChanges(steps?.objects ?? objects, { ...work, installation }, installer);
    return { ...vetted, installation, objects, deferred, steps };
  };
  const { installation, objects, deferred, steps, withheld, warnings, refusal } = await withAcceptedOverrides(
    { wanted: work.installation.overrides, applied: lastApplied },
    check,
  );
  const crdRepairs = new CrdRepairs(installer);
  const applier = applierFor({ ...work, installation }, installer, crdRepairs);

  let state: OperatorRevision['spec']['state'] =
    work.revision.spec.state === 'Applied' ? 'Applied' : 'Applying';
  try {
    await withdrawBeyond(scope, { csv, revision }, applier.entries, cluster);
    await applier.prune(
      [...(steps?.objects ?? objects), ...deferred, ...withheld],
      work.withoutBundle && prunablePurposes(recorded),
    );
    await crdRepairs.apply(
      only(objects, 'crd').filter(({ object }) => isToBeKept(object, work, cluster)),
      applier,
    );
    if (!holdOn(csv))
      await updateCaBundles(
        [...withheld, ...deferred, ...only(objects, 'crd')],
        held,
        applier.entries,
        cluster,
      );
    if (!steps) await applySupport(objects, applier, held, installer);

    const requirements = [
      ...(await apiRequirements(csv, cluster)),
      ...(steps || work.withoutBundle ? [] : await accountRequirements(csv, installation.bundle, cluster)),
    ];
    // An operator that runs may work on the storage version alone, so it is still repaired.
    const isRunning = state === 'Applied' || predecessorsOf(csv, cluster).length > 0;
    const isInTheWay = (item: RequirementStatus) => !isMet(item) && !(isRunning && awaitsConversion(item));
    if (requirements.some(isInTheWay)) return { ...reportOf(applier, warnings, held), requirements, refusal };

    const applyStep = async (items: Rendered[]) => {
      await applySupport(items, applier, held, installer);
      return applyWorkloads(items, applier, work.beforeUserRoles, installer);
    };
    const outcome = await (steps
      ? steps.advance(applyStep)
      : applyWorkloads(objects, applier, work.beforeUserRoles, installer));
    if (!holdOn(csv)) await restartForCertificate(withheld, applier.entries, cluster);
    // The Deployment may have become available during this pass, which starts another.
    if (deferred.length > 0)
      outcome.trouble ??= { state: 'rolling', message: 'Its Services are moving to the new pods.' };
    state = 'Applied';
    const isWhole = applier.held.size === 0 && !outcome.trouble && !work.withoutBundle && !refusal;
    return {
      ...outcome,
      ...(work.withoutBundle && {
        trouble: troubleOnRecord({ ...recorded, entries: applier.entries }, installer.health),
      }),
      ...reportOf(applier, [...warnings, ...applier.warnings], held),
      requirements,
      refusal,
      isWhole,
    };
  } finally {
    const entries = notingWithheld(applier.entries, withheld, csv.metadata.uid);
    const applied = scopeRecordOf(scope, entries.values(), cluster, recorded.scope);
    const inventory = {
      ...recorded,
      entries,
      overrides: installation.overrides,
      steps: steps?.record,
      scope: applied,
    };
    await updateRevision(cluster, revision, { state, csvUid: csv.metadata.uid, inventory });
  }
}

/** The operator's own webhooks may be what keeps its deleted CSV's dependents from being orphaned, so an admin can remove them. */
function webhooksInTheWay(items: Rendered[], csv: Csv): Rendered[] {
  const hasDependents = isHalfDeleted(csv) || isOrphaning(csv);
  return hasDependents ? items.filter(({ object }) => isWebhookConfiguration(object)) : [];
}

/** Throws a Refusal if the API server would refuse a change to an object that has been applied before. */
async function dryRunChanges(items: Rendered[], work: Convergence, installer: Installer): Promise<void> {
  const { entries } = inventoryOf(work.revision);
  // Overrides change no CRD, and a binding may be admitted only once its role has been written.
  const changeable = items.filter(
    (item) => entryOf(item, entries) && item.purpose !== 'crd' && !isRoleBinding(item.object),
  );
  const dryRun = { dryRun: true, contests: undefined, onWarning: undefined };
  await applierFor(work, installer, new CrdRepairs(installer), dryRun).apply(changeable);
}

/** A new certificate that a hold keeps out of its Secret must not hide when the one in use is due. */
function reportOf(applier: Applier, warnings: Warning[], certificates: HeldCertificate[]) {
  const changes = [...applier.held.values()];
  return {
    warnings: [...warnings, ...changes.map(heldWarning)],
    certificates: changes.length > 0 && certificates.some(({ isNew }) => isNew) ? undefined : certificates,
    retryIn: applier.retryIn,
    awaitsUnwatched: applier.awaitsUnwatched,
  };
}

/** Throws a Refusal if it would gain something that its TeamPolicy does not allow. */
export async function renderVetted({ installation, revision, withoutBundle }: Convergence, cluster: Cluster) {
  const { csv, scope } = installation;
  const inventory = inventoryOf(revision);
  const { objects, warnings } = render(installation);
  const open = objects.filter(({ object }) => !isClosedOut(object, scope));
  const closed = objects.map(({ object }) => object).filter((object) => isClosedOut(object, scope));
  const candidate = {
    installation,
    objects: withLiveNames(open, installation, cluster),
    origin: revision.spec.origin,
    applied: inventory.entries,
  };
  const vetted = await vet(candidate, cluster);
  return {
    objects: vetted.allowed.filter((item) => !withoutBundle || isRepairable(item, inventory, cluster)),
    withheld: vetted.withheld,
    // Without the bundle, a patch or a reference may be meant for an object that is not known.
    warnings: [
      ...vetted.warnings,
      ...closureWarnings(csv, closed, cluster),
      ...(withoutBundle ? [] : warnings),
    ],
  };
}

function isToBeKept(
  crd: Manifest,
  { revision, isSubscribed }: Convergence,
  { objects, plans }: Cluster,
): boolean {
  const { name } = crd.metadata;
  if (plans.byIndex('migrating', name).length > 0) return false;
  const wasDeleted = inventoryOf(revision).entries.has(identityOf(crd)) && !objects.find(crd);
  // Deleting a CRD is a step of uninstalling by hand, and the way past a hold that nothing else lifts.
  return !wasDeleted || (isSubscribed && plans.byIndex('held', name).length === 0);
}

function applierFor(
  work: Convergence,
  installer: Installer,
  crdRepairs: CrdRepairs,
  options?: Partial<ApplierOptions>,
): Applier {
  const { csv, scope } = work.installation;
  const prospect = { installation: work.installation, origin: work.revision.spec.origin };
  const claimant = claimantOf(csv, prospect.origin, installer.cluster);
  return new Applier(installer.cluster, {
    claimant,
    entries: inventoryOf(work.revision).entries,
    serviceAccount: scope.serviceAccount,
    contests: installer.contests,
    hold: holdOn(csv),
    onWarning: work.onWarning,
    completeCrd: async ({ metadata }, isPreview) =>
      crdRepairs.review(await shippedCrd(metadata.name, prospect, installer), claimant, isPreview),
    ...options,
  });
}
