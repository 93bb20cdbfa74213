import { REMOVAL_FINALIZER } from '../../api/labels.ts';
import { type Subscription, subscriptions } from '../../api/subscription.ts';
import { hasStatus } from '../../kube/errors.ts';
import { hasFinalizer } from '../../kube/finalizers.ts';
import type { Cluster } from '../../state/cluster.ts';

/** Gives the Subscription as it then is, or as it was if it is gone. */
export async function setFinalizer(
  subscription: Subscription,
  isWanted: boolean,
  cluster: Cluster,
): Promise<Subscription> {
  if (hasFinalizer(subscription, REMOVAL_FINALIZER) === isWanted) return subscription;
  const { resourceVersion, finalizers: present = [] } = subscription.metadata;
  const finalizers = isWanted
    ? [...present, REMOVAL_FINALIZER]
    : present.filter((name) => name !== REMOVAL_FINALIZER);
  try {
    const patched = await cluster.client.patch(subscriptions, subscription.metadata, {
      metadata: { resourceVersion, finalizers },
    });
    if (patched.metadata.deletionTimestamp && finalizers.length === 0) cluster.subscriptions.forget(patched);
    else cluster.subscriptions.record(patched);
    return patched;
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    return subscription;
  }
}
