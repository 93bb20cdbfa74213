// Reads a CRD's schemas from its stored bundle, since they are not kept in memory.
import { Blocker } from '../../api/blocker.ts';
import type { Origin } from '../../api/operator-revision.ts';
import type { ApplyContext } from '../../apply/context.ts';
import { completeCrd } from '../../plan/release.ts';
import { readBundle } from '../../render/bundle.ts';
import type { Installation } from '../../render/installation.ts';

export interface Prospect {
  installation: Installation;
  origin?: Origin;
}

export async function shippedCrd(
  name: string,
  { installation, origin }: Prospect,
  { bundles }: ApplyContext,
) {
  const content = origin && (await bundles.content(origin, installation.csv.metadata.name));
  if (!content) {
    throw new Blocker(
      'InstallComponentFailed',
      `CRD ${name} cannot be put back, because its bundle is no longer to be had.`,
    );
  }
  return completeCrd(name, readBundle(content.manifests), installation);
}
