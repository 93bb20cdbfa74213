// Counts an operator's custom resources, as far as the user may read them.
import type { Csv } from '../../api/csv.ts';
import { isGlobal } from '../../api/scope.ts';
import { describedApis } from '../../catalog/csv-properties.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import { Discovery } from '../../kube/discovery.ts';
import { ApiError, hasStatus } from '../../kube/errors.ts';
import type { KubeObject } from '../../meta/object.ts';
import { joinApiVersion, type Resource } from '../../meta/resource.ts';
import type { Access } from '../access.ts';

interface Count {
  inScope: number;
  /** Absent if the user may not look there. */
  elsewhere?: number;
  isNamespaced: boolean;
}

/** `undefined` if the objects in the CSV's scope cannot be read, for lack of permissions or of a conversion webhook. */
export async function countObjects(access: Access, csv: Csv, crd: string): Promise<Count | undefined> {
  const api = describedApis(csv, 'owned').find((owned) => owned.crd === crd);
  const resource =
    api && (await new Discovery(access.client).resourceFor(joinApiVersion(api.group, api.version), api.kind));
  if (!resource) return undefined;
  const isNamespaced = resource.namespaced;
  const targets = acceptedTargets(csv) ?? [];
  const total = await countIn(access, resource);
  if (isGlobal(targets))
    return total === undefined ? undefined : { inScope: total, elsewhere: 0, isNamespaced };

  let inScope = 0;
  for (const namespace of isNamespaced && total !== 0 ? targets : []) {
    const count = await countIn(access, resource, namespace);
    if (count === undefined) return undefined;
    inScope += count;
  }
  return { inScope, elsewhere: total === undefined ? undefined : Math.max(0, total - inScope), isNamespaced };
}

export async function countIn(
  { client }: Access,
  resource: Resource<KubeObject>,
  namespace?: string,
): Promise<number | undefined> {
  try {
    return (await client.count(resource, namespace)).count;
  } catch (error) {
    if (error instanceof ApiError && !hasStatus(error, 401)) return undefined;
    throw error;
  }
}
