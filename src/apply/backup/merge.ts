// Decides what a restore writes: an object to create, or the saved fields that a live object gets back.
import { ALONGSIDE_PREFIX, COMPONENT_PREFIX } from '../../api/labels.ts';
import type { Path } from '../../check/crd/schema.ts';
import { crds } from '../../meta/builtin.ts';
import { ENVELOPE } from '../../meta/conform.ts';
import { sameJson } from '../../meta/hash.ts';
import { isRecord, type KubeObject, type Manifest, pickKeys } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { fieldOf, valueAt } from '../../meta/strings.ts';
import type { Entry } from './format.ts';

/** The fields by which the items of a list are usually told apart. */
const ITEM_KEYS = ['name', 'id', 'key', 'type'];
/** With these annotations, Kubernetes would take a new PersistentVolumeClaim for one that has lost its volume. */
const BINDING_PREFIX = 'pv.kubernetes.io/b';

interface Merge {
  object: Manifest;
  /** The fields that were set, as paths in `object`. */
  restored: Path[];
  /** The saved fields that were not put back, since the live object has been changed there. */
  conflicts: Path[];
}

type Differences = Record<'missing' | 'changed', Path[]>;

export function isStatus(path: Path): boolean {
  return path[0] === 'status';
}

/** Without what the API server sets, and without owners and finalizers, which belonged to the object that is gone. */
export function recreatable(saved: KubeObject): Manifest {
  const { name, namespace, labels, annotations } = saved.metadata;
  const isCrd = isKind(saved, crds);
  const isKept = (key: string) =>
    !key.startsWith(BINDING_PREFIX) &&
    !(isCrd && [ALONGSIDE_PREFIX, COMPONENT_PREFIX].some((prefix) => key.startsWith(prefix)));
  const object: Manifest = {
    ...structuredClone(saved),
    metadata: {
      name,
      namespace,
      labels: pickKeys(labels, isKept),
      annotations: pickKeys(annotations, isKept),
    },
  };
  // Kubernetes works out the status of its own kinds.
  if (isCrd || saved.apiVersion === 'v1') delete object.status;
  const claim = saved.apiVersion === 'v1' && valueAt(object, 'spec', 'claimRef');
  if (isRecord(claim)) for (const field of ['uid', 'resourceVersion']) delete claim[field];
  return object;
}

/** The saved fields, outside the metadata, that the live object lacks or has another value for. */
export function differences(saved: KubeObject, live: KubeObject): Differences {
  const found: Differences = { missing: [], changed: [] };
  for (const [name, value] of Object.entries(saved))
    if (!ENVELOPE.includes(name)) compare(value, fieldOf(live, name), [name], found);
  return found;
}

function compare(saved: unknown, live: unknown, path: Path, found: Differences): void {
  if (saved === null || saved === undefined) return;
  if (live === null || live === undefined) found.missing.push(path);
  else if (isRecord(saved) && isRecord(live))
    for (const [name, value] of Object.entries(saved))
      compare(value, fieldOf(live, name), [...path, name], found);
  else if (Array.isArray(saved) && Array.isArray(live) && saved.length === live.length)
    saved.forEach((item, at) => compare(item, live[at], [...path, at], found));
  else if (!sameJson(saved, live)) found.changed.push(path);
}

/** With `overwrite`, a saved value replaces a live one. Otherwise only fields that are absent are set. */
export function merge({ object: original, lost }: Entry, live: Manifest, overwrite: boolean): Merge {
  const saved = recreatable(original);
  const { missing, changed } = differences(saved, live);
  const paths = lost ?? [...missing, ...changed];
  // Another object of the same name gets saved fields only if it is otherwise as the saved one was.
  const unexplained = [...missing, ...changed].filter(
    (path) => !isStatus(path) && !lost?.some((field) => startsWith(path, field)),
  );
  if (original.metadata.uid !== live.metadata.uid && unexplained.length > 0 && !overwrite)
    return { object: live, restored: [], conflicts: unexplained };

  const result: Merge = { object: structuredClone(live), restored: [], conflicts: [] };
  for (const path of paths) {
    if (valueAt(saved, ...path) !== undefined) putBack(path, { saved, live, overwrite }, result);
  }
  return result;
}

function putBack(
  path: Path,
  { saved, live, overwrite }: { saved: Manifest; live: Manifest; overwrite: boolean },
  result: Merge,
): void {
  const place: (string | number)[] = [];
  const set = (value: unknown) => {
    const parent = valueAt(result.object, ...place.slice(0, -1)) as object;
    // A field may be named __proto__.
    Object.defineProperty(parent, place.at(-1) ?? '', {
      value: structuredClone(value),
      enumerable: true,
      writable: true,
      configurable: true,
    });
  };
  const conflict = (depth: number) => {
    if (!overwrite) return void result.conflicts.push(path);
    set(valueAt(saved, ...path.slice(0, depth)));
    result.restored.push(place);
  };

  for (const [depth, step] of path.entries()) {
    if (depth === 1 && typeof step === 'string' && valueAt(result.object, ...place) === undefined) set({});
    const parent = valueAt(result.object, ...place);
    const savedParent = valueAt(saved, ...path.slice(0, depth));
    const next =
      typeof step === 'number'
        ? positionOf(step, savedParent, valueAt(live, ...place))
        : isRecord(parent)
          ? step
          : undefined;
    // Someone has removed or replaced the field's parent.
    if (next === undefined) return conflict(depth);
    place.push(next);
  }
  const [value, present] = [valueAt(saved, ...path), valueAt(result.object, ...place)];
  if (present !== undefined) return sameJson(value, present) ? undefined : conflict(path.length);
  set(value);
  result.restored.push(place);
}

/** Where the saved list's item is in the live list, which may have been edited or reordered. */
function positionOf(at: number, saved: unknown, live: unknown): number | undefined {
  if (!Array.isArray(saved) || !Array.isArray(live)) return undefined;
  const item: unknown = saved[at];
  const only = (items: unknown[], test: (other: unknown) => boolean) =>
    items.filter(test).length === 1 ? items.findIndex(test) : undefined;
  for (const key of ITEM_KEYS) {
    const hasKey = (other: unknown) => sameJson(fieldOf(other, key), fieldOf(item, key));
    const isUsed =
      fieldOf(item, key) !== undefined && live.some((other) => fieldOf(other, key) !== undefined);
    if (isUsed && only(saved, hasKey) !== undefined) return only(live, hasKey);
  }
  const agrees = (mine: unknown, other: unknown) => {
    const found = { missing: [], changed: [] };
    compare(mine, other, [], found);
    return found.changed.length === 0;
  };
  if (saved.length === live.length && saved.every((mine, index) => agrees(mine, live[index]))) return at;
  const position = only(live, (other) => agrees(item, other));
  return position !== undefined && only(saved, (mine) => agrees(mine, live[position])) === at
    ? position
    : undefined;
}

function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((step, at) => path[at] === step);
}

/** Those of the fields that the API server did not store as they were sent. */
export function notStored(paths: Path[], sent: KubeObject, stored: KubeObject): Path[] {
  const { missing, changed } = differences(sent, stored);
  return paths.filter((path) =>
    [...missing, ...changed].some((other) => startsWith(other, path) || startsWith(path, other)),
  );
}
