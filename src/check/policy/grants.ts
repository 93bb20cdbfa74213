// What an install's roles and bindings would grant beyond a TeamPolicy.
import { crds, isRole, isRoleBinding, type PolicyRule } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { splitApiVersion } from '../../meta/resource.ts';
import { matches } from '../../meta/selector.ts';
import { EVERYTHING, findRole, roleNamedBy, rulesOf } from '../rbac.ts';
import { uncovered } from '../rules.ts';
import type { Breach, Level } from './breach.ts';
import type { Judging } from './judging.ts';

export function grantBreaches(judging: Judging): Breach[] {
  const { objects } = judging;
  const bindings = objects.filter(isRoleBinding);
  const bound = new Set(bindings.map((binding) => findRole(roleNamedBy(binding), objects)));
  const isBound = (role: Manifest) => bound.has(judging.copyOf(role) ?? role);
  const written = objects.filter((object) => isRole(object) && judging.isWritten(object));
  return [
    ...bindings.flatMap((binding) => bindingBreaches(binding, judging)),
    ...written.flatMap((role) => roleBreaches(role, isBound(role), judging)),
  ];
}

function bindingBreaches(binding: Manifest, judging: Judging): Breach[] {
  const name = roleNamedBy(binding);
  const [named, existing] = [findRole(name, judging.objects), judging.existingRole(name)];
  const own = named && judging.isWritten(named) && judging.isThereFor(named, binding) ? named : undefined;
  const objects = own ? [binding, own] : [binding];
  // A role that does not exist could come to hold anything.
  const isDangling = !own && !existing;
  const rules = isDangling ? EVERYTHING : [own, existing].flatMap((role) => (role ? rulesOf(role) : []));
  return excess(rules, binding.metadata.namespace, judging).map((needs) => ({
    objects,
    needs,
    ...(isDangling && { isIdle: true }),
  }));
}

/** A role is judged by itself too, since a binding that is not this install's may refer to it. */
function roleBreaches(role: Manifest, isBound: boolean, judging: Judging): Breach[] {
  const { namespace, labels = {} } = role.metadata;
  const objects = [role];
  const rules =
    !namespace && judging.isForUsers(role) ? uncovered(rulesOf(role), rightsOfUsers(judging)) : rulesOf(role);
  const isGathered =
    !namespace &&
    (Object.keys(labels).some((key) => key.includes('aggregate-to-')) ||
      judging.aggregating.some((selector) => matches(selector, labels)));
  if (isGathered && rules.length > 0) {
    // Its rules go to whoever holds the roles that gather it, in every namespace.
    const isAllowed = judging.policy.spec.clusterObjects?.includes(role.kind);
    return [...excess(rules, undefined, judging), ...(isAllowed ? [] : [{ kind: role.kind }])].map(
      (needs) => ({ objects, needs }),
    );
  }
  if (isBound && (namespace || judging.isAsShipped(role))) return [];
  return excess(rules, namespace, judging).map((needs) => ({ objects, needs, isIdle: !isBound }));
}

function rightsOfUsers(judging: Judging): PolicyRule[] {
  return judging.crds.flatMap(({ metadata, spec: { group, names } }) => [
    {
      apiGroups: [group],
      resources: ['', '/status', '/scale', '/finalizers'].map((part) => names.plural + part),
      verbs: ['*'],
    },
    {
      apiGroups: [splitApiVersion(crds.apiVersion).group],
      resources: [crds.plural],
      resourceNames: [metadata.name],
      verbs: ['get'],
    },
  ]);
}

/** Rights in a namespace that is not the team's count as rights anywhere. */
export function excess(
  rules: PolicyRule[],
  namespace: string | undefined,
  judging: Pick<Judging, 'policy' | 'isTeams' | 'scope' | 'allowances'>,
): { level: Level; rules: PolicyRule[] }[] {
  const { namespaced = [], cluster = [] } = judging.policy.spec.permissions ?? {};
  const isLocal = namespace !== undefined && judging.isTeams(namespace);
  const allowed = [
    ...cluster,
    ...(isLocal ? namespaced : []),
    ...(namespace === judging.scope.namespace ? judging.allowances : []),
  ];
  // A path is never in a namespace.
  const effective = namespace ? rules.map((rule) => ({ ...rule, nonResourceURLs: [] })) : rules;
  const missing = uncovered(effective, allowed);
  return missing.length > 0 ? [{ level: isLocal ? 'namespaced' : 'cluster', rules: missing }] : [];
}
