// Carries a renewed certificate over to the objects that are otherwise left as they are, such as those beyond a
// TeamPolicy. That grants nothing, and without it their calls would fail.
import { CA_HASH_ANNOTATION } from '../../api/labels.ts';
import { crds } from '../../meta/builtin.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { isLongRunning, podTemplateOf } from '../../meta/workloads.ts';
import { type Call, callsOf } from '../../render/extension/callers.ts';
import type { Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { entryOf, type Inventory } from '../../state/inventory.ts';
import type { IssuedCertificate } from './certificates.ts';

/** Call this before a new certificate is written to its Secret. */
export async function updateCaBundles(
  items: Rendered[],
  certificates: IssuedCertificate[],
  entries: Inventory['entries'],
  cluster: Cluster,
): Promise<void> {
  const issued: unknown[] = certificates.map(({ trusted }) => Buffer.from(trusted).toString('base64'));
  const isRenewing = certificates.some(({ isNew }) => isNew);
  for (const item of items) {
    const wanted = callsOf(item.object).filter(({ config }) => issued.includes(config.caBundle));
    const cached = wanted.length > 0 && findApplied(item, entries, cluster);
    // Between renewals, another writer's value is left alone, or the two would overwrite each other for ever.
    if (!cached || (cached.otherWriter && !isRenewing)) continue;
    // The cache has a CRD's conversion, so one that is up to date costs no request.
    if (isKind<KubeObject>(cached, crds) && !setCaBundles(structuredClone(cached), wanted)) continue;
    await edit(cached, cluster, (live) => setCaBundles(live, wanted));
  }
}

/** Call this after the certificate is written. A server need not read its certificate again, so its pods are replaced. */
export async function restartForCertificate(
  items: Rendered[],
  entries: Inventory['entries'],
  cluster: Cluster,
): Promise<void> {
  for (const item of items.filter(({ object }) => isLongRunning(object))) {
    const hash = podTemplateOf(item.object)?.metadata?.annotations?.[CA_HASH_ANNOTATION];
    const cached = findApplied(item, entries, cluster);
    if (!hash || !cached) continue;
    await edit(cached, cluster, (live) => {
      const annotations = podTemplateOf(live)?.metadata?.annotations;
      if (!annotations?.[CA_HASH_ANNOTATION] || annotations[CA_HASH_ANNOTATION] === hash) return false;
      annotations[CA_HASH_ANNOTATION] = hash;
      return true;
    });
  }
}

function setCaBundles(live: Manifest, wanted: Call[]): boolean {
  let isChanged = false;
  for (const { service, namespace, config } of callsOf(live)) {
    const call = wanted.find((other) => other.service === service && other.namespace === namespace);
    if (!call || call.config.caBundle === config.caBundle) continue;
    config.caBundle = call.config.caBundle;
    isChanged = true;
  }
  return isChanged;
}

function findApplied(item: Rendered, entries: Inventory['entries'], { objects }: Cluster) {
  const entry = entryOf(item, entries);
  return entry && objects.find(entry);
}

/** `change` edits the whole live object in place, and says whether it did. */
async function edit(
  cached: KubeObject,
  { apis, client }: Cluster,
  change: (live: Manifest) => boolean,
): Promise<void> {
  const resource = await apis.resourceFor(cached.apiVersion, cached.kind);
  const live = resource && ((await client.get(resource, cached.metadata)) as Manifest | undefined);
  if (!resource || !live || !change(live)) return;
  await client.replace(resource, live);
  // The update took the field from Steward's apply, which then could not remove it with its webhook. So give it back.
  const { uid, managedFields } = live.metadata;
  await client.patch(resource, live.metadata, { metadata: { uid, managedFields } });
}
