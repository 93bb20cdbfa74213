// The release that another takes over from.
import type { ApplyContext } from '../apply/context.ts';
import type { Installation } from '../render/installation.ts';
import { inventoryOf } from '../state/inventory.ts';
import { predecessorsOf } from '../state/lineage.ts';
import { revisionOf } from '../state/revisions.ts';

/** As it was last applied, but without certificates and generated values. */
export async function previousInstallation(
  { csv: successor, scope }: Installation,
  { cluster, bundles }: ApplyContext,
): Promise<Installation | undefined> {
  const [csv] = predecessorsOf(successor, cluster);
  if (!csv) return undefined;
  const revision = revisionOf(csv.metadata, cluster);
  const origin = revision?.spec.origin;
  const bundle = origin && (await bundles.installed(origin, csv.metadata.name));
  return { csv, bundle, scope, package: origin?.package, overrides: inventoryOf(revision).overrides };
}
