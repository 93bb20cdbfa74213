// Carries a new certificate over to the objects that are otherwise left as they are, such as those beyond a TeamPolicy.
// That grants nothing, and without it their calls would fail.
import { CA_HASH_ANNOTATION } from '../api/labels.ts';
import type { Manifest } from '../meta/object.ts';
import { isServer, podTemplateOf } from '../meta/workloads.ts';
import { callsOf } from '../render/extension/callers.ts';
import type { Rendered } from '../render/installation.ts';
import type { Cluster } from './cluster.ts';
import { entryOf, type Inventory } from './inventory.ts';

/** Call this before the certificate is written to its Secret. */
export async function updateCaBundles(
  items: Rendered[],
  entries: Inventory['entries'],
  cluster: Cluster,
): Promise<void> {
  for (const item of items) {
    const wanted = callsOf(item.object).filter(({ config }) => config.caBundle);
    if (wanted.length === 0) continue;
    await edit(item, entries, cluster, (live) => {
      let isChanged = false;
      for (const { service, namespace, config } of callsOf(live)) {
        const call = wanted.find((other) => other.service === service && other.namespace === namespace);
        if (!call || call.config.caBundle === config.caBundle) continue;
        config.caBundle = call.config.caBundle;
        isChanged = true;
      }
      return isChanged;
    });
  }
}

/** Call this after the certificate is written. A server need not read its certificate again, so its pods are replaced. */
export async function restartForCertificate(
  items: Rendered[],
  entries: Inventory['entries'],
  cluster: Cluster,
): Promise<void> {
  for (const item of items.filter(({ object }) => isServer(object))) {
    const hash = podTemplateOf(item.object)?.metadata?.annotations?.[CA_HASH_ANNOTATION];
    if (!hash) continue;
    await edit(item, entries, cluster, (live) => {
      const annotations = podTemplateOf(live)?.metadata?.annotations;
      if (!annotations?.[CA_HASH_ANNOTATION] || annotations[CA_HASH_ANNOTATION] === hash) return false;
      annotations[CA_HASH_ANNOTATION] = hash;
      return true;
    });
  }
}

/** `change` edits the live object in place, and says whether it did. */
async function edit(
  item: Rendered,
  entries: Inventory['entries'],
  { apis, client, objects }: Cluster,
  change: (live: Manifest) => boolean,
): Promise<void> {
  const entry = entryOf(item, entries);
  const resource = entry && objects.find(entry) && (await apis.resourceFor(entry.apiVersion, entry.kind));
  const live = entry && resource && ((await client.get(resource, entry.metadata)) as Manifest | undefined);
  if (resource && live && change(live)) objects.record(await client.replace(resource, live));
}
