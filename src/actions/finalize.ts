// The end of a CSV: replaced by a later one, or deleted.
import { type Csv, csvs } from '../api/csv.ts';
import { COPIED_FROM_LABEL, isManaged, OLM_CSV_FINALIZER, REMOVAL_FINALIZER } from '../api/labels.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import { subscriptions } from '../api/subscription.ts';
import { deleteObjects, isOrphaning } from '../apply/remove/deletion.ts';
import { deleteOrphanedPods } from '../apply/remove/orphaned-pods.ts';
import { pruneUserRoles, removeInstall, removeLeftovers, wasOrphaned } from '../apply/remove/removal.ts';
import { packageOfCsv } from '../catalog/csv-properties.ts';
import { dropFinalizer, finalizersWith, hasFinalizer } from '../kube/finalizers.ts';
import { type Fate, fateOf } from '../lifecycle/deleted-csv.ts';
import { type ObjectName, parseKey } from '../meta/object.ts';
import { describe } from '../meta/resource.ts';
import { createCsv } from '../plan/release.ts';
import { readBundle } from '../render/bundle.ts';
import { SourceError } from '../sources/source.ts';
import { StillPulling } from '../state/catalogs/bundle-pulls.ts';
import type { Cluster } from '../state/cluster.ts';
import { inventoryOf } from '../state/inventory.ts';
import { bundlesInProgress, subscribersOf, willBeReinstalled } from '../state/lineage.ts';
import { graceLeft, isRestoredRevision } from '../state/restored.ts';
import { csvKeyOf, deleteRevision, dropIdleHistory, revisionOf, supersede } from '../state/revisions.ts';
import { listOf } from '../text/prose.ts';
import type { Context } from './context.ts';
import { csvToReinstall, recordDeletedCsv } from './reinstall.ts';

type Retry = { retryIn: number } | void;

/** `kubectl delete` may name the Subscription right after the CSV. Timestamps are cut to the second. */
const SUBSCRIPTION_GRACE = 2000;
/** Steward stands in for OLM on a CSV that it has taken over. */
const FINALIZERS = [REMOVAL_FINALIZER, OLM_CSV_FINALIZER];

/** Without it, Kubernetes would delete all that names the CSV or its objects as owner, before Steward saw it go. */
export async function withFinalizer(csv: Csv, { client, csvs: cache }: Cluster): Promise<Csv> {
  if (hasFinalizer(csv, REMOVAL_FINALIZER)) return csv;
  const { resourceVersion } = csv.metadata;
  const metadata = { resourceVersion, finalizers: finalizersWith(csv, REMOVAL_FINALIZER) };
  return cache.record(await client.patch(csvs, csv.metadata, { metadata }));
}

/** Removes what only the replaced CSV had, keeps its revision as history, and deletes it. */
export async function retire(csv: Csv, { cluster }: Context): Promise<void> {
  const revision = revisionOf(csv.metadata, cluster);
  const { name, namespace } = csv.metadata;
  await removeInstall(cluster, { name, namespace, package: packageOfCsv(csv) }, inventoryOf(revision));
  await pruneUserRoles(cluster, revision);
  if (revision) await supersede(cluster, revision, csv);
  await letGo(csv, cluster);
}

/** Deals with a CSV that is being deleted or is gone. Its revision says what it had, so its namespace can go first. */
export async function clearAway(
  target: ObjectName,
  dying: Csv | undefined,
  context: Context,
): Promise<Retry> {
  const { cluster } = context;
  const namespace = target.namespace ?? '';
  const revision = revisionOf(target, cluster);
  if (dying && cluster.isTerminating(namespace)) await dropFinalizers(dying, cluster);

  if (revision && !dying && isRestoredRevision(revision) && graceLeft(revision) > 0)
    return { retryIn: graceLeft(revision) };
  if (revision && revision.spec.state !== 'Superseded' && (dying || !isAwaited(revision, context))) {
    // After a lost reply, the cache lacks a CSV until its watch catches up.
    const unseen = dying ? undefined : await cluster.client.get(csvs, target, { metadataOnly: true });
    if (unseen && !unseen.metadata.labels?.[COPIED_FROM_LABEL]) return { retryIn: 1000 };
    const retry = await carryOut(await fateNow(revision, dying, cluster), revision, dying, context);
    if (retry) return retry;
  } else if (dying) await letGo(dying, cluster);
  // Even with no revision, since an earlier attempt may have got that far and failed here.
  await dropIdleHistory(cluster, namespace);
}

async function fateNow(revision: OperatorRevision, dying: Csv | undefined, cluster: Cluster): Promise<Fate> {
  const { namespace, origin } = revision.spec;
  return fateOf({
    isNamespaceGoing: !cluster.namespaces.get({ name: namespace }) || cluster.isTerminating(namespace),
    isRestored: !dying && isRestoredRevision(revision),
    isRecorded: inventoryOf(revision).deletedCsv !== undefined,
    isSubscribed: await isSubscribed(revision, cluster),
    isReinstallable:
      willBeReinstalled(revision, cluster) && (dying ? isManaged(dying) : origin !== undefined),
    hasOtherVersion: hasOtherVersion(revision, dying, cluster),
    isOrphaned: (dying && isOrphaning(dying)) || (await wasOrphaned(cluster, revision)),
    // Permissions that outlived their operator would be beyond every limit.
    mayOrphan: !cluster.policies.govern(namespace),
  });
}

async function carryOut(
  fate: Fate,
  revision: OperatorRevision,
  dying: Csv | undefined,
  context: Context,
): Promise<Retry> {
  const { cluster } = context;
  const { csv: name, namespace, origin } = revision.spec;
  if (fate === 'Reinstall')
    return dying ? prepareReinstall(dying, revision, cluster) : finishReinstall(revision, context);
  if (fate === 'Retire' && dying) return retire(dying, context);

  if (fate !== 'Forget') {
    const [owner, inventory] = [{ name, namespace, package: origin?.package }, inventoryOf(revision)];
    const leftovers = fate === 'Remove' ? await removeLeftovers(cluster, owner, inventory) : [];
    if (dying && leftovers.length > 0) {
      const message = `${listOf(leftovers.map(describe))} went with the operator, which had created them for itself.`;
      context.events.emit(dying, 'Normal', 'LeftoversRemoved', message);
    }
    // The watch on the objects reports when they are gone, and the timer covers those that no revision lists.
    if (!(await removeInstall(cluster, owner, inventory))) return { retryIn: 1000 };
    if (fate === 'Remove') await deleteOrphanedPods(inventory, cluster);
  }
  // The revision goes last, since a Subscription that uninstalls waits for it.
  if (dying && fate !== 'Forget') return letGo(dying, cluster);
  await deleteRevision(cluster, revision);
  if (dying) await letGo(dying, cluster);
}

async function prepareReinstall(dying: Csv, revision: OperatorRevision, cluster: Cluster): Promise<Retry> {
  const retryIn = Date.parse(dying.metadata.deletionTimestamp ?? '') + SUBSCRIPTION_GRACE - Date.now();
  const isWaiting = retryIn > 0 && retryIn <= SUBSCRIPTION_GRACE;
  if (isWaiting && !hasFinalizer(dying, 'foregroundDeletion')) return { retryIn };
  await recordDeletedCsv(dying, revision, cluster);
  await letGo(dying, cluster);
}

async function finishReinstall(revision: OperatorRevision, context: Context): Promise<Retry> {
  const { cluster, bundles, catalogs, events } = context;
  const { origin, csv: name } = revision.spec;
  let content;
  try {
    content = origin && (await bundles.content(origin, name));
  } catch (error) {
    if (error instanceof StillPulling) return { retryIn: error.retryIn };
    if (!(error instanceof SourceError)) throw error;
  }
  const properties = (origin && catalogs.entry(origin, name)?.properties) ?? [];
  const csv = csvToReinstall(revision, content && readBundle(content.manifests), properties);
  if (!csv) return carryOut('Retire', revision, undefined, context);
  await createCsv(csv, cluster);
  for (const subscription of subscribersOf(revision, cluster))
    events.emit(subscription, 'Normal', 'Reinstalled', `${name} was deleted, and is back from its revision.`);
}

/** Deletes the CSV, or turns its deletion into one that orphans its dependents, and stops holding it. */
async function letGo({ metadata: { name, namespace, uid } }: Csv, cluster: Cluster): Promise<void> {
  const csv = cluster.csvs.get({ name, namespace });
  if (!csv || csv.metadata.uid !== uid || cluster.isTerminating(namespace)) return;
  // It has been let go before, and only someone else's finalizer still holds it.
  if (csv.metadata.deletionTimestamp && !FINALIZERS.some((finalizer) => hasFinalizer(csv, finalizer))) return;
  if (!isOrphaning(csv)) await deleteObjects([csv], cluster);
  await dropFinalizers(csv, cluster);
  const rest = await cluster.client.get(csvs, csv.metadata);
  if (rest) cluster.csvs.record(rest);
  else cluster.csvs.forget(csv);
}

async function dropFinalizers(csv: Csv, { client }: Cluster): Promise<void> {
  for (const finalizer of FINALIZERS)
    if (hasFinalizer(csv, finalizer)) await dropFinalizer(client, csvs, csv, finalizer);
}

/** People uninstall by deleting the Subscription and then the CSV, and the two watches may report that out of order. */
async function isSubscribed(revision: OperatorRevision, cluster: Cluster): Promise<boolean> {
  for (const { metadata } of subscribersOf(revision, cluster)) {
    const live = await cluster.client.get(subscriptions, metadata, { metadataOnly: true });
    if (live?.metadata.uid === metadata.uid && !live?.metadata.deletionTimestamp) return true;
  }
  return false;
}

/** Whether a version before or after it is installed and stays, as halfway through an upgrade. */
function hasOtherVersion({ spec }: OperatorRevision, dying: Csv | undefined, cluster: Cluster): boolean {
  return cluster.revisions.byIndex('namespace', spec.namespace).some((other) => {
    const csv = cluster.csvs.get(parseKey(csvKeyOf(other)));
    const isOfLine =
      (spec.origin !== undefined && other.spec.origin?.package === spec.origin.package) ||
      csv?.spec.replaces === spec.csv ||
      dying?.spec.replaces === other.spec.csv;
    const stays = (csv !== undefined && !csv.metadata.deletionTimestamp) || willBeReinstalled(other, cluster);
    // A successor that has not applied all its objects yet would lose those that it has still to take over.
    const hasObjects =
      other.spec.state === 'Applied' ||
      other.spec.sequence < spec.sequence ||
      dying?.spec.replaces === other.spec.csv;
    return isOfLine && other.spec.csv !== spec.csv && stays && hasObjects;
  });
}

function isAwaited({ spec }: OperatorRevision, { cluster }: Context): boolean {
  return (
    spec.state === 'Planned' &&
    bundlesInProgress(spec.namespace, cluster).some(({ name }) => name === spec.csv)
  );
}
