// The InstallPlans that OLM left waiting, and those that have come back from a backup.
import { type InstallPlan, installPlans } from '../../api/install-plan.ts';
import { bundlesOf, INTENT_ANNOTATION } from '../../api/plan-intent.ts';
import type { Cluster } from '../../state/cluster.ts';
import { openPlans } from '../../state/plans.ts';

/**
 * Makes OLM's plan for these bundles Steward's own, so that it keeps its name and whatever approval it has.
 * OLM has one plan for a whole namespace. A group that `mayNarrow` it takes it for its own bundles alone.
 */
export async function inheritPlan(
  { metadata, spec }: InstallPlan,
  { mayNarrow }: { mayNarrow: boolean },
  cluster: Cluster,
): Promise<boolean> {
  const names = spec.clusterServiceVersionNames;
  const found = cluster.plans.inNamespace(metadata.namespace).find((plan) => {
    const listed = plan.spec.clusterServiceVersionNames;
    const fits =
      names.every((name) => listed.includes(name)) && (mayNarrow || listed.length === names.length);
    return isOlmsPending(plan) && plan.spec.approval === spec.approval && fits;
  });
  if (!found) return false;
  const { labels, annotations, ownerReferences } = metadata;
  const patch = {
    metadata: { resourceVersion: found.metadata.resourceVersion, labels, annotations, ownerReferences },
    spec: { clusterServiceVersionNames: names },
  };
  await cluster.client.patch(installPlans, found.metadata, patch);
  return true;
}

/** Approving one of these would do nothing. Ask only once every group has had its chance to take one. */
export function deadPlans(namespace: string, cluster: Cluster): InstallPlan[] {
  const open = openPlans(namespace, cluster);
  const isRestored = (plan: InstallPlan) =>
    !plan.status && bundlesOf(plan).length > 0 && !open.includes(plan);
  return cluster.plans
    .inNamespace(namespace)
    .filter((plan) => isRestored(plan) || (isOlmsPending(plan) && plan.status?.phase === 'RequiresApproval'));
}

function isOlmsPending({ metadata, spec, status }: InstallPlan): boolean {
  const isPending = status?.phase ? !['Complete', 'Failed'].includes(status.phase) : !spec.approved;
  return isPending && !metadata.deletionTimestamp && metadata.annotations?.[INTENT_ANNOTATION] === undefined;
}
