// What OLM adds to CSVs: a copy in each target namespace, and a finalizer.
import { csvs } from '../../api/csv.ts';
import {
  alongsideKey,
  COPIED_FROM_LABEL,
  COPY_LABEL,
  OLM_CSV_FINALIZER,
  OWNER_LABELS,
} from '../../api/labels.ts';
import type { Task } from '../../apply/remove/teardown.ts';
import type { KubeClient } from '../../kube/client.ts';
import { roleBindings, roles } from '../../meta/builtin.ts';
import { keyOf } from '../../meta/object.ts';
import { csvReferences } from '../../state/owner-metadata.ts';
import { listOf } from '../../text/prose.ts';
import { metadataPatchTask, existing, removalTasks } from './stages.ts';

export const ORIGINALS = { labelSelector: `!${COPIED_FROM_LABEL}` };
const OLMS_COPIES = { labelSelector: `${COPIED_FROM_LABEL},!${COPY_LABEL}`, metadataOnly: true };

/** A copy owns the operator's RBAC in its namespace, which would be garbage-collected with it. The original takes it over. */
export async function reownRbacTasks(client: KubeClient): Promise<Task[]> {
  const homes = await homesOfCopies(client);
  if (homes.size === 0) return [];
  const tasks: Task[] = [];
  for (const resource of [roles, roleBindings]) {
    for (const object of await existing(client, resource, { metadataOnly: true })) {
      const { namespace, ownerReferences = [] } = object.metadata;
      const homeOf = ({ name }: { name: string }) => homes.get(keyOf({ namespace, name }));
      const copies = csvReferences(object).filter(homeOf);
      if (!copies[0]) continue;
      const originals = copies.map((copy) => keyOf({ namespace: homeOf(copy), name: copy.name }));
      tasks.push(
        metadataPatchTask(client, resource, object, {
          verb: `give ${listOf(originals)} the`,
          labels: { [OWNER_LABELS.namespace]: homeOf(copies[0]) },
          annotations: Object.fromEntries(originals.map((original) => [alongsideKey(original), original])),
          ownerReferences: ownerReferences.filter((owner) => !copies.includes(owner)),
        }),
      );
    }
  }
  return tasks;
}

/** By the key of each copy, the namespace of its original. A copy whose original is gone is left out. */
async function homesOfCopies(client: KubeClient): Promise<Map<string, string | undefined>> {
  const originals = await existing(client, csvs, { ...ORIGINALS, metadataOnly: true });
  const installed = new Set(originals.map(({ metadata }) => keyOf(metadata)));
  return new Map(
    (await existing(client, csvs, OLMS_COPIES)).flatMap(({ metadata }) => {
      const home = metadata.labels?.[COPIED_FROM_LABEL];
      return installed.has(keyOf({ namespace: home, name: metadata.name })) ? [[keyOf(metadata), home]] : [];
    }),
  );
}

export function removeCopyTasks(client: KubeClient): Promise<Task[]> {
  return removalTasks(client, csvs, OLMS_COPIES);
}

export async function removeFinalizerTasks(client: KubeClient): Promise<Task[]> {
  return (await client.list(csvs, { metadataOnly: true })).flatMap((csv) => {
    const { finalizers = [], deletionTimestamp, labels } = csv.metadata;
    // An original that is being deleted keeps the finalizer, so that the manager can clean up first.
    if (!finalizers.includes(OLM_CSV_FINALIZER) || (deletionTimestamp && !labels?.[COPIED_FROM_LABEL]))
      return [];
    const rest = finalizers.filter((finalizer) => finalizer !== OLM_CSV_FINALIZER);
    return metadataPatchTask(client, csvs, csv, { verb: "take OLM's finalizer off", finalizers: rest });
  });
}
