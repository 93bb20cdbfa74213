// Kubernetes' strategic merge patch, for the kinds that an operator's install is made of.
import { isRecord } from '../meta/object.ts';
import { valueAt } from '../meta/strings.ts';

/** The lists that are merged item by item, and the fields that can identify an item. Others are replaced. */
const MERGE_KEYS: ReadonlyMap<string, string[]> = new Map(
  Object.entries({
    containers: ['name'],
    initContainers: ['name'],
    env: ['name'],
    volumes: ['name'],
    imagePullSecrets: ['name'],
    secrets: ['name'],
    resourceClaims: ['name'],
    schedulingGates: ['name'],
    webhooks: ['name'],
    matchConditions: ['name'],
    volumeMounts: ['mountPath'],
    volumeDevices: ['devicePath'],
    hostAliases: ['ip'],
    topologySpreadConstraints: ['topologyKey'],
    ports: ['containerPort', 'port'],
  }),
);

/** Returns undefined when the patch deletes the value, with `null` or `$patch: delete`. */
export function strategicMerge(original: unknown, patch: unknown, field = ''): unknown {
  if (Array.isArray(patch)) return mergeList(Array.isArray(original) ? original : [], patch, field);
  if (!isRecord(patch)) return patch ?? undefined;
  const { $patch: directive = 'merge', $retainKeys: retained, ...changes } = patch;
  if (directive === 'delete') return undefined;
  if (directive !== 'merge' && directive !== 'replace') {
    throw new Error(`$patch is ${JSON.stringify(directive)}, but can only be delete, merge or replace`);
  }

  const merged = new Map(isRecord(original) && directive !== 'replace' ? Object.entries(original) : []);
  for (const [name, change] of Object.entries(changes)) {
    if (name.startsWith('$setElementOrder/')) continue;
    const value = strategicMerge(merged.get(name), change, name);
    if (value === undefined) merged.delete(name);
    else merged.set(name, value);
  }
  const kept = new Set(Array.isArray(retained) ? retained : merged.keys());
  return Object.fromEntries([...merged].filter(([name]) => kept.has(name)));
}

function mergeList(original: unknown[], patch: unknown[], field: string): unknown[] {
  const isReplaceMarker = (item: unknown) =>
    isRecord(item) && item.$patch === 'replace' && Object.keys(item).length === 1;
  const items = patch.filter((item) => !isReplaceMarker(item));
  const keys = MERGE_KEYS.get(field);
  if (!keys || items.length < patch.length) return items;

  const merged = [...original];
  // Where the items with each key and value are, the first of them last.
  const places = new Map<string, number[]>();
  const placesOf = (item: unknown, key: string) => {
    const id = `${key} ${JSON.stringify(valueAt(item, key))}`;
    const found = places.get(id) ?? [];
    places.set(id, found);
    return found;
  };
  for (const [index, item] of [...original.entries()].reverse())
    for (const key of keys) placesOf(item, key).push(index);
  for (const item of items) {
    const key = keys.find((candidate) => valueAt(item, candidate) !== undefined);
    if (!key) throw new Error(`each item of ${field} needs its ${keys.join(' or ')}`);
    const sameKey = placesOf(item, key);
    const index = sameKey.pop() ?? merged.length;
    merged[index] = strategicMerge(merged[index], item);
    if (merged[index] !== undefined) sameKey.push(index);
  }
  return merged.filter((item) => item !== undefined);
}
