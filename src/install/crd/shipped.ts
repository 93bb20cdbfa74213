// Reads a CRD's schemas from its stored bundle, since they are not kept in memory.
import type { Origin } from '../../api/operator-revision.ts';
import { Refusal } from '../../api/refusal.ts';
import { readBundle } from '../../render/bundle.ts';
import type { Installation } from '../../render/installation.ts';
import { completeCrd } from '../arrival.ts';
import type { Installer } from '../installer.ts';

export interface Prospect {
  installation: Installation;
  origin?: Origin;
}

export async function shippedCrd(name: string, { installation, origin }: Prospect, { bundles }: Installer) {
  const content = origin && (await bundles.content(origin, installation.csv.metadata.name));
  if (!content) {
    throw new Refusal(
      'InstallComponentFailed',
      `CRD ${name} cannot be put back, because its bundle is no longer to be had.`,
    );
  }
  return completeCrd(name, readBundle(content.manifests), installation);
}
