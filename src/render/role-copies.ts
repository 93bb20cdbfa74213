// An install's own copies of shipped roles, for when another install needs different rules under the same name.
import { COMPONENT_PREFIX, componentLabel, MANAGED } from '../api/labels.ts';
import { clusterRoles, isRole, type PolicyRule, RBAC_GROUP, roles } from '../meta/builtin.ts';
import { hashOf, shortened } from '../meta/hash.ts';
import { type KubeObject, type Manifest, pickKeys, renamed, stamped } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';
import { type LabelSelector, matches } from '../meta/selector.ts';
import { asText, recordAt, recordsAt } from '../meta/strings.ts';

/** On a ClusterRole that its own bundle aggregates: the package, so that a copy of the aggregate can exclude it. */
const PART_LABEL = 'operator-steward.io/part-of';

/** On an install's own copy of a role. */
const COPY_LABEL = 'operator-steward.io/role-copy';

/** An install, in terms that stay the same through its upgrades. */
export interface InstallId {
  namespace: string;
  package?: string;
}

export function copyName(name: string, { namespace, package: packageName = '' }: InstallId): string {
  return shortened(`${name}:${namespace}:${packageName}`, 253);
}

export function isCopy({ metadata }: KubeObject): boolean {
  return metadata.labels?.[COPY_LABEL] !== undefined;
}

/** The selectors of an aggregated ClusterRole, and none for any other object. A bundle or a patch may have left them malformed. */
export function selectorsOf(role: Manifest): Required<LabelSelector>[] {
  if (!isRole(role) || role.kind === roles.kind) return [];
  return recordsAt(role, 'aggregationRule', 'clusterRoleSelectors').map((selector) => ({
    matchLabels: Object.fromEntries(
      Object.entries(recordAt(selector, 'matchLabels')).map(([key, value]) => [key, asText(value)]),
    ),
    matchExpressions: recordsAt(selector, 'matchExpressions').map(({ key, operator, values = [] }) => ({
      key: asText(key),
      operator: asText(operator),
      values: [values].flat().map(asText),
    })),
  }));
}

export function isPartOf(aggregates: Manifest[], { kind, metadata }: KubeObject): boolean {
  return (
    kind === clusterRoles.kind &&
    aggregates.flatMap(selectorsOf).some((selector) => matches(selector, metadata.labels))
  );
}

export function labelledAsPart(role: Manifest, install: InstallId): Manifest {
  return stamped(role, { labels: { [PART_LABEL]: partValue(install) } });
}

/**
 * The copy of a part feeds only this install's copies of the bundle's aggregates. The copy of an aggregate gathers
 * those, and whatever other packages and admins add, but no part of another release.
 */
export function copyOfRole(role: Manifest, aggregates: Manifest[], install: InstallId): Manifest {
  const linkTo = ({ metadata }: Manifest) => ({
    [`${PART_LABEL}-${hashOf(copyName(metadata.name, install))}`]: 'true',
  });
  const parents = aggregates.filter((aggregate) => isPartOf([aggregate], role));
  const selected = parents
    .flatMap(selectorsOf)
    .flatMap(({ matchLabels, matchExpressions }) => [
      ...Object.keys(matchLabels),
      ...matchExpressions.map(({ key }) => key),
    ])
    .filter((key) => !key.startsWith('olm.') && !key.startsWith(COMPONENT_PREFIX));
  const labels = {
    ...pickKeys(role.metadata.labels, (key) => !selected.includes(key)),
    [COPY_LABEL]: 'true',
  };
  for (const parent of parents) Object.assign(labels, linkTo(parent));
  const copy = {
    ...role,
    metadata: { ...role.metadata, name: copyName(role.metadata.name, install), labels },
  };

  const notOwnPackage = { key: PART_LABEL, operator: 'NotIn', values: [partValue(install)] };
  const foreign = selectorsOf(role).map(({ matchLabels, matchExpressions }) => ({
    matchLabels,
    matchExpressions: [...matchExpressions, notOwnPackage],
  }));
  if (foreign.length === 0) return copy;
  return { ...copy, aggregationRule: { clusterRoleSelectors: [{ matchLabels: linkTo(role) }, ...foreign] } };
}

/**
 * The present rules of someone else's aggregate, as a role with the same scope as the binding to it. It takes no label
 * from the bundle, since one could make it part of another aggregate.
 */
export function copyOfAggregate(
  aggregate: Manifest,
  rules: PolicyRule[],
  binding: Manifest,
  install: InstallId,
): Manifest {
  const { namespace } = binding.metadata;
  const labels = { ...MANAGED, ...componentLabel(install.package, install.namespace) };
  return markedAsAggregateCopy({
    ...typeOf(namespace ? roles : clusterRoles),
    metadata: { name: copyName(aggregate.metadata.name, install), namespace, labels },
    rules: rules.filter(({ nonResourceURLs }) => !namespace || !nonResourceURLs?.length),
  });
}

/** For such a copy, and for the bindings to it. */
export function markedAsAggregateCopy(object: Manifest): Manifest {
  return stamped(object, { labels: { [COPY_LABEL]: 'aggregate' } });
}

export function isAggregateCopy({ metadata }: KubeObject): boolean {
  return metadata.labels?.[COPY_LABEL] === 'aggregate';
}

/** A binding's role cannot be changed. Under a new name it can be created while the earlier one still serves. */
export function bindingToCopy(binding: Manifest, role: Manifest, install: InstallId): Manifest {
  const roleRef = { apiGroup: RBAC_GROUP, kind: role.kind, name: copyName(role.metadata.name, install) };
  const fields = Object.entries(binding).filter(([field]) => field.toLowerCase() !== 'roleref');
  return renamed(
    { ...(Object.fromEntries(fields) as Manifest), roleRef },
    copyName(binding.metadata.name, install),
  );
}

function partValue(install: InstallId): string {
  return shortened(install.package ?? '');
}
