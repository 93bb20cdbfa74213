// Judges the rendered objects of an install against a TeamPolicy. It goes by their content alone, since a patch
// or an edit of the CSV can have made any of them into anything.
import type { Scope } from '../../api/scope.ts';
import { type Crd, crds, isWebhookConfiguration } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { describe, groupKindOf, isKind, splitApiVersion } from '../../meta/resource.ts';
import { isAmbiguous, isRole, isRoleBinding } from '../rbac.ts';
import { uncovered } from '../rules.ts';
import type { Breach } from './breach.ts';
import { grantBreaches } from './grants.ts';
import type { Judging } from './judging.ts';
import { webhookBreaches } from './webhooks.ts';

/** What the bundles of OLM may ship in a namespace, and what runs an operator. */
const ORDINARY_KINDS = new Set([
  'ConfigMap',
  'Secret',
  'Service',
  'ServiceAccount',
  'Deployment.apps',
  'StatefulSet.apps',
  'DaemonSet.apps',
  'Job.batch',
  'NetworkPolicy.networking.k8s.io',
  'PodDisruptionBudget.policy',
  'OperatorCondition.operators.coreos.com',
  'PodMonitor.monitoring.coreos.com',
  'PrometheusRule.monitoring.coreos.com',
  'ServiceMonitor.monitoring.coreos.com',
  'VerticalPodAutoscaler.autoscaling.k8s.io',
]);
const KUBERNETES_GROUP = /(^|\.)(k8s|kubernetes)\.io$|^operators\.coreos\.com$|^operator-steward\.io$/;

export function objectBreaches(judging: Judging): Breach[] {
  return [...grantBreaches(judging), ...judging.objects.flatMap((object) => breachesOf(object, judging))];
}

function breachesOf(object: Manifest, judging: Judging): Breach[] {
  const breach = (needs: Breach['needs']) => [{ objects: [object], needs }];
  const { metadata, ...body } = object;
  const isRbac = isRole(object) || isRoleBinding(object);
  if ((isRbac || isWebhookConfiguration(object)) && isAmbiguous(body)) {
    return breach(`${describe(object)} has two fields that differ only in case. Remove one.`);
  }
  if (isRbac) {
    const isAway = metadata.namespace !== undefined && !judging.isTeams(metadata.namespace);
    return isAway && !judging.isCurated
      ? breach(`${describe(object)} is outside the team's namespaces.`)
      : [];
  }
  if (isKind(object, crds)) return judging.isCurated ? [] : crdFaults(object, judging.scope).flatMap(breach);

  if (!metadata.namespace) {
    const { clusterObjects = [] } = judging.policy.spec;
    if (clusterObjects.includes(object.kind) || clusterObjects.includes(groupKindOf(object))) return [];
    return isWebhookConfiguration(object) ? webhookBreaches(object, judging) : breach({ kind: object.kind });
  }
  const isAtHome = judging.isTeams(metadata.namespace);
  const isOwnKind = judging.crds.some(
    ({ spec }) => `${spec.names.kind}.${spec.group}` === groupKindOf(object),
  );
  const resource = judging.resourceOf(object);
  if (!resource || (isAtHome && (isOwnKind || ORDINARY_KINDS.has(groupKindOf(object))))) return [];

  // Anything else is written only where the operator itself might be allowed to write it.
  const { namespaced = [], cluster = [] } = judging.policy.spec.permissions ?? {};
  const create = {
    apiGroups: [splitApiVersion(object.apiVersion).group],
    resources: [resource.plural],
    verbs: ['create'],
  };
  const rules = uncovered([create], isAtHome ? [...namespaced, ...cluster] : cluster);
  return rules.length > 0 ? breach({ level: isAtHome ? 'namespaced' : 'cluster', rules }) : [];
}

/** The roles for a CRD's users would open a namesake that is built in, and its webhook is called by the API server. */
function crdFaults({ metadata, spec }: Crd, { namespace }: Scope): string[] {
  const callsElsewhere =
    spec.conversion?.strategy === 'Webhook' &&
    spec.conversion.webhook?.clientConfig?.service?.namespace !== namespace;
  return [
    ...(KUBERNETES_GROUP.test(spec.group)
      ? [`CRD ${metadata.name} is in a group that a team's own catalog may not extend.`]
      : []),
    ...(callsElsewhere
      ? [`CRD ${metadata.name} converts through a server outside namespace ${namespace}.`]
      : []),
  ];
}
