// Installs or upgrades Steward. Every step is safe to repeat.
import { diagnose, rolloutOf } from '../check/health.ts';
import type { KubeClient } from '../kube/client.ts';
import { apiServices, deployments, pods } from '../meta/builtin.ts';
import { conditionOf } from '../meta/conditions.ts';
import { isKind } from '../meta/resource.ts';
import { formatSelector } from '../meta/selector.ts';
import { refuseIfAny } from './checks.ts';
import { FIELD_MANAGER, type SetupPlan } from './plan.ts';
import { NAME } from './settings.ts';
import { until, type WaitOptions } from './waiting.ts';

/** Applies, and waits unless `timeout` is 0. */
export async function applySetup(client: KubeClient, plan: SetupPlan, wait: WaitOptions): Promise<void> {
  refuseIfAny(plan.obstacles);
  // Even what is unchanged is applied, so that a field which a later release drops is known to be ours.
  for (const { resource, object } of plan.steps)
    await client.apply(resource, object, { fieldManager: FIELD_MANAGER, metadataOnly: true });
  if (wait.timeout === 0) return;

  const { namespace } = plan.settings;
  const advice = `It is applied, and may yet start. See: kubectl -n ${namespace} logs deployment/${NAME}`;
  await until(() => whyNotReady(client, plan), { ...wait, advice });
}

async function whyNotReady(client: KubeClient, { settings, steps }: SetupPlan): Promise<string | undefined> {
  const { namespace } = settings;
  const deployment = await client.get(deployments, { namespace, name: NAME });
  if (!deployment) return `Deployment ${namespace}/${NAME} is missing`;
  const { updatedReplicas = 0, availableReplicas = 0 } = deployment.status ?? {};
  if (
    rolloutOf(deployment) !== 'available' ||
    Math.min(updatedReplicas, availableReplicas) < settings.replicas
  ) {
    const found = await client.list(pods, {
      namespace,
      labelSelector: formatSelector(deployment.spec.selector),
    });
    // The advice that follows the cause is for a Subscription's owner.
    const cause = diagnose(deployment, found)?.replace(/\. [^.]*spec\.config.*$/, '');
    return `Steward is not running yet${cause ? `: ${cause}` : ''}`;
  }
  for (const { object } of steps) {
    if (!isKind(object, apiServices)) continue;
    const available = conditionOf(
      (await client.get(apiServices, object.metadata))?.status?.conditions,
      'Available',
    );
    if (available?.status !== 'True')
      return `The API server cannot reach the PackageManifest API on port 8443 of the pods (${available?.reason ?? 'not tried yet'})`;
  }
  return undefined;
}
