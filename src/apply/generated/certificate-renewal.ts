// Carries a new certificate over to the objects that are otherwise left as they are: the callers that still name an earlier
// version's Service, and whatever is beyond a TeamPolicy. That grants nothing, and without it their calls would fail.
import { CA_HASH_ANNOTATION } from '../../api/labels.ts';
import type { Manifest } from '../../meta/object.ts';
import { asText } from '../../meta/strings.ts';
import { isLongRunning, podTemplateOf } from '../../meta/workloads.ts';
import { type Call, callsOf, isSameCall } from '../../render/extension/callers.ts';
import type { Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { entryOf, type Inventory } from '../../state/inventory.ts';
import type { Observed } from '../../state/observed.ts';
import { amend } from '../amend.ts';
import { coversHosts, hostsOfService, type IssuedCertificate, unexpiredCas } from './certificates.ts';

/** Has each live caller trust the certificates for its Service. Call this before a new one is written to its Secret. */
export async function updateCaBundles(
  callers: Observed[],
  certificates: IssuedCertificate[],
  cluster: Cluster,
): Promise<void> {
  for (const cached of callers) {
    // Between renewals, another writer's value is left alone, or the two would overwrite each other for ever.
    const due = certificates.filter(({ isNew }) => isNew || !cached.otherWriter);
    if (!callsOf(cached).some((call) => caBundleFor(call, due))) continue;
    await amend(cached, cluster, (owned, live) => withCaBundles(owned, live, due));
  }
}

function withCaBundles(owned: Manifest, live: Manifest, certificates: IssuedCertificate[]): Manifest {
  for (const call of callsOf(owned)) {
    const current = callsOf(live).find((other) => isSameCall(call, other));
    call.config.caBundle = (current && caBundleFor(current, certificates)) ?? call.config.caBundle;
  }
  return owned;
}

/** Nothing if the call trusts those certificates already, or is left to an injector or to the system's CAs. */
function caBundleFor(
  { service, namespace, config }: Call,
  certificates: IssuedCertificate[],
): string | undefined {
  const current = Buffer.from(asText(config.caBundle), 'base64').toString();
  const { required } = hostsOfService({ name: service, namespace });
  const missing = certificates.filter(
    (one) => !current.includes(one.authority) && coversHosts(one, required),
  );
  if (!current || missing.length === 0) return undefined;
  const trusted = unexpiredCas(missing.map((one) => one.trusted).join('') + current);
  return Buffer.from([...new Set(trusted)].join('')).toString('base64');
}

/** Call this after the certificate is written. A server need not read its certificate again, so its pods are replaced. */
export async function restartForCertificate(
  items: Rendered[],
  entries: Inventory['entries'],
  cluster: Cluster,
): Promise<void> {
  for (const item of items.filter(({ object }) => isLongRunning(object))) {
    const hash = podTemplateOf(item.object)?.metadata?.annotations?.[CA_HASH_ANNOTATION];
    const entry = entryOf(item, entries);
    const cached = entry && cluster.objects.find(entry);
    if (!hash || !cached) continue;
    await amend(cached, cluster, (owned) => {
      const annotations = podTemplateOf(owned)?.metadata?.annotations;
      if (annotations?.[CA_HASH_ANNOTATION]) annotations[CA_HASH_ANNOTATION] = hash;
      return owned;
    });
  }
}
