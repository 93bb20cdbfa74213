// The pods in which OLM serves catalogs, with all that they need, and the Jobs that unpack bundles.
import { catalogSources } from '../../api/catalog-source.ts';
import { isManaged } from '../../api/labels.ts';
import { deletionOf, type Task } from '../../apply/remove/teardown.ts';
import type { KubeClient } from '../../kube/client.ts';
import {
  configMaps,
  networkPolicies,
  pods,
  roleBindings,
  roles,
  serviceAccounts,
  services,
} from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import type { Resource } from '../../meta/resource.ts';
import { jobs } from '../../meta/workloads.ts';
import { existing } from './stages.ts';

const CATALOG_LABEL = 'olm.catalogSource';
const UNPACK_LABEL = 'operatorframework.io/bundle-unpack-ref';
const UNPACKED_NAME = /^[\da-f]{63,64}$/;
const SERVING_KINDS = [pods, services, serviceAccounts, networkPolicies, roles, roleBindings];

export async function removeCatalogServerTasks(client: KubeClient): Promise<Task[]> {
  const sources = await existing(client, catalogSources);
  const tasks: Task[] = [];
  for (const namespace of new Set(sources.map(({ metadata }) => metadata.namespace))) {
    const sweep = async (resource: Resource<KubeObject>, isLeftover: (object: KubeObject) => boolean) => {
      const found = await existing(client, resource, { namespace, metadataOnly: true });
      tasks.push(...found.filter(isLeftover).map((object) => deletionOf(client, resource, object)));
    };
    // OLM makes a CatalogSource the owner of the user's own ConfigMap too.
    const inUse = sources.flatMap(
      ({ metadata, spec }) => (metadata.namespace === namespace && spec.configMap) || [],
    );
    for (const resource of SERVING_KINDS) await sweep(resource, isServing);
    await sweep(jobs, isUnpacking);
    await sweep(configMaps, (object) => isUnpacking(object) && !inUse.includes(object.metadata.name));
  }
  return tasks;
}

/** The catalog's label alone proves nothing: people put it on the servers that they run themselves. */
function isServing(object: KubeObject): boolean {
  const isDisowned = isManaged(object) && !object.metadata.ownerReferences;
  return isOwnedBy(object, catalogSources.kind) || (isDisowned && hasLabel(object, CATALOG_LABEL));
}

function isUnpacking(object: KubeObject): boolean {
  return (
    hasLabel(object, UNPACK_LABEL) ||
    (UNPACKED_NAME.test(object.metadata.name) && isOwnedBy(object, configMaps.kind, catalogSources.kind))
  );
}

function hasLabel({ metadata }: KubeObject, key: string): boolean {
  return metadata.labels?.[key] !== undefined;
}

function isOwnedBy({ metadata }: KubeObject, ...kinds: string[]): boolean {
  return metadata.ownerReferences?.some(({ kind }) => kinds.includes(kind)) ?? false;
}
