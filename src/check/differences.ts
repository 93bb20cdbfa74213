// What an upgrade changes that the person who approves it should know of.
import { isRoleBinding, type PolicyRule } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { imagesOf } from '../meta/workloads.ts';
import { findRole, roleNamedBy, rulesOf } from './rbac.ts';
import { uncovered } from './rules.ts';

const EVERYWHERE = 'cluster-wide';

/** What one binding gives. Of a role that is not among the objects, only the name is known. */
interface Grant {
  place: string;
  role: string;
  rules?: PolicyRule[];
}

/** Both sides are the rendered objects of an install. */
export function differences(before: Manifest[], after: Manifest[]) {
  const [imagesBefore, imagesAfter] = [imagesOf(before), imagesOf(after)];
  const [grantsBefore, grantsAfter] = [grantsOf(before), grantsOf(after)];
  return {
    imagesAdded: imagesAfter.filter((image) => !imagesBefore.includes(image)),
    imagesRemoved: imagesBefore.filter((image) => !imagesAfter.includes(image)),
    permissionsGained: beyond(grantsAfter, grantsBefore),
    permissionsLost: beyond(grantsBefore, grantsAfter),
  };
}

function grantsOf(objects: Manifest[]): Grant[] {
  return objects.filter(isRoleBinding).map((binding) => {
    const name = roleNamedBy(binding);
    const role = findRole(name, objects);
    return {
      place: binding.metadata.namespace ? `in ${binding.metadata.namespace}` : EVERYWHERE,
      role: `${name.kind} ${name.name}`,
      rules: role && !role.aggregationRule ? rulesOf(role) : undefined,
    };
  });
}

/** One line for each resource in each place, with the verbs that the other grants do not give. */
function beyond(grants: Grant[], others: Grant[]): string[] {
  const lines = [...new Set(grants.map(({ place }) => place))].flatMap((place) => {
    const here = grants.filter((grant) => grant.place === place);
    const reaching = others.filter((other) => other.place === place || other.place === EVERYWHERE);
    const unknown = here.filter(
      ({ role, rules }) => !rules && !reaching.some((other) => other.role === role),
    );
    const extra = uncovered(
      here.flatMap(({ rules }) => rules ?? []),
      reaching.flatMap(({ rules }) => rules ?? []),
    );
    return [...unknown.map(({ role }) => `all that ${role} grants`), ...extra.flatMap(describeRule)].map(
      (line) => `${place}: ${line}`,
    );
  });
  return [...new Set(lines)].sort();
}

function describeRule(rule: PolicyRule): string[] {
  return resourcesIn(rule).map((resource) => `${resource} (${rule.verbs.join(', ')})`);
}

/** As kubectl names them, such as `deployments.apps/scale`. */
export function resourcesIn({
  apiGroups = [],
  resources = [],
  resourceNames,
  nonResourceURLs = [],
}: PolicyRule): string[] {
  const names = resourceNames?.length ? ` named ${resourceNames.join(', ')}` : '';
  const named = apiGroups.flatMap((group) =>
    resources.map((resource) => (group ? resource.replace(/(?=\/)|$/, () => `.${group}`) : resource) + names),
  );
  return [...named, ...nonResourceURLs];
}
