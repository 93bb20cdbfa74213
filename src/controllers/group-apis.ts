// The APIs that an OperatorGroup provides: its annotation lists them, and its `olm.og.*` roles aggregate them.
import type { Csv } from '../api/csv.ts';
import { PROVIDED_APIS_ANNOTATION } from '../api/labels.ts';
import { type OperatorGroup, operatorGroups } from '../api/operator-group.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import { formatApi } from '../catalog/properties.ts';
import { clusterRoles } from '../meta/builtin.ts';
import { sameJson } from '../meta/hash.ts';
import type { Manifest } from '../meta/object.ts';
import { recordsAt } from '../meta/strings.ts';
import { renderGroupRoles } from '../render/user-roles.ts';
import type { Cluster } from '../state/cluster.ts';
import { revisionOf } from '../state/revisions.ts';

/** Updates the group's annotation, and gives its roles. A static group has the APIs that its owner has listed. */
export async function publishApis(group: OperatorGroup, cluster: Cluster): Promise<Manifest[]> {
  const { metadata, spec } = group;
  const listed = metadata.annotations?.[PROVIDED_APIS_ANNOTATION] ?? '';
  if (spec?.staticProvidedAPIs)
    return renderGroupRoles(
      group,
      listed.split(',').flatMap((api) => api.trim() || []),
    );

  const present = cluster.csvs.inNamespace(metadata.namespace);
  const admitted = apisOf(present.filter((csv) => revisionOf(csv.metadata, cluster)));
  const unadopted = apisOf(present).filter((api) => !admitted.includes(api));
  const roles: Manifest[] = [];
  const provided = new Set(admitted);
  for (const [level, role] of renderGroupRoles(group, []).entries()) {
    const roleWith = (apis: string[]) => renderGroupRoles(group, apis.toSorted())[level] ?? role;
    // Anyone who can write a CSV can claim any API, so a CSV with no revision keeps only what the role has already.
    const live = unadopted.length > 0 ? await cluster.client.get(clusterRoles, role.metadata) : undefined;
    const kept = unadopted.filter((api) =>
      selectorsOf(live).some((selector) => sameJson([selector], selectorsOf(roleWith([api])))),
    );
    roles.push(roleWith([...admitted, ...kept]));
    for (const api of kept) provided.add(api);
  }

  const wanted = [...provided].sort().join(',');
  if (wanted !== listed) {
    const patch = { metadata: { annotations: { [PROVIDED_APIS_ANNOTATION]: wanted } } };
    await cluster.client.patch(operatorGroups, metadata, patch);
  }
  return roles;
}

function apisOf(csvs: Csv[]): string[] {
  return [...new Set(csvs.flatMap((csv) => describedApis(csv, 'owned').map(formatApi)))];
}

function selectorsOf(role: Manifest | undefined): unknown[] {
  return recordsAt(role, 'aggregationRule', 'clusterRoleSelectors');
}
