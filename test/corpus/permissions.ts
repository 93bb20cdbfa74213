// What an account may do, by the API server's word, and what it is due, by a reading of the bundle's own
// manifests that shares no code with rendering. Both are sets of single permissions, such as "get pods".
import { rulesReviews } from '../../src/meta/builtin.ts';

function permissionsIn(rules: any[]): string[] {
  return rules.flatMap(({ verbs, apiGroups, resources, resourceNames, nonResourceURLs }) => {
    const names = resourceNames?.length ? resourceNames.map((name) => ` named ${name}`) : [''];
    const objects = (apiGroups ?? []).flatMap((group) =>
      (resources ?? []).flatMap((resource) => names.map((name) => `${resource}.${group ?? ''}${name}`)),
    );
    return verbs.flatMap((verb) =>
      [...objects, ...(nonResourceURLs ?? [])].map((object) => `${verb} ${object}`),
    );
  });
}

export async function grantedPermissions(client, { namespace, name }, place): Promise<string[]> {
  const { apiVersion, kind } = rulesReviews;
  const { status } = await client
    .as({ user: `system:serviceaccount:${namespace}:${name}` })
    .create(rulesReviews, { apiVersion, kind, metadata: {}, spec: { namespace: place } });
  return permissionsIn([...(status.resourceRules ?? []), ...(status.nonResourceRules ?? [])]);
}

/** `targets` is absent for all namespaces. */
export async function duePermissions(cluster, manifests, { account, place, targets }): Promise<string[]> {
  const csv = manifests.find(({ kind }) => kind === 'ClusterServiceVersion');
  const due = [
    ...declaredRules(csv, { account, place, targets }),
    ...(await servingRules(cluster, csv, account, place)),
    ...(await shippedRules(cluster, manifests, account, place)),
  ];
  return permissionsIn(due);
}

function declaredRules({ metadata, spec }, { account, place, targets }) {
  const own = (list) => (list ?? []).filter(({ serviceAccountName }) => serviceAccountName === account.name);
  const { permissions, clusterPermissions } = spec.install.spec;
  const [namespaced, clusterWide] = [own(permissions), own(clusterPermissions)];
  const isHome = place === account.namespace;
  const isInScope = isHome || !targets || targets.includes(place);
  const isAnonymous = !permissions?.length && !clusterPermissions?.length;
  const isOperator = isAnonymous ? account.name === 'default' : namespaced.length + clusterWide.length > 0;
  const watchNamespaces = { verbs: ['get', 'list', 'watch'], apiGroups: [''], resources: ['namespaces'] };
  const writeCondition = {
    verbs: ['get', 'update', 'patch'],
    apiGroups: ['operators.coreos.com'],
    resources: ['operatorconditions'],
    resourceNames: [metadata.name],
  };
  return [
    ...[...clusterWide, ...(isInScope ? namespaced : [])].flatMap(({ rules }) => rules ?? []),
    ...(!targets && namespaced.length > 0 ? [watchNamespaces] : []),
    ...(isHome && isOperator ? [writeCondition] : []),
  ];
}

/** A Deployment that the API server calls may read its certificate, and ask who is calling. */
async function servingRules(cluster, { spec }, account, place) {
  const called = [...(spec.webhookdefinitions ?? []), ...(spec.apiservicedefinitions?.owned ?? [])];
  const servers = spec.install.spec.deployments.filter(({ name, spec: { template } }) => {
    const runsAs = template.spec.serviceAccountName || template.spec.serviceAccount || 'default';
    return runsAs === account.name && called.some(({ deploymentName }) => deploymentName === name);
  });
  if (servers.length === 0) return [];
  const resourceNames = servers.map(({ name }) => `${name.replaceAll('.', '-')}-service-cert`);
  const reader = await cluster.in('kube-system').get('Role', 'extension-apiserver-authentication-reader');
  return [
    ...(await cluster.get('ClusterRole', 'system:auth-delegator')).rules,
    ...(place === 'kube-system' ? reader.rules : []),
    ...(place === account.namespace
      ? [{ verbs: ['get'], apiGroups: [''], resources: ['secrets'], resourceNames }]
      : []),
  ];
}

async function shippedRules(cluster, manifests, { name, namespace }, place) {
  const groups = ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`];
  const isSubject = (subject) =>
    subject.kind === 'Group'
      ? groups.includes(subject.name)
      : subject.kind === 'ServiceAccount' &&
        subject.name === name &&
        (subject.namespace || namespace) === namespace;
  const lastOf = (type, named) =>
    manifests.findLast(({ kind, metadata }) => kind === type && metadata.name === named);
  const bindings = manifests
    .filter(({ kind }) => kind === 'ClusterRoleBinding' || (kind === 'RoleBinding' && place === namespace))
    .filter((binding) => binding === lastOf(binding.kind, binding.metadata.name))
    .filter(({ subjects }) => subjects?.some(isSubject));
  const roles = bindings.map(async ({ roleRef }) => {
    const shipped = lastOf(roleRef.kind, roleRef.name);
    return shipped && !shipped.aggregationRule
      ? shipped
      : cluster.in(namespace).get(roleRef.kind, roleRef.name);
  });
  return (await Promise.all(roles)).flatMap((role) => role?.rules ?? []);
}
