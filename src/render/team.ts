// The objects that a TeamPolicy stands for: its members' permissions, and the guards that keep them within those.
import { availableOperators } from '../api/available-operator.ts';
import { GOVERNED_ANNOTATION, MANAGED, OWNER_LABELS, ownerLabels } from '../api/labels.ts';
import { operatorGroups } from '../api/operator-group.ts';
import { INTENT_ANNOTATION } from '../api/plan-intent.ts';
import { teamPolicies, type TeamPolicy } from '../api/team-policy.ts';
import { clusterRoles, RBAC_GROUP, roleBindings } from '../meta/builtin.ts';
import { shortened } from '../meta/hash.ts';
import type { Manifest, ObjectMeta } from '../meta/object.ts';
import { splitApiVersion, typeOf } from '../meta/resource.ts';
import { denyingPolicy } from './admission-policy.ts';

const OLM_GROUP = splitApiVersion(operatorGroups.apiVersion).group;
const READ = ['get', 'list', 'watch'];

const MEMBER_RULES = [
  {
    apiGroups: [OLM_GROUP],
    resources: ['subscriptions'],
    verbs: [...READ, 'create', 'update', 'patch', 'delete'],
  },
  { apiGroups: [OLM_GROUP], resources: ['installplans'], verbs: [...READ, 'update', 'patch', 'delete'] },
  { apiGroups: [OLM_GROUP], resources: ['clusterserviceversions'], verbs: [...READ, 'delete'] },
  {
    apiGroups: [OLM_GROUP],
    resources: ['catalogsources', 'operatorgroups', 'operatorconditions'],
    verbs: READ,
  },
  {
    apiGroups: [`packages.${OLM_GROUP}`],
    resources: ['packagemanifests', 'packagemanifests/icon', 'packagemanifests/details'],
    verbs: ['get', 'list'],
  },
  { apiGroups: [`packages.${OLM_GROUP}`], resources: ['packagemanifests/preview'], verbs: ['create'] },
  {
    apiGroups: [splitApiVersion(availableOperators.apiVersion).group],
    resources: [availableOperators.plural],
    verbs: READ,
  },
  { apiGroups: ['', 'events.k8s.io'], resources: ['events'], verbs: READ },
];

/** A permission in one namespace only may have come from an operator's role there, so only a cluster-wide one exempts a user. */
const LACKS_CLUSTER_WIDE_PERMISSION = {
  name: 'lacks-cluster-wide-right',
  expression: `!['patch', 'update'].exists(verb, authorizer.group(request.resource.group).resource(request.resource.resource).check(verb).allowed())`,
};

const NAMESPACE_UPDATES = {
  apiGroups: [''],
  resources: ['namespaces', 'namespaces/status', 'namespaces/finalize'],
  operations: ['UPDATE'],
};

const ONLY_APPROVES = [
  "request.resource.resource == 'installplans'",
  "request.operation == 'UPDATE'",
  "request.?subResource.orValue('') == ''",
  ...[
    'spec.clusterServiceVersionNames',
    'metadata.?ownerReferences',
    `metadata.?annotations[?'${INTENT_ANNOTATION}']`,
  ].map((field) => `object.${field} == oldObject.${field}`),
].join(' && ');

export function renderMemberRole(policy: TeamPolicy): Manifest {
  return { ...typeOf(clusterRoles), metadata: metadataFor(policy, 'member'), rules: MEMBER_RULES };
}

export function renderMembership(policy: TeamPolicy, namespace: string): Manifest[] {
  const subjects = (policy.spec.members ?? []).map(({ kind, name, namespace: home = namespace }) =>
    kind === 'ServiceAccount' ? { kind, name, namespace: home } : { kind, name, apiGroup: RBAC_GROUP },
  );
  const metadata = { ...metadataFor(policy, 'member'), namespace };
  const roleRef = { apiGroup: RBAC_GROUP, kind: clusterRoles.kind, name: metadata.name };
  return subjects.length > 0 ? [{ ...typeOf(roleBindings), metadata, roleRef, subjects }] : [];
}

/** RBAC cannot keep someone who may do anything in a namespace from relabelling it, or from forging Steward's records there. */
export function renderGuards(policy: TeamPolicy): Manifest[] {
  const { namespaceSelector } = policy.spec;
  const keys = [
    ...Object.keys(namespaceSelector.matchLabels ?? {}),
    ...(namespaceSelector.matchExpressions ?? []).map(({ key }) => key),
  ];
  const records = ['clusterserviceversions', 'installplans'];
  const statuses = [...records, 'subscriptions', 'operatorgroups', 'catalogsources'].map(
    (resource) => `${resource}/status`,
  );
  return [
    ...guard(metadataFor(policy, 'labels'), {
      rule: NAMESPACE_UPDATES,
      expression: `${JSON.stringify(keys)}.all(key, object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])`,
      message: 'A TeamPolicy selects by this label, so only the platform team may change it.',
    }),
    ...guard(metadataFor(policy, 'records'), {
      rule: {
        apiGroups: [OLM_GROUP],
        resources: [...records, ...statuses],
        operations: ['CREATE', 'UPDATE'],
      },
      namespaceSelector,
      expression: ONLY_APPROVES,
      message: `Under TeamPolicy ${policy.metadata.name}, only Steward writes this. Change the Subscription, or approve its InstallPlan.`,
    }),
  ];
}

/** No policy owns this guard, because the annotation matters most once the policy is gone. */
export function renderAnnotationGuard(): Manifest[] {
  const field = `metadata.?annotations[?'${GOVERNED_ANNOTATION}']`;
  return guard(
    { name: 'steward-governed-namespaces', labels: { ...MANAGED, [OWNER_LABELS.kind]: teamPolicies.kind } },
    {
      rule: NAMESPACE_UPDATES,
      expression: `object.${field} == oldObject.${field}`,
      message: `The annotation ${GOVERNED_ANNOTATION} keeps a TeamPolicy's limits in force, so only the platform team may change it.`,
    },
  );
}

interface Guard {
  rule: object;
  namespaceSelector?: object;
  expression: string;
  message: string;
}

function guard(metadata: ObjectMeta, { rule, namespaceSelector, expression, message }: Guard): Manifest[] {
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: { namespaceSelector, resourceRules: [{ ...rule, apiVersions: ['*'] }] },
    matchConditions: [LACKS_CLUSTER_WIDE_PERMISSION],
    validations: [{ expression, message, reason: 'Forbidden' }],
  };
  return denyingPolicy(metadata, spec);
}

function metadataFor(policy: TeamPolicy, suffix: string): ObjectMeta {
  const { name, uid = '' } = policy.metadata;
  return {
    name: `steward-team-${shortened(name, 200)}-${suffix}`,
    labels: { ...MANAGED, ...ownerLabels(policy) },
    ownerReferences: [{ ...typeOf(policy), name, uid }],
  };
}
