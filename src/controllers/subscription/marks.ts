// What Steward writes in a Subscription's metadata: the Operator that it is part of, and the birthmark of its namespace.
import { COMPONENT_PREFIX, componentLabel } from '../../api/labels.ts';
import { type Subscription, subscriptions } from '../../api/subscription.ts';
import { sameJson } from '../../meta/hash.ts';
import { stamped } from '../../meta/object.ts';
import type { Cluster } from '../../state/cluster.ts';
import { namespaceUidOf } from '../../state/restored.ts';

export async function withMarks(subscription: Subscription, cluster: Cluster): Promise<Subscription> {
  const { metadata, spec } = subscription;
  const labels = /^[a-z0-9][-a-z0-9.]*$/.test(spec.name) ? componentLabel(spec.name, metadata.namespace) : {};
  const stale = Object.keys(metadata.labels ?? {}).filter(
    (key) => key.startsWith(COMPONENT_PREFIX) && !(key in labels),
  );
  const annotations = namespaceUidOf(metadata.namespace, cluster);
  const marked = stamped(subscription, { labels, annotations });
  if (stale.length === 0 && sameJson(marked.metadata, { labels: {}, annotations: {}, ...metadata }))
    return subscription;
  const removals = Object.fromEntries(stale.map((key) => [key, null]));
  const patch = { metadata: { uid: metadata.uid, annotations, labels: { ...removals, ...labels } } };
  return cluster.subscriptions.record(await cluster.client.patch(subscriptions, metadata, patch));
}
