// Where the objects that are already in the cluster decide the names of an install's objects.
import type { Installation, Rendered } from '../render/installation.ts';
import type { Cluster } from './cluster.ts';
import { withOlmsNames } from './olm-objects.ts';

/** Policy checks, dry runs and writes all go through this, so that they concern the same objects. */
export function withLiveNames(items: Rendered[], installation: Installation, cluster: Cluster): Rendered[] {
  return withOlmsNames(items, installation, cluster);
}
