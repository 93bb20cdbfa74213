// What comes before Steward writes an object that OLM or a restore has left, or that is held.
import { changeOf, type HeldChange, type Hold, isCoveredBy } from '../../lifecycle/holds.ts';
import type { KubeObject } from '../../meta/object.ts';
import type { Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { isStateful } from '../../state/managed-objects.ts';
import { hasBeenApplied, observe } from '../../state/observed.ts';
import { type Write, Writer } from '../writer.ts';
import { inheritanceOf } from './inheritance.ts';

export interface Handover extends Write {
  item: Rendered;
  live: KubeObject;
  hold?: Hold;
  dryRun?: boolean;
}

/** Takes over the object's fields. Gives it as it then is, and the change that its hold forbids, if any. */
export async function handOver(
  { item, hold, dryRun, ...write }: Handover,
  cluster: Cluster,
): Promise<{ live: KubeObject; held?: HeldChange }> {
  const { client } = cluster;
  const { resource, object: wanted } = write;
  const whole = await client.get(resource, wanted.metadata);
  // The write that follows fails on its version, and is tried again with the cache up to date.
  if (!whole || whole.metadata.uid !== write.live.metadata.uid) return write;

  let live = whole;
  let surplus: string[] = [];
  if (!hasBeenApplied(observe(whole))) {
    const succession = { resource, live, wanted, trustsMaker: hold === 'takeover' };
    const { managedFields, ...inheritance } = await inheritanceOf(succession, client);
    const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, managedFields } };
    if (dryRun) surplus = inheritance.surplus;
    else {
      live = await client.patch(resource, live.metadata, patch, { metadataOnly: !isStateful(resource) });
    }
  }
  if (!isCoveredBy(hold, item)) return { live };
  const dryRunResult = await new Writer(cluster, client, 'whole').apply({ resource, object: wanted, live });
  return { live, held: changeOf(item, whole, dryRunResult === live ? undefined : dryRunResult, surplus) };
}
