import { isRecord } from '../../meta/object.ts';
import type { Field } from '../documents/field.ts';
import { type Abridge, hasDataExtension, hasProseExtension, parseFile } from '../documents/parse.ts';
import { type BundleObject, objectsIn } from '../manifests.ts';
import type { CatalogProblem } from '../model.ts';
import { warningAt } from '../problem.ts';
import type { BundleFile } from './metadata.ts';

/** Every object in a manifests/ folder. A file that may hold one and cannot be parsed throws. */
export function* readObjects(
  files: BundleFile[],
  warnings: CatalogProblem[],
  abridge?: Abridge,
): Generator<BundleObject> {
  for (const file of files) {
    let ignored = !mayHoldManifests(file);
    for (const field of ignored ? [] : parseFile(file.path, file.bytes, abridge)) {
      if (isOtherSettings(field)) ignored = true;
      else yield* objectsIn(field);
    }
    if (ignored) {
      const message =
        'This holds something that is not a Kubernetes object, and is not installed. Remove it.';
      warnings.push(warningAt({ file: file.path }, message));
    }
  }
}

function mayHoldManifests({ path, bytes }: BundleFile): boolean {
  if (hasDataExtension(path)) return true;
  // Dropping zeros makes UTF-16 searchable too.
  return (
    !hasProseExtension(path) && /^kind\s*:|"kind"\s*:/m.test(bytes.toString('latin1').replaceAll('\0', ''))
  );
}

/** Such as a kustomization or an old package manifest that was left beside the manifests. */
function isOtherSettings(field: Field): boolean {
  if (!isRecord(field.value) || field.get('metadata').isPresent) return false;
  const kind = field.get('kind').value;
  return (
    kind === 'Kustomization' ||
    (kind == null && !field.get('apiVersion').isPresent && !field.get('spec').isPresent)
  );
}

/**
 * Leaves out the schemas of CRDs, which are nine tenths of a catalog's text and tell the index nothing.
 * All that is indented below a key belongs to it, so the rest of the document keeps its meaning.
 */
export function withoutSchemas(yaml: string): string {
  const key = 'openAPIV3Schema:';
  const kept: string[] = [];
  let from = 0;
  for (let at = yaml.indexOf(key); at >= 0; at = yaml.indexOf(key, Math.max(from, at + 1))) {
    const indent = / *$/.exec(yaml.slice(Math.max(0, at - 20), at))?.[0].length ?? 0;
    const end = at + key.length;
    if (yaml[at - indent - 1] !== '\n' || !/^\r?\n/.test(yaml.slice(end, end + 2))) continue;

    const nextKey = new RegExp(`\\n {0,${indent}}[^ \\r\\n#]`, 'g');
    nextKey.lastIndex = end;
    kept.push(yaml.slice(from, end));
    from = nextKey.exec(yaml)?.index ?? yaml.length;
  }
  return kept.join('') + yaml.slice(from);
}
