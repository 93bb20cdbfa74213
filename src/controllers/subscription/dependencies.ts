// A folder is applied one file at a time, so the user's Subscription for a dependency may follow its dependent's.
import type { Context } from '../../actions/context.ts';
import { type Subscription, subscriptions } from '../../api/subscription.ts';
import { deletionPolicyOf, isGenerated } from '../../lifecycle/deletion-policy.ts';
import type { ResolvedGroup } from '../../resolve/resolution.ts';
import type { Cluster } from '../../state/cluster.ts';
import { onAdded } from '../controller.ts';

/** How long a namespace must have gone without a new Subscription before a dependency is chosen for it. */
const DEBOUNCE = 500;

/** Returns how many milliseconds a group's plan should wait. */
export type Debounce = (namespace: string, group: ResolvedGroup) => number;

/** An installed version cannot be taken back, so a dependency waits briefly for a Subscription that might pin it. */
export function debounceDependencies(cluster: Cluster): Debounce {
  const lastCreated = new Map<string, number>();
  onAdded(cluster.subscriptions, (added) => {
    if (!isGenerated(added)) lastCreated.set(added.metadata.namespace, performance.now());
  });
  cluster.namespaces.onChange((current, previous) => {
    if (previous && !current) lastCreated.delete(previous.metadata.name);
  });
  return (namespace, { install, subscriptions: subscribed }) =>
    subscribed.length > 0 && install.flat().some((selection) => selection.subscriptions.length === 0)
      ? Math.max(0, (lastCreated.get(namespace) ?? -Infinity) + DEBOUNCE - performance.now())
      : 0;
}

/** Deletes each Subscription that Steward made for a dependency once the user has their own. Returns those that stay. */
export async function withoutPlaceholders(
  present: Subscription[],
  context: Context,
): Promise<Subscription[]> {
  const { client } = context.cluster;
  const staying: Subscription[] = [];
  for (const subscription of present) {
    const { metadata, spec } = subscription;
    const isPlaceholder = isGenerated(subscription) && deletionPolicyOf(subscription) === 'Orphan';
    const successor =
      isPlaceholder && present.find((other) => other.spec.name === spec.name && !isGenerated(other));
    if (!successor) {
      staying.push(subscription);
      continue;
    }
    await client.delete(subscriptions, metadata, metadata);
    const message = `It takes the place of Subscription ${metadata.name}, which was made for a dependency.`;
    context.events.emit(successor, 'Normal', 'Replaced', message);
  }
  return staying;
}
