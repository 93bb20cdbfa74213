// The match condition that keeps an operator's admission webhooks from being called for the operator's own objects. A first
// install writes those before any webhook is registered. Without the condition, a dead webhook would block its own fix.
import { COMPONENT_PREFIX, componentLabel, MANAGED_LABEL } from '../../api/labels.ts';
import { operatorRevisions } from '../../api/operator-revision.ts';
import { describedApis } from '../../catalog/csv-properties.ts';
import { interceptionsOf } from '../../check/policy/webhooks.ts';
import { LEASE_NAME } from '../../kube/lease.ts';
import { RBAC_GROUP } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { splitApiVersion } from '../../meta/resource.ts';
import { asText, recordAt, recordsAt } from '../../meta/strings.ts';
import { isJob, isLongRunning } from '../../meta/workloads.ts';
import type { Installation, Rendered } from '../../render/installation.ts';
import { compareText } from '../../text/prose.ts';

const CONDITION = 'operator-steward.io/own-objects';
/** Beside the old version's condition, until the configuration itself is the new version's. */
const SUCCESSORS_CONDITION = `${CONDITION}-next`;

export interface Exemption {
  /** CEL that is false for the requests which install and run the release. It must never fail to evaluate. */
  expression: string;
  /** The operator's own API groups. Its custom resources always pass through its webhooks. */
  ownGroups: string[];
}

/** JSON's strings and lists are valid CEL, so no name can end a string early. */
const cel = (value: unknown) => JSON.stringify(value);

/** Only Steward and a cluster's admins may write a revision. */
export const BY_STEWARD = `authorizer.group(${cel(splitApiVersion(operatorRevisions.apiVersion).group)}).resource(${cel(operatorRevisions.plural)}).check("update").allowed()`;

export function selfExemptionOf(installation: Installation, objects: Rendered[]): Exemption {
  const { csv, bundle, package: packageName, scope } = installation;
  const { namespace, serviceAccount } = scope;
  const groups = [...describedApis(csv, 'owned'), ...(bundle?.crds ?? []).map(({ spec }) => spec)].map(
    (api) => api.group,
  );
  const ownGroups = [...new Set(groups)].sort();
  const labelled = (test: string) =>
    `[object, oldObject].exists(o, o != null && has(o.metadata) && has(o.metadata.labels) && ${test})`;
  const inNamespace = `has(request.namespace) && request.namespace == ${cel(namespace)}`;
  const user = 'request.userInfo.username';

  const [label] = Object.keys(componentLabel(packageName, namespace));
  const ofOperator = label
    ? labelled(`${cel(label)} in o.metadata.labels`)
    : `(${inNamespace} || !has(request.namespace)) && ${labelled(`${cel(MANAGED_LABEL)} in o.metadata.labels`)}`;
  const writers = [
    `${inNamespace} && (${user} == "system:kube-controller-manager" || ${user}.startsWith("system:serviceaccount:kube-system:"))`,
    ...(serviceAccount ? [`${user} == ${cel(`system:serviceaccount:${namespace}:${serviceAccount}`)}`] : []),
  ];
  // Steward's Lease, an OperatorCondition's role, roles for users, stored bundles and backups have no operator's label.
  const ofNoOperator = `!${labelled(`o.metadata.labels.exists(k, k.startsWith(${cel(COMPONENT_PREFIX)}))`)}`;
  const stewardsOwn = [
    `request.resource.resource == "leases" && has(request.name) && request.name == ${cel(LEASE_NAME)}`,
    `request.resource.group == ${cel(RBAC_GROUP)} && (${inNamespace} || request.resource.resource == "clusterroles") && ${labelled(`${cel(MANAGED_LABEL)} in o.metadata.labels`)}`,
    'request.resource.resource == "secrets" && [object, oldObject].exists(o, o != null && has(o.type) && o.type.startsWith("operator-steward.io/"))',
  ];
  const pods = podLabelsOf(objects).map((labels) =>
    labels
      .map(
        ([key, value]) =>
          `${cel(key)} in o.metadata.labels && o.metadata.labels[${cel(key)}] == ${cel(value)}`,
      )
      .join(' && '),
  );
  const exempt = [
    `${ofOperator} && (${writers.join(' || ')})`,
    `(${ofOperator} || ${ofNoOperator} && (${stewardsOwn.join(' || ')})) && ${BY_STEWARD}`,
    ...(pods.length > 0
      ? [
          `${inNamespace} && request.resource.resource in ["pods", "replicasets", "controllerrevisions"] && ${labelled(`(${pods.join(' || ')})`)}`,
        ]
      : []),
  ];
  const inOwnApi = ownGroups.map((own) => `request.resource.group == ${cel(own)}`);
  return { expression: [...inOwnApi, `!(${exempt.join(' || ')})`].join(' || '), ownGroups };
}

function podLabelsOf(objects: Rendered[]): [string, string][][] {
  return objects
    .filter(({ object }) => isLongRunning(object) || isJob(object))
    .map(({ object }) => Object.entries(recordAt(object, 'spec', 'template', 'metadata', 'labels')))
    .filter((labels) => labels.length > 0)
    .map((labels) =>
      labels
        .map(([key, value]): [string, string] => [key, asText(value)])
        .sort(([a], [b]) => compareText(a, b)),
    );
}

/** The webhooks of a configuration that could be called for the operator's own objects. */
export function needingExemption(configuration: Manifest | undefined, { ownGroups }: Exemption): string[] {
  return recordsAt(configuration, 'webhooks')
    .filter((webhook) => interceptionsOf(webhook).some(({ group }) => !ownGroups.includes(group)))
    .map(({ name }) => asText(name));
}

/** A webhook that has an earlier release's exemption keeps that too. */
export function withExemption(configuration: Manifest, exemption: Exemption, names: string[]): Manifest {
  if (names.length === 0) return configuration;
  const webhooks = recordsAt(configuration, 'webhooks').map((webhook) => {
    const hasIt = recordsAt(webhook, 'matchConditions').some(
      ({ expression }) => expression === exemption.expression,
    );
    if (hasIt || !names.includes(asText(webhook.name))) return webhook;
    const conditions = recordsAt(webhook, 'matchConditions').filter(
      ({ name }) => name !== SUCCESSORS_CONDITION,
    );
    const name = conditions.some((one) => one.name === CONDITION) ? SUCCESSORS_CONDITION : CONDITION;
    return { ...webhook, matchConditions: [...conditions, { name, expression: exemption.expression }] };
  });
  return { ...configuration, webhooks };
}
