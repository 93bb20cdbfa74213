// Steward's CRDs take the place of OLM's, which have the same names and versions.
import { crdOf } from '../../api/crd.ts';
import { KINDS } from '../../api/kinds.ts';
import type { Task } from '../../apply/remove/teardown.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import { describe } from '../../meta/resource.ts';

/** So that a later `kubectl apply --server-side -f crds/` meets no conflict. */
const AS_KUBECTL = { fieldManager: 'kubectl' };

export interface CrdTrial {
  wanted: Crd;
  live?: Crd;
  obstacle?: string;
}

/** The CRDs that are not yet Steward's, each with the API server's objection to that, if it has one. */
export async function tryCrds(client: KubeClient): Promise<CrdTrial[]> {
  const trials = (KINDS.map(crdOf) as Crd[]).map(async (wanted): Promise<CrdTrial[]> => {
    const live = await client.get(crds, wanted.metadata);
    try {
      const { spec } = await client.apply(crds, wanted, { ...AS_KUBECTL, dryRun: true });
      return sameJson(spec, live?.spec) ? [] : [{ wanted, live }];
    } catch (error) {
      if (!hasStatus(error, 403, 422)) throw error;
      return [{ wanted, live, obstacle: `${describe(wanted)} cannot be written: ${error.message}` }];
    }
  });
  return (await Promise.all(trials)).flat();
}

export function installationOfCrds(client: KubeClient, trials: CrdTrial[]): Task[] {
  return trials.map(({ wanted, live }) => ({
    description: `${live ? 'replace' : 'create'} ${describe(wanted)}`,
    run: () => client.apply(crds, wanted, { ...AS_KUBECTL, metadataOnly: true }),
  }));
}
