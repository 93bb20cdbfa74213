// Which of a schema's violations do a stored object no harm, and so are only a note.
//
// The API server validates a write by the version that the client uses, and lets a value through that the write does
// not change (validation ratcheting). test/apply/crd-safety.test.ts compares this file with a real one.
import type { KubeObject } from '../../meta/object.ts';
import { splitApiVersion } from '../../meta/resource.ts';
import type { Stage } from './conversion-paths.ts';
import { childOf, type Path, type Schema } from './schema.ts';
import type { Violation } from './validator.ts';

type Exemption = 'InvalidStatus' | 'InvalidElsewhere';

/** Nothing if the violation harms the object. */
export function exemptionOf(violation: Violation, stage: Stage, object: KubeObject): Exemption | undefined {
  if (isStructural(violation, stage.schema)) return undefined;
  if (isInStatus(violation.path)) return 'InvalidStatus';
  const writers = writersBoundBy(violation, object);
  const isElsewhere = writers.length > 0 && writers.every((version) => stage.alternatives?.includes(version));
  return isElsewhere ? 'InvalidElsewhere' : undefined;
}

export function isInStatus(path: Path): boolean {
  return path[0] === 'status';
}

/**
 * Ratcheting does not cover these. Server-side apply fails on an object with a value of another type, and typed clients
 * cannot read it. Every write fails while a list item lacks its key, or an embedded resource its kind.
 */
function isStructural({ check, path, missingField }: Violation, root: Schema): boolean {
  const keys = path.slice(0, -1).reduce<Schema | undefined>(childOf, root)?.uniqueBy;
  const lacksKey = missingField !== undefined && keys?.includes(missingField) === true;
  return check === 'type' || check === 'resource' || lacksKey;
}

/** The versions in the object's `managedFields`. A write to the status subresource meets no constraint outside it but CEL rules. */
function writersBoundBy({ isRule }: Violation, { metadata }: KubeObject): string[] {
  return (metadata.managedFields ?? [])
    .filter(({ subresource }) => isRule || subresource !== 'status')
    .map(({ apiVersion = '' }) => splitApiVersion(apiVersion).version);
}
