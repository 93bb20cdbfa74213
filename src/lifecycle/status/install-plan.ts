import { csvs } from '../../api/csv.ts';
import type { InstallPlan, InstallPlanStatus, PlanPhase, Step } from '../../api/install-plan.ts';
import { bundlesOf, type PlannedBundle } from '../../api/plan-intent.ts';
import { subscriptions } from '../../api/subscription.ts';
import { dated, timestamp } from '../../meta/conditions.ts';
import type { KubeObject } from '../../meta/object.ts';
import { joinApiVersion, splitApiVersion } from '../../meta/resource.ts';
import { dependencySubscription } from '../../plan/planner.ts';
import { type Arrival, installationOf } from '../../plan/release.ts';
import type { Purpose } from '../../render/installation.ts';
import { render } from '../../render/render.ts';
import type { Cluster } from '../../state/cluster.ts';

/** What OLM lists too. The rest follows from the CSV. */
const LISTED: Purpose[] = ['crd', 'account', 'rights', 'shipped'];

export interface Outcome {
  phase: PlanPhase;
  message?: string;
  /** Why it has failed or, while it waits for approval, why it would. */
  objection?: { reason: string; message: string; missingRights?: string };
}

/** What passes over a plan have found out. */
export interface Findings extends Pick<InstallPlanStatus, 'changes' | 'migration'> {
  steps?: Step[];
}

/** Steps name their objects and hold no manifest, so a plan stays small however large its bundles. */
export function stepsOf(planned: PlannedBundle, arrival: Arrival, plan: InstallPlan): Step[] {
  const { namespace } = plan.metadata;
  const listed = render(installationOf(arrival))
    .objects.filter(
      ({ purpose, object }) =>
        LISTED.includes(purpose) && (object.metadata.namespace ?? namespace) === namespace,
    )
    .map(({ object }) => object);
  const generated = planned.subscriptions.length === 0 ? [dependencySubscription(planned, plan)] : [];
  return [arrival.csv, ...listed, ...generated].map(({ apiVersion, kind, metadata }: KubeObject) => ({
    resolving: planned.name,
    status: 'Unknown',
    resource: {
      ...splitApiVersion(apiVersion),
      kind,
      name: metadata.name,
      sourceName: planned.catalog.name,
      sourceNamespace: planned.catalog.namespace,
      manifest: kind === csvs.kind ? JSON.stringify({ digest: planned.digest }) : undefined,
    },
  }));
}

export function statusOf(
  plan: InstallPlan,
  { phase, message, objection }: Outcome,
  { steps, ...findings }: Findings,
  cluster: Cluster,
): InstallPlanStatus {
  const previous = plan.status;
  const type = phase === 'RequiresApproval' ? 'Preflight' : 'Installed';
  const verdicts =
    phase === 'Installing'
      ? []
      : [
          {
            type,
            status: objection ? 'False' : 'True',
            reason: objection?.reason,
            message: objection?.message,
          },
        ];
  const conditions = dated(verdicts, previous?.conditions).map((condition) => ({
    ...condition,
    lastUpdateTime: condition.lastTransitionTime,
  }));
  return {
    ...findings,
    phase,
    message,
    missingRights: objection?.missingRights,
    catalogSources: [...new Set(bundlesOf(plan).map(({ catalog }) => catalog.name))],
    startTime: previous?.startTime ?? (plan.spec.approved ? timestamp() : undefined),
    plan:
      phase === 'Complete'
        ? steps?.map((step) => ({ ...step, status: resultOf(step, plan, cluster) }))
        : steps,
    conditions: conditions.length > 0 ? conditions : undefined,
  };
}

function resultOf(
  { resource: { group, version, kind, name } }: Step,
  { metadata }: InstallPlan,
  cluster: Cluster,
): string {
  if (kind === csvs.kind || kind === subscriptions.kind) return 'Created';
  const live = cluster.objects.find({
    apiVersion: joinApiVersion(group, version),
    kind,
    metadata: { name, namespace: metadata.namespace },
  });
  if (!live) return 'NotCreated';
  return (live.metadata.creationTimestamp ?? '') < (metadata.creationTimestamp ?? '') ? 'Present' : 'Created';
}
