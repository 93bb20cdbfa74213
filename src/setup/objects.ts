// Steward's own objects: the one source of deploy/, of the chart, and of what `steward setup` applies.
import { PACKAGES_API_SERVICE, PACKAGES_GROUP } from '../api/package-manifest.ts';
import {
  apiServices,
  clusterRoleBindings,
  clusterRoles,
  deployments,
  disruptionBudgets,
  namespaces,
  networkPolicies,
  RBAC_GROUP,
  serviceAccounts,
  services,
} from '../meta/builtin.ts';
import type { KubeObject, Manifest, ObjectMeta } from '../meta/object.ts';
import { isKind, type Resource, typeOf } from '../meta/resource.ts';
import { packageVersion } from '../package.ts';
import { managerDeployment, PORTS } from './deployment.ts';
import { MANAGER_RULES, VIEWER_RULES } from './permissions.ts';
import { NAME, SELECTOR, type Settings } from './settings.ts';

export const VERSION_LABEL = 'app.kubernetes.io/version';

const RESOURCES: Resource<KubeObject>[] = [
  namespaces,
  serviceAccounts,
  clusterRoles,
  clusterRoleBindings,
  services,
  deployments,
  disruptionBudgets,
  networkPolicies,
  apiServices,
];

export function resourceOf(object: KubeObject): Resource<KubeObject> {
  const resource = RESOURCES.find((candidate) => isKind(object, candidate));
  if (!resource) throw new Error(`${object.kind} is not among the kinds that Steward is made of`);
  return resource;
}

export function isStewards({ metadata }: KubeObject): boolean {
  return Object.entries(SELECTOR).every(([key, value]) => metadata.labels?.[key] === value);
}

export function metadataOf(name: string, namespace?: string, labels = {}): ObjectMeta {
  return { name, namespace, labels: { ...SELECTOR, [VERSION_LABEL]: packageVersion(), ...labels } };
}

export function stewardNamespace(name: string): Manifest {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  return { ...typeOf(namespaces), metadata: metadataOf(name, undefined, labels) };
}

/** In the order to apply them. The CRDs and the global namespace are left out, so that no removal reaches them. */
export function stewardObjects(settings: Settings): Manifest[] {
  const metadata = metadataOf(NAME, settings.namespace);
  return [
    {
      ...typeOf(serviceAccounts),
      metadata: { ...metadata, annotations: settings.serviceAccountAnnotations },
    },
    ...rbac(settings),
    ...network(metadata),
    managerDeployment(metadata, settings),
    {
      ...typeOf(disruptionBudgets),
      metadata,
      spec: {
        selector: { matchLabels: SELECTOR },
        maxUnavailable: 1,
        unhealthyPodEvictionPolicy: 'AlwaysAllow',
      },
    },
    {
      ...typeOf(apiServices),
      metadata: metadataOf(PACKAGES_API_SERVICE),
      // The manager adds the caBundle.
      spec: {
        group: PACKAGES_GROUP,
        version: 'v1',
        groupPriorityMinimum: 2000,
        versionPriority: 15,
        service: { namespace: settings.namespace, name: NAME, port: 443 },
      },
    },
  ];
}

function rbac({ namespace }: Settings): Manifest[] {
  return [
    { ...typeOf(clusterRoles), metadata: metadataOf(NAME), rules: MANAGER_RULES.map(({ rule }) => rule) },
    {
      ...typeOf(clusterRoleBindings),
      metadata: metadataOf(NAME),
      roleRef: { apiGroup: RBAC_GROUP, kind: clusterRoles.kind, name: NAME },
      subjects: [{ kind: serviceAccounts.kind, name: NAME, namespace }],
    },
    {
      ...typeOf(clusterRoles),
      metadata: metadataOf(`${NAME}-view`, undefined, { [`${RBAC_GROUP}/aggregate-to-view`]: 'true' }),
      rules: VIEWER_RULES,
    },
  ];
}

function network(metadata: ObjectMeta): Manifest[] {
  const ports = [
    { name: 'packages', port: 443, targetPort: 'packages' },
    { name: 'metrics', port: PORTS.metrics, targetPort: 'metrics' },
  ];
  return [
    { ...typeOf(services), metadata, spec: { selector: SELECTOR, ports } },
    {
      ...typeOf(networkPolicies),
      metadata,
      // No selector can name the API server or a registry. Egress is allowed outright, for namespaces that deny it.
      spec: {
        podSelector: { matchLabels: SELECTOR },
        policyTypes: ['Ingress', 'Egress'],
        ingress: [{ ports: Object.values(PORTS).map((port) => ({ protocol: 'TCP', port })) }],
        egress: [{}],
      },
    },
  ];
}
