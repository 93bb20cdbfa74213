// Removes from a cluster the finalizers and team objects that need a running Steward. Operators and their revisions stay.
import { csvs } from '../../api/csv.ts';
import { COPIED_FROM_LABEL, OLM_CSV_FINALIZER, OWNER_LABELS, REMOVAL_FINALIZER } from '../../api/labels.ts';
import { subscriptions } from '../../api/subscription.ts';
import { teamPolicies } from '../../api/team-policy.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { dropFinalizer } from '../../kube/finalizers.ts';
import {
  admissionPolicies,
  admissionPolicyBindings,
  clusterRoles,
  type PolicyRule,
  roleBindings,
} from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import { describe, type Resource, splitApiVersion } from '../../meta/resource.ts';
import { inParallel } from '../../parallel.ts';
import { DELETION_GUARD } from '../../render/deletion-guard.ts';

/** Members' permissions are deleted first: without the admission policies they would allow more than was meant. */
const TEAM_KINDS = [roleBindings, clusterRoles, admissionPolicyBindings, admissionPolicies];

export interface Task {
  description: string;
  run: () => Promise<unknown>;
}

export function ruleFor(
  { apiVersion, plural }: Resource<KubeObject>,
  verbs: string[],
  name?: string,
): PolicyRule {
  return {
    apiGroups: [splitApiVersion(apiVersion).group],
    resources: [plural],
    resourceNames: name ? [name] : undefined,
    verbs,
  };
}

/** The permissions that a teardown needs. */
export const TEARDOWN_RULES: PolicyRule[] = [
  ruleFor(subscriptions, ['get', 'list', 'patch']),
  ruleFor(csvs, ['get', 'list', 'patch', 'delete']),
  ...TEAM_KINDS.map((resource) => ruleFor(resource, ['list', 'delete'])),
  ruleFor(teamPolicies, ['list']),
  { ...ruleFor(teamPolicies, ['patch']), resources: [`${teamPolicies.plural}/status`] },
];

/** Each stage must be done before the next. If Steward is installed again, it restores all that these tasks remove. */
export async function planTeardown(client: KubeClient, { isOlmLive = false } = {}): Promise<Task[][]> {
  const list = async <T extends KubeObject>(kind: Resource<T>, labelSelector?: string, metadataOnly = true) =>
    (await client.list(kind, { labelSelector, metadataOnly }).catch(ignoring(404))) ?? [];
  const finalizerRemovals = async (resource: Resource<KubeObject>, finalizer: string) =>
    (await list(resource, `!${COPIED_FROM_LABEL}`))
      .filter(({ metadata }) => metadata.finalizers?.includes(finalizer))
      .map((object) => ({
        description: `take the finalizer off ${describe(object)}`,
        async run() {
          const { uid, deletionTimestamp } = object.metadata;
          // Kubernetes would otherwise delete the operator, and all that it has created, with nothing saved.
          if (resource === csvs && deletionTimestamp)
            await client.delete(csvs, object.metadata, { uid, propagation: 'Orphan' });
          await dropFinalizer(client, resource, object, finalizer);
        },
      }));
  const deletions = async (
    resource: Resource<KubeObject>,
    { labelSelector, name }: Partial<Record<'labelSelector' | 'name', string>>,
  ) =>
    (await list(resource, labelSelector))
      .filter(({ metadata }) => name === undefined || metadata.name === name)
      .map((object) => deletionOf(client, resource, object));
  // A TeamPolicy has conditions only while its admission policies are in place.
  const resets = async () =>
    (await list(teamPolicies, undefined, false))
      .filter(({ status }) => status?.conditions)
      .map((policy) => ({
        description: `clear the status of ${describe(policy)}`,
        run: () => client.patch(teamPolicies, policy.metadata, { status: null }, { subresource: 'status' }),
      }));

  return Promise.all([
    finalizerRemovals(subscriptions, REMOVAL_FINALIZER),
    finalizerRemovals(csvs, REMOVAL_FINALIZER),
    // With OLM gone, nothing but Steward removes OLM's finalizer.
    isOlmLive ? Promise.resolve([]) : finalizerRemovals(csvs, OLM_CSV_FINALIZER),
    resets(),
    ...TEAM_KINDS.map((resource) =>
      deletions(resource, { labelSelector: `${OWNER_LABELS.kind}=${teamPolicies.kind}` }),
    ),
    ...[admissionPolicyBindings, admissionPolicies].map((resource) =>
      deletions(resource, { name: DELETION_GUARD }),
    ),
  ]);
}

export function deletionOf(client: KubeClient, resource: Resource<KubeObject>, object: KubeObject): Task {
  const { metadata } = object;
  return {
    description: `delete ${describe(object)}`,
    run: () => client.delete(resource, metadata, { uid: metadata.uid }),
  };
}

export async function runTasks(stages: Task[][]): Promise<void> {
  for (const stage of stages) await inParallel(stage, ({ run }) => run().catch(ignoring(404)));
}

/** The role that lets the leader clean up after Steward's own permissions have been deleted. */
export const REMOVAL_ROLE = 'steward-removal';
