// Steward's CRDs take the place of OLM's, which have the same names and versions.
import { crdOf } from '../../api/crd.ts';
import { KINDS } from '../../api/kinds.ts';
import type { Task } from '../../apply/remove/teardown.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import { describe } from '../../meta/resource.ts';

/** kubectl's field manager, so that a later `kubectl apply --server-side -f crds/` meets no conflict. */
const AS_KUBECTL = { fieldManager: 'kubectl' };

export interface CrdDryRun {
  wanted: Crd;
  live?: Crd;
  blocker?: string;
}

/** The CRDs that differ from Steward's, each with the error of its dry run, if there was one. */
export async function dryRunCrds(client: KubeClient): Promise<CrdDryRun[]> {
  const dryRuns = (KINDS.map(crdOf) as Crd[]).map(async (wanted): Promise<CrdDryRun[]> => {
    const live = await client.get(crds, wanted.metadata);
    try {
      const { spec } = await client.apply(crds, wanted, { ...AS_KUBECTL, dryRun: true });
      return sameJson(spec, live?.spec) ? [] : [{ wanted, live }];
    } catch (error) {
      if (!hasStatus(error, 403, 422)) throw error;
      return [{ wanted, live, blocker: `${describe(wanted)} cannot be written: ${error.message}` }];
    }
  });
  return (await Promise.all(dryRuns)).flat();
}

export function installCrdTasks(client: KubeClient, dryRuns: CrdDryRun[]): Task[] {
  return dryRuns.map(({ wanted, live }) => ({
    description: `${live ? 'replace' : 'create'} ${describe(wanted)}`,
    run: () => client.apply(crds, wanted, { ...AS_KUBECTL, metadataOnly: true }),
  }));
}
