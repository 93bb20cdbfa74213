export type StringMap = Record<string, string>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

/** Which fields one writer has set, as server-side apply records it. */
export interface ManagedFields {
  manager?: string;
  operation?: 'Apply' | 'Update';
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface ObjectName {
  name: string;
  namespace?: string;
}

export interface ObjectMeta extends ObjectName {
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFields[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** An object of any kind, as plain JSON. */
export interface Manifest extends KubeObject {
  [field: string]: unknown;
}

/** `namespace/name`, or just the name of a cluster-scoped object. */
export function keyOf({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(key: string): ObjectName {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A copy with labels and annotations added. */
export function stamped<T extends KubeObject>(
  object: T,
  added: Pick<ObjectMeta, 'labels' | 'annotations'>,
): T {
  const metadata = { ...object.metadata };
  for (const field of ['labels', 'annotations'] as const) {
    if (added[field]) metadata[field] = { ...metadata[field], ...added[field] };
  }
  return { ...object, metadata };
}

export function renamed<T extends KubeObject>(object: T, name: string): T {
  return { ...object, metadata: { ...object.metadata, name } };
}

export function pickKeys(map: StringMap | undefined, keep: (key: string) => boolean): StringMap {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => keep(key)));
}
