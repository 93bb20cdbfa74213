// Finds the bundle that a CSV came from, when no revision says: after a takeover, a restore, or the revision's loss.
import { Blocker, orBlocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import { isManaged } from '../api/labels.ts';
import type { Origin } from '../api/operator-revision.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import { compareVersions } from '../catalog/version.ts';
import type { PlanContext } from '../plan/context.ts';
import { type OperatorBundle, outlineOf, readBundle } from '../render/bundle.ts';
import { subscriptionOf } from '../state/subscriptions.ts';

export interface Provenance {
  origin: Origin;
  bundle: OperatorBundle;
}

/**
 * Anyone who can write a CSV can give it any name, so it only ever gets what its Subscription could install: the
 * entry of that name and version in the Subscription's catalog. Rejects with NotPulled if that is not available yet.
 */
export async function provenanceOf(csv: Csv, context: PlanContext): Promise<Provenance | undefined> {
  const { name } = csv.metadata;
  const subscription = isManaged(csv) ? subscriptionOf(csv, context.cluster) : undefined;
  if (!subscription) return undefined;
  for (const catalog of context.catalogs.sourcesOf(subscription)) {
    const place = { package: subscription.spec.name, catalog };
    const entry = context.catalogs.entry(place, name);
    if (!entry || compareVersions(entry.version, versionOfCsv(csv)) !== 0) continue;
    const content = await context.catalogs.content(place, name);
    const bundle = content && orBlocker(() => readBundle(content.manifests));
    if (!content || !bundle || bundle instanceof Blocker || bundle.csv.metadata.name !== name) continue;
    context.bundles.remember(content);
    const listed = context.catalogs.reading(catalog)?.snapshot?.catalog.packages.get(place.package);
    const channel = subscription.spec.channel || (listed?.defaultChannel ?? '');
    return { origin: { ...place, channel, digest: content.digest }, bundle: outlineOf(bundle) };
  }
  return undefined;
}
