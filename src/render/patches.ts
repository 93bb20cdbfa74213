// Subscription.spec.patches, in the form that kustomize and Flux use.
import type { Operation } from 'rfc6902';
import { Blocker } from '../api/blocker.ts';
import type { Warning } from '../api/csv-status.ts';
import { COMPONENT_PREFIX } from '../api/labels.ts';
import type { Patch } from '../api/subscription.ts';
import { parseYaml } from '../catalog/documents/yaml.ts';
import { isRecord, type Manifest, pickKeys, stamped } from '../meta/object.ts';
import { describe, splitApiVersion, typeOf } from '../meta/resource.ts';
import { matches, parseSelector } from '../meta/selector.ts';
import { nearest } from '../text/nearest.ts';
import { fitsPattern } from '../text/pattern.ts';
import { listOf, messageOf } from '../text/prose.ts';
import type { Purpose, Rendered } from './installation.ts';
import { JsonPatcher } from './json-patch.ts';
import { strategicMerge } from './strategic-merge.ts';

/** These are the whole cluster's, or Steward's to keep valid, or written with Steward's own permissions in a scoped install. */
const UNPATCHABLE: Purpose[] = ['crd', 'userRole', 'certificate', 'condition'];

/** Each patch takes time in proportion to the size of all its targets. */
const MOST_PATCHES = 256;

export function applyPatches(
  rendered: Rendered[],
  patches: Patch[],
): { objects: Rendered[]; warnings: Warning[] } {
  if (patches.length > MOST_PATCHES) {
    const message = `The Subscription has more than ${MOST_PATCHES} patches. Join those that have one target.`;
    throw new Blocker('InstallComponentFailed', message);
  }
  let objects = rendered;
  const warnings: Warning[] = [];
  const patcher = new JsonPatcher();
  for (const [index, patch] of patches.entries()) {
    const label = `spec.patches[${index}]`;
    try {
      const change = parsePatch(patch.patch);
      const targeted = selectedBy(patch.target, objects);
      const targets = targeted.filter(({ purpose }) => !UNPATCHABLE.includes(purpose));
      if (targets.length === 0) {
        warnings.push({
          reason: 'PatchUnmatched',
          message: `${label} ${whyUnmatched(patch, targeted, objects)}`,
        });
      }
      objects = objects.flatMap((item) => (targets.includes(item) ? patched(item, change, patcher) : [item]));
    } catch (cause) {
      const message = `The Subscription's ${label} cannot be applied: ${messageOf(cause)}. Fix or remove it.`;
      throw new Blocker('InstallComponentFailed', message, { cause });
    }
  }
  return { objects, warnings };
}

function parsePatch(text: string): object {
  const [patch, ...more] = parseYaml(text).filter((document) => document != null);
  if (more.length > 0)
    throw new Error('it contains several YAML documents, and each needs a patch of its own');
  if (isRecord(patch)) return patch;
  if (!Array.isArray(patch) || !patch.every(isRecord)) {
    throw new Error('it is neither a partial object nor a list of JSON patch operations');
  }
  const pathless = patch.findIndex(({ path }) => typeof path !== 'string');
  if (pathless >= 0) throw new Error(`operation ${pathless + 1} needs a path`);
  return patch;
}

function selectedBy(target: Patch['target'], objects: Rendered[]): Rendered[] {
  const named = objects.filter(({ object }) => isNamedBy(target, object));
  if (named.length === 0) return [];
  const selector = parseSelector(target.labelSelector ?? '');
  return named.filter(({ object }) => matches(selector, object.metadata.labels));
}

function isNamedBy(target: Patch['target'], object: Manifest): boolean {
  const { group, version } = splitApiVersion(object.apiVersion);
  return (
    (target.kind ?? object.kind) === object.kind &&
    (target.group ?? group) === group &&
    (target.version ?? version) === version &&
    fitsPattern(object.metadata.name, target.name ?? '*')
  );
}

function whyUnmatched({ target }: Patch, targeted: Rendered[], all: Rendered[]): string {
  if (targeted.length > 0)
    return 'is ignored: CRDs, their roles for users, certificates and the OperatorCondition with its role cannot be patched.';
  const names = all
    .filter(({ object }) => object.kind === target.kind)
    .map(({ object }) => object.metadata.name);
  const meant = nearest(target.name ?? '', names);
  if (meant && meant !== target.name) return `matches no object. Did you mean ${target.kind} ${meant}?`;
  const known = names.length > 0 ? names : all.map(({ object }) => object.kind);
  return `matches no object. Fix its target: this version has ${listOf([...new Set(known)].sort(), { limit: 12 })}.`;
}

function patched(item: Rendered, change: object, patcher: JsonPatcher): Rendered[] {
  const { object } = item;
  const result = Array.isArray(change)
    ? patcher.apply(object, change as Operation[])
    : strategicMerge(object, change);
  if (!isRecord(result)) return [];
  checkShape(object, result as Manifest);

  // A patch cannot move an object, nor hide it from Steward.
  const { labels, annotations } = (result as Partial<Manifest>).metadata ?? {};
  const { name, namespace } = object.metadata;
  const ours = pickKeys(
    object.metadata.labels,
    (key) => key.startsWith('olm.') || key.startsWith(COMPONENT_PREFIX),
  );
  const pinned = { ...result, ...typeOf(object), metadata: { name, namespace, labels, annotations } };
  return [{ ...item, object: stamped(pinned, { labels: ours }) }];
}

/** Steward itself reads these parts, before the API server has validated them. */
function checkShape(original: Manifest, result: Manifest): void {
  for (const field of ['labels', 'annotations'] as const) {
    if (isRecord(result.metadata?.[field] ?? {})) continue;
    throw new Error(`it makes metadata.${field} of ${describe(original)} something other than a map`);
  }
  if (isRecord(original.spec) && !isRecord(result.spec)) {
    throw new Error(`it leaves ${describe(original)} without a spec`);
  }
}
