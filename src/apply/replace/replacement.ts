// Replaces an object whose immutable fields have to change, once the whole replacement is known to be admitted.
// check/replacement.ts tells those fields from the API server's rejection of the update, and apply/writer.ts creates the
// new object.
import { Blocker } from '../../api/blocker.ts';
import {
  invalidFields,
  type PodOutcome,
  podOutcomeOf,
  withImmutableFieldsOf,
} from '../../check/replacement.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ApiError } from '../../kube/errors.ts';
import { deployments } from '../../meta/builtin.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import { describe, isKind, type Resource } from '../../meta/resource.ts';
import { valueAt } from '../../meta/strings.ts';
import { statefulSets } from '../../meta/workloads.ts';
import type { Cluster } from '../../state/cluster.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { listOf, truncate } from '../../text/prose.ts';
import { deleteObjects } from '../remove/deletion.ts';
import { markReplicaSets } from './old-replica-sets.ts';
import { checkPodsAdmitted, isDenial, isNameTaken } from './pod-admission.ts';

interface Replacement {
  resource: Resource<KubeObject>;
  /** The whole live object, at the version that the rejected update saw. */
  live: Manifest;
  /** What was to be applied to the live object. */
  update: Manifest;
  /** What is created in its place. */
  fresh: Manifest;
  /** The immutable fields that differ. */
  fields: string[];
  /** Carries the identity that writes the install's objects. */
  client: KubeClient;
}

const PODS_WORDING: Record<PodOutcome, string> = {
  adopted: 'Its pods are kept, and updated as usual.',
  outlasting: 'Its pods run until the new ones are available.',
  stopped: 'Its pods are stopped before the new ones start.',
  stranded: 'Its pods could not be kept.',
};

/**
 * Deletes the object, so that the caller can create it again. Gives it back after a dry run, or while the garbage
 * collector is orphaning its dependents. The end of that wakes the CSV, which then creates the new object.
 */
export async function deleteForReplacement(
  { live: seen, ...change }: Omit<Replacement, 'live'> & { live: KubeObject },
  cluster: Cluster,
  { dryRun, onReplace }: { dryRun: boolean; onReplace?: (description: string) => void },
): Promise<KubeObject | undefined> {
  const { resource, fresh, client } = change;
  const live = (await cluster.client.get(resource, fresh.metadata)) as Manifest | undefined;
  // A Deployment's status changes often, and has no bearing on the change.
  const versionOf = ({ metadata }: KubeObject) =>
    `${metadata.uid} ${metadata.generation ?? metadata.resourceVersion}`;
  if (!live || versionOf(live) !== versionOf(seen))
    throw new ApiError(409, 'Conflict', `${describe(fresh)} has changed, and will be checked again`);

  const replacement = { ...change, live };
  const pods = podOutcomeOf(live, fresh);
  onReplace?.(`${describe(fresh)}: ${causeOf(replacement)}.${pods ? ` ${PODS_WORDING[pods]}` : ''}`);
  await checkReplacement(replacement, cluster);
  if (dryRun) return seen;

  const keepPods = pods !== 'stopped';
  if (keepPods && isKind(live, deployments))
    await markReplicaSets(live, [...new Set([...ownersOf(live), ...ownersOf(fresh)])], cluster);
  await deleteObjects([live], cluster, { keepPods, as: client });
  const lingering = await cluster.client.refresh(resource, live.metadata);
  return lingering?.metadata.uid === live.metadata.uid ? lingering : undefined;
}

function causeOf({ fields }: Replacement): string {
  return `${listOf(fields.map((field) => (field === 'spec' ? 'a part of its spec' : field)))} cannot be changed in place`;
}

/** Throws a Blocker unless the cluster would let the object be changed, deleted and created, and its pods start. */
async function checkReplacement(replacement: Replacement, cluster: Cluster): Promise<void> {
  const { resource, live, fresh, client } = replacement;
  const blocker = (why: string, cause?: unknown) =>
    new Blocker(
      'InstallComponentFailed',
      `${describe(fresh)} has to be replaced, since ${causeOf(replacement)}, but ${why}`,
      { cause },
    );
  const denied = (verb: string) => (error: unknown) => {
    if (!isDenial(error)) throw error;
    throw blocker(`the API server refuses to ${verb} it: ${truncate(error.message, 1500)}`, error);
  };

  await client
    .create(resource, fresh, { dryRun: true, metadataOnly: true })
    .catch((error: unknown) => isNameTaken(error) || denied('create')(error));
  const loss = whyPodsWouldBeLost(replacement);
  if (loss) throw blocker(loss);
  await dryRunUpdate(replacement).catch(denied('change'));
  const options = { uid: live.metadata.uid, propagation: 'Orphan', dryRun: true } as const;
  await client.delete(resource, live.metadata, options).catch(denied('delete'));
  await checkPodsAdmitted(fresh, { stopsPods: podOutcomeOf(live, fresh) === 'stopped' }, cluster);
}

/** Validation rejects an update before admission sees it, so a policy that freezes the object has not been checked yet. */
async function dryRunUpdate({ resource, live, update, client }: Replacement): Promise<void> {
  const options = { dryRun: true, metadataOnly: true };
  try {
    await client.apply(resource, withImmutableFieldsOf(live, update), options);
  } catch (error) {
    if (!isDenial(error) || invalidFields(error, live).length === 0) throw error;
    // The rest of the change depends on the immutable part, as a mount does on its claim.
    const { labels, annotations } = update.metadata;
    await client.patch(resource, live.metadata, { metadata: { labels, annotations } }, options);
  }
}

/** Why replacing a StatefulSet or DaemonSet would delete pods that must be kept. Nothing if it would not. */
export function whyPodsWouldBeLost({
  live,
  update,
  fresh,
}: Pick<Replacement, 'live' | 'update' | 'fresh'>): string | undefined {
  if (podOutcomeOf(live, fresh) === 'stranded') {
    return (
      "its new selector does not match its pods, which would have to be deleted. Keep the old selector and labels with the Subscription's " +
      `spec.patches, or delete the ${live.kind} yourself while the Subscription is suspended.`
    );
  }
  const replicasOf = (object: Manifest) => Number(valueAt(object, 'spec', 'replicas') ?? 1);
  const isScaledByOthers = valueAt(update, 'spec', 'replicas') === undefined;
  if (!isKind<KubeObject>(live, statefulSets) || !isScaledByOthers || replicasOf(live) <= replicasOf(fresh))
    return undefined;
  return (
    `it has been scaled to ${replicasOf(live)} pods, and the new one would delete all but ${replicasOf(fresh)}. ` +
    "Set its spec.replicas with the Subscription's spec.patches."
  );
}
