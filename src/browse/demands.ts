// What a bundle would be granted and would run, read from the objects that installing it renders.
import type { Bundle, BundleContent } from '../catalog/model.ts';
import { resourcesIn } from '../check/differences.ts';
import { findRole, roleNamedBy, writtenRulesOf } from '../check/rbac.ts';
import { risksOf, risksOfRole } from '../check/risks.ts';
import { groupBy, uniqueBy } from '../collections.ts';
import { isRoleBinding, type PolicyRule } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { imagesOf } from '../meta/workloads.ts';
import { readBundle } from '../render/bundle.ts';
import { renderCsv } from '../render/csv.ts';
import { narrowedWebhooks } from '../render/irregularities.ts';
import { render } from '../render/render.ts';
import type { Permission } from './model.ts';

/** Bundles are rendered for their own namespace only, so any cluster-wide permission is one that the bundle itself asks for. */
const HOME = 'operator';
const SCOPE = { namespace: HOME, group: HOME, targets: [HOME], liveTargets: [HOME] };

export interface Demands {
  /** Cluster-wide ones first, and among each the risky ones first. */
  permissions: Permission[];
  images: string[];
  /** Set where a first install can use fewer modes than the CSV lists. */
  installModes?: Bundle['installModes'];
}

/** Throws a Blocker if the bundle could not be installed anywhere. */
export function demandsOf(entry: Bundle, { manifests }: BundleContent): Demands {
  const bundle = readBundle(manifests);
  const csv = renderCsv(bundle, entry, SCOPE);
  const installation = { csv, package: entry.package, bundle, scope: SCOPE, overrides: {} };
  const rendered = render(installation).objects;
  const objects = rendered.filter(({ purpose }) => purpose !== 'condition').map(({ object }) => object);
  const isGlobalOnly =
    entry.installModes?.includes('AllNamespaces') && narrowedWebhooks(rendered, installation);
  const granted = objects.filter(isRoleBinding).flatMap((binding) => grantedBy(binding, objects));
  const distinct = uniqueBy(granted, (one) => JSON.stringify([one.scope, one.resources, one.verbs]));
  const rank = ({ scope, risks }: Permission) => (scope === 'Cluster' ? 0 : 2) + (risks.length > 0 ? 0 : 1);
  return {
    permissions: distinct.sort((a, b) => rank(a) - rank(b)),
    images: imagesOf(objects),
    ...(isGlobalOnly && { installModes: ['AllNamespaces'] }),
  };
}

function grantedBy(binding: Manifest, objects: Manifest[]): Permission[] {
  const { namespace } = binding.metadata;
  const scope = namespace ? 'Namespace' : 'Cluster';
  const named = roleNamedBy(binding);
  const role = findRole(named, objects);
  const place = namespace && namespace !== HOME ? ` in ${namespace}` : '';
  if (!role || role.aggregationRule) {
    const risks = risksOfRole(named, role);
    return [{ scope, resources: [`all that ${named.kind} ${named.name} grants${place}`], verbs: [], risks }];
  }
  return writtenRulesOf(role)
    .flatMap((rule) => splitByRisk(rule, scope))
    .map((rule) => ({
      scope,
      rule,
      resources: resourcesIn(rule).map((resource) => resource + place),
      verbs: rule.verbs,
      risks: risksOf(rule, scope),
    }));
}

/** Splits a rule so that a risk is shown only beside the resources that cause it. */
function splitByRisk(rule: PolicyRule, scope: Permission['scope']): PolicyRule[] {
  const groups = groupBy(rule.resources ?? [], (resource) =>
    risksOf({ ...rule, resources: [resource] }, scope).join(),
  );
  return groups.length > 1 ? groups.map((resources) => ({ ...rule, resources })) : [rule];
}
