// A folder is applied one file at a time, so the user's Subscription for a dependency may follow its dependent's.
import type { Context } from '../../actions/context.ts';
import { type Subscription, subscriptions } from '../../api/subscription.ts';
import type { ResolvedGroup } from '../../resolve/resolution.ts';
import type { Cluster } from '../../state/cluster.ts';
import { deletionPolicyOf, isGenerated } from '../removal/policy.ts';

/** How long a namespace must have gone without a new Subscription before a dependency is chosen for it. */
const PATIENCE = 500;

/** Gives, for a group, the milliseconds that its plan should wait. */
export type Patience = (namespace: string, group: ResolvedGroup) => number;

/** A version cannot be taken back, so one that a latecomer would have pinned is worth a moment's wait. */
export function patienceFor(cluster: Cluster): Patience {
  const lastArrivals = new Map<string, number>();
  cluster.subscriptions.onChange((current, previous) => {
    if (current && !previous && !isGenerated(current))
      lastArrivals.set(current.metadata.namespace, performance.now());
  });
  cluster.namespaces.onChange((current, previous) => {
    if (previous && !current) lastArrivals.delete(previous.metadata.name);
  });
  return (namespace, { install, subscriptions: subscribed }) =>
    subscribed.length > 0 && install.flat().some((selection) => selection.subscriptions.length === 0)
      ? Math.max(0, (lastArrivals.get(namespace) ?? -Infinity) + PATIENCE - performance.now())
      : 0;
}

/** One that Steward made for a dependency gives way to the user's own. Gives those that stay. */
export async function withoutStandIns(present: Subscription[], context: Context): Promise<Subscription[]> {
  const { client, subscriptions: cache } = context.cluster;
  const staying: Subscription[] = [];
  for (const subscription of present) {
    const { metadata, spec } = subscription;
    const isStandIn = isGenerated(subscription) && deletionPolicyOf(subscription) === 'Orphan';
    const successor =
      isStandIn && present.find((other) => other.spec.name === spec.name && !isGenerated(other));
    if (!successor) {
      staying.push(subscription);
      continue;
    }
    await client.delete(subscriptions, metadata, metadata);
    cache.forget(subscription);
    const message = `It takes the place of Subscription ${metadata.name}, which was made for a dependency.`;
    context.events.emit(successor, 'Normal', 'Replaced', message);
  }
  return staying;
}
