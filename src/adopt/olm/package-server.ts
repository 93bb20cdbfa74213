// OLM's package server, whose API Steward serves under the same name.
import { type Csv, csvs } from '../../api/csv.ts';
import { OWNER_LABELS } from '../../api/labels.ts';
import { PACKAGES_API_SERVICE, PACKAGES_GROUP } from '../../api/package-manifest.ts';
import { deletionOf, type Task } from '../../apply/remove/teardown.ts';
import type { KubeClient, ListOptions } from '../../kube/client.ts';
import {
  apiServices,
  clusterRoleBindings,
  clusterRoles,
  deployments,
  roleBindings,
} from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import { describe, type Resource } from '../../meta/resource.ts';
import { textAt } from '../../meta/strings.ts';
import { removalTasks } from './stages.ts';

export function isPackageServer({ spec }: Csv): boolean {
  return spec.apiservicedefinitions?.owned?.some(({ group }) => group === PACKAGES_GROUP) ?? false;
}

/** An APIService with no server blocks the deletion of every namespace, so it is deleted before its server. */
export async function removeApiServiceTasks(client: KubeClient, whose: 'OLM' | 'Steward'): Promise<Task[]> {
  const api = await client.get(apiServices, { name: PACKAGES_API_SERVICE });
  const isOlms = /^(packageserver|v1-packages-)/.test(textAt(api, 'spec', 'service', 'name') ?? '');
  return api && isOlms === (whose === 'OLM') ? [deletionOf(client, apiServices, api)] : [];
}

export async function removePackageServerTasks(client: KubeClient, server?: Csv): Promise<Task[]> {
  if (!server) return [];
  const { name, namespace } = server.metadata;
  const labelSelector = `${OWNER_LABELS.name}=${name},${OWNER_LABELS.namespace}=${namespace}`;
  const searches: [Resource<KubeObject>, ListOptions][] = [
    [csvs, { namespace, fieldSelector: `metadata.name=${name}` }],
    [deployments, { namespace, labelSelector }],
    [clusterRoles, { labelSelector }],
    [clusterRoleBindings, { labelSelector }],
    [roleBindings, { namespace: 'kube-system', fieldSelector: `metadata.name=${name}-service-auth-reader` }],
  ];
  const found = searches.map(([resource, options]) => removalTasks(client, resource, options));
  return (await Promise.all(found)).flat();
}

export async function createPackageServerTasks(client: KubeClient, server?: Csv): Promise<Task[]> {
  if (!server || (await client.get(csvs, server.metadata, { metadataOnly: true }))) return [];
  return [{ description: `create ${describe(server)}`, run: () => client.create(csvs, server) }];
}
