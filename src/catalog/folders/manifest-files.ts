import { isRecord } from '../../meta/object.ts';
import { decodeText } from '../../text/encoding.ts';
import type { Abridge } from '../documents/abridge.ts';
import type { Field } from '../documents/field.ts';
import { hasDataExtension, hasProseExtension, parseFile } from '../documents/parse.ts';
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
        'This holds something that is not a Kubernetes object, and is not installed. Remove it. If it is a manifest, save it as UTF-8.';
      warnings.push(warningAt({ file: file.path }, message));
    }
  }
}

function mayHoldManifests({ path, bytes }: BundleFile): boolean {
  if (hasDataExtension(path)) return true;

  return !hasProseExtension(path) && /^kind\s*:|"kind"\s*:/m.test(decodeText(bytes));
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
