import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { timestamp } from '../meta/conditions.ts';
import { sameJson } from '../meta/hash.ts';
import type { KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';

/** Replaces an object's status, unless it is already so. Tells whether it wrote. */
export async function writeStatus<T extends KubeObject & { status?: unknown }>(
  client: KubeClient,
  cache: { resource: Resource<T>; record(written: T): unknown },
  object: T,
  status: NonNullable<T['status']>,
): Promise<boolean> {
  if (sameJson(object.status, status)) return false;
  // The version makes the write fail, rather than land on an object that has changed or been recreated.
  const patch = [
    { op: 'add', path: '/metadata/resourceVersion', value: object.metadata.resourceVersion },
    { op: 'add', path: '/status', value: status },
  ];
  try {
    cache.record(
      await client.patch(cache.resource, object.metadata, patch, { type: 'json', subresource: 'status' }),
    );
    return true;
  } catch (error) {
    if (hasStatus(error, 404)) return false;
    throw error;
  }
}

/** Adds a time of last update, which moves only when something else does. */
export function withUpdateTime<Field extends string, T extends object>(
  field: Field,
  next: T,
  previous: Partial<Record<Field, string>> | undefined,
): T & Record<Field, string> {
  const at = (time: string) => ({ ...next, [field]: time }) as T & Record<Field, string>;
  const unchanged = at(previous?.[field] ?? '');
  return sameJson(unchanged, previous) ? unchanged : at(timestamp());
}
