// The roles through which people use an operator's APIs.
import { MANAGED, ownerLabels } from '../api/labels.ts';
import { fnv1a, sha224Base62 } from '../api/olm-hash.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import { type DescribedApi, describedApis } from '../catalog/csv-properties.ts';
import { formatApi } from '../catalog/properties.ts';
import { clusterRoles, crds, type PolicyRule, RBAC_GROUP } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { splitApiVersion, typeOf } from '../meta/resource.ts';
import type { Installation, Rendered } from './installation.ts';

const VERBS = {
  admin: ['*'],
  edit: ['create', 'update', 'patch', 'delete'],
  view: ['get', 'list', 'watch'],
};

const groupLabel = (api: string, level: string) =>
  `olm.opgroup.permissions/aggregate-to-${fnv1a(api)}-${level}`;

export function renderUserRoles({ csv }: Installation): Rendered[] {
  return describedApis(csv, 'owned').flatMap((api) =>
    rolesFor(api).map((object): Rendered => ({
      purpose: api.crd ? 'userRole' : 'shipped',
      object,
      crd: api.crd,
    })),
  );
}

function rolesFor(api: DescribedApi): Manifest[] {
  const role = (suffix: string, level: string, rule: PolicyRule): Manifest => ({
    ...typeOf(clusterRoles),
    metadata: {
      name: `${api.crd ?? api.plural}-${api.version}-${suffix}`,
      labels: {
        ...MANAGED,
        [`${RBAC_GROUP}/aggregate-to-${level}`]: 'true',
        [groupLabel(formatApi(api), level)]: 'true',
      },
    },
    rules: [rule],
  });
  const levels = Object.entries(VERBS).map(([level, verbs]) =>
    role(level, level, { verbs, apiGroups: [api.group], resources: [api.plural] }),
  );
  if (!api.crd) return levels;
  const apiGroups = [splitApiVersion(crds.apiVersion).group];
  const readDefinition = { verbs: ['get'], apiGroups, resources: [crds.plural], resourceNames: [api.crd] };
  return [...levels, role('crdview', 'view', readDefinition)];
}

/** One role for each level, which aggregates that level of every API in the group. */
export function renderGroupRoles(group: OperatorGroup, apis: string[]): Manifest[] {
  const { name, namespace } = group.metadata;
  return Object.keys(VERBS).map((level) => ({
    ...typeOf(clusterRoles),
    metadata: {
      name: `olm.og.${name}.${level}-${sha224Base62(`${namespace}/${name}/${level}`)}`,
      labels: { ...MANAGED, ...ownerLabels(group) },
    },
    // With no API left, the rules that were aggregated earlier must be cleared explicitly.
    ...(apis.length === 0
      ? { rules: [] }
      : {
          aggregationRule: {
            clusterRoleSelectors: apis.map((api) => ({ matchLabels: { [groupLabel(api, level)]: 'true' } })),
          },
        }),
  }));
}
