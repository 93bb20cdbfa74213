// Brings the objects of one installed CSV to what it renders to.
import type { Blocker } from '../api/blocker.ts';
import type { RequirementStatus, Warning } from '../api/csv-status.ts';
import type { Csv } from '../api/csv.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Overrides } from '../api/subscription.ts';
import { accountRequirements } from '../apply/account-requirements.ts';
import { Applier, type ApplierOptions } from '../apply/applier.ts';
import type { ApplyContext } from '../apply/context.ts';
import { CrdRepairs } from '../apply/crd/repairs.ts';
import { restartForCertificate, updateCaBundles } from '../apply/generated/certificate-renewal.ts';
import type { IssuedCertificate } from '../apply/generated/certificates.ts';
import { applySupport, applyWorkloads, only } from '../apply/order.ts';
import { withLiveNames } from '../apply/ownership/live-names.ts';
import { aggregateLocks } from '../apply/ownership/shared-roles.ts';
import { isHalfDeleted, isOrphaning } from '../apply/remove/deletion.ts';
import { isClosedOut, withdrawBeyond } from '../apply/remove/narrowing.ts';
import { servicesOfOldPods } from '../apply/replace/old-replica-sets.ts';
import { checkReconfiguredPods } from '../apply/replace/pod-admission.ts';
import { checkRecorded, Steps, withStepsBegun } from '../apply/steps.ts';
import { shippedCrd } from '../install/crd/shipped.ts';
import { heldWarning, holdOn } from '../lifecycle/holds.ts';
import { isRoleBinding, isWebhookConfiguration } from '../meta/builtin.ts';
import { sameJson } from '../meta/hash.ts';
import type { Manifest } from '../meta/object.ts';
import { identityOf } from '../meta/resource.ts';
import { checkPolicies } from '../plan/policy/check.ts';
import { withAcceptedOverrides } from '../plan/refused-overrides.ts';
import { isRepairable, prunablePurposes } from '../plan/without-bundle.ts';
import type { Installation, Rendered } from '../render/installation.ts';
import { render } from '../render/render.ts';
import type { Cluster } from '../state/cluster.ts';
import type { Unhealthy } from '../state/health.ts';
import { entryOf, inventoryOf, notingWithheld } from '../state/inventory.ts';
import { ownerOf, predecessorsOf } from '../state/lineage.ts';
import { apiRequirements, awaitsConversion, isMet } from '../state/requirements.ts';
import { updateRevision } from '../state/revisions.ts';
import { closureWarnings, scopeRecordOf } from '../state/scopes.ts';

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
  unhealthy?: Unhealthy;
  /** Whether this pass changed a Deployment. */
  startedRollout?: boolean;
  warnings: Warning[];
  certificates?: IssuedCertificate[];
  retryIn?: number;
  /** No watch will report the end of what it warns of. */
  awaitsUnwatched?: boolean;
  /** Every object has been looked at, and a hold kept none from being written. */
  isWhole?: boolean;
  /** Why the wanted `config` or `patches` were not applied. The earlier ones were. */
  refusal?: Blocker;
}

/** Installs that ship the same aggregated ClusterRole take turns. */
export function converge(work: Convergence, context: ApplyContext): Promise<Progress> {
  return context.locks.withLocks(aggregateLocks(work.installation), () => convergeAlone(work, context));
}

async function convergeAlone(work: Convergence, context: ApplyContext): Promise<Progress> {
  const { csv, scope } = work.installation;
  const { cluster } = context;
  const revision = await withStepsBegun(work.revision, work.installation, cluster);
  const recorded = inventoryOf(revision);
  const record = recorded.steps;
  const certificates = await context.certificates.forCsv(csv, work.installation.bundle);
  const issued = [...certificates.values()];
  const generated = await context.generated.for(work.installation);
  await context.generated.copies.save(revision, generated);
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
      await dryRunChanges(steps?.objects ?? objects, { ...work, installation }, context);
    return { ...vetted, installation, objects, deferred, steps };
  };
  const {
    installation,
    objects,
    deferred,
    steps,
    withheld,
    warnings,
    refusal: blocker,
  } = await withAcceptedOverrides({ wanted: work.installation.overrides, applied: lastApplied }, check);
  const crdRepairs = new CrdRepairs(context);
  const applier = applierFor({ ...work, installation }, context, crdRepairs);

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
        issued,
        applier.entries,
        cluster,
      );
    if (!steps) await applySupport(objects, applier, issued, context);

    const requirements = [
      ...(await apiRequirements(csv, cluster)),
      ...(steps || work.withoutBundle ? [] : await accountRequirements(csv, installation.bundle, cluster)),
    ];
    // An operator that runs may work on the storage version alone, so it is still repaired.
    const isRunning = state === 'Applied' || predecessorsOf(csv, cluster).length > 0;
    const isInTheWay = (item: RequirementStatus) => !isMet(item) && !(isRunning && awaitsConversion(item));
    if (requirements.some(isInTheWay))
      return { ...reportOf(applier, warnings, issued), requirements, refusal: blocker };

    const applyStep = async (items: Rendered[]) => {
      await applySupport(items, applier, issued, context);
      return applyWorkloads(items, applier, work.beforeUserRoles, context);
    };
    const outcome = await (steps
      ? steps.advance(applyStep)
      : applyWorkloads(objects, applier, work.beforeUserRoles, context));
    if (!holdOn(csv)) await restartForCertificate(withheld, applier.entries, cluster);
    // The Deployment may have become available during this pass, which starts another.
    if (deferred.length > 0)
      outcome.unhealthy ??= { state: 'rolling', message: 'Its Services are moving to the new pods.' };
    state = 'Applied';
    const isWhole = applier.held.size === 0 && !outcome.unhealthy && !work.withoutBundle && !blocker;
    return {
      ...outcome,
      ...(work.withoutBundle && {
        unhealthy: checkRecorded({ ...recorded, entries: applier.entries }, context.health),
      }),
      ...reportOf(applier, [...warnings, ...applier.warnings], issued),
      requirements,
      refusal: blocker,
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
async function dryRunChanges(items: Rendered[], work: Convergence, context: ApplyContext): Promise<void> {
  const { entries } = inventoryOf(work.revision);
  // Overrides change no CRD, and a binding may be admitted only once its role has been written.
  const changeable = items.filter(
    (item) => entryOf(item, entries) && item.purpose !== 'crd' && !isRoleBinding(item.object),
  );
  const dryRun = { dryRun: true, fieldConflicts: undefined, onWarning: undefined };
  await applierFor(work, context, new CrdRepairs(context), dryRun).apply(changeable);
}

/** A new certificate that a hold keeps out of its Secret must not hide when the one in use is due. */
function reportOf(applier: Applier, warnings: Warning[], certificates: IssuedCertificate[]) {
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
  const vetted = await checkPolicies(candidate, cluster);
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
  context: ApplyContext,
  crdRepairs: CrdRepairs,
  options?: Partial<ApplierOptions>,
): Applier {
  const { csv, scope } = work.installation;
  const prospect = { installation: work.installation, origin: work.revision.spec.origin };
  const owner = ownerOf(csv, prospect.origin, context.cluster);
  return new Applier(context.cluster, {
    owner,
    entries: inventoryOf(work.revision).entries,
    serviceAccount: scope.serviceAccount,
    fieldConflicts: context.fieldConflicts,
    hold: holdOn(csv),
    onWarning: work.onWarning,
    completeCrd: async ({ metadata }, isPreview) =>
      crdRepairs.review(await shippedCrd(metadata.name, prospect, context), owner, isPreview),
    ...options,
  });
}
