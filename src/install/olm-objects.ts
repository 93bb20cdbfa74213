// Where what OLM made for an operator is not what Steward would have made.
import { WEBHOOK_LABEL } from '../api/labels.ts';
import { isWebhookConfiguration } from '../meta/builtin.ts';
import { keyOf } from '../meta/object.ts';
import type { Installation, Rendered } from '../render/installation.ts';
import type { Cluster } from '../state/cluster.ts';
import { predecessorsOf } from '../state/lineage.ts';

/** OLM gives webhook configurations random names. They keep those, through upgrades too. */
export function withOlmsNames(items: Rendered[], { csv }: Installation, cluster: Cluster): Rendered[] {
  const existing = [csv, ...predecessorsOf(csv, cluster)]
    .flatMap(({ metadata }) => cluster.objects.ownedBy(keyOf(metadata)))
    .filter(isWebhookConfiguration);
  return items.map((item) => {
    const { kind, metadata } = item.object;
    const webhook = item.purpose === 'registration' ? metadata.labels?.[WEBHOOK_LABEL] : undefined;
    const live = existing.find(
      (other) => webhook && other.kind === kind && other.metadata.labels?.[WEBHOOK_LABEL] === webhook,
    );
    return live
      ? { ...item, object: { ...item.object, metadata: { ...metadata, name: live.metadata.name } } }
      : item;
  });
}
