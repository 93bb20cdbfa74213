// Which of an object's fields a conversion does not carry over.
import type { Path } from '../../check/crd/schema.ts';
import { ENVELOPE } from '../../meta/conform.ts';
import { sameJson } from '../../meta/hash.ts';
import { isRecord, type KubeObject } from '../../meta/object.ts';
import { asText, recordAt, valueAt } from '../../meta/strings.ts';

/** Finding each item of a reordered list takes the square of its length. */
const LONGEST_REORDERED_LIST = 200;

/** The topmost fields that are missing or have another value once the object has been converted there and back. */
export function lostInRoundTrip(original: KubeObject, returned: KubeObject): Path[] {
  return [...lostIn(contentOf(original), returned, []), ...lostKeys(original, returned)];
}

/**
 * For when the object cannot be converted back. A field is taken to be kept if the converted object has its value in
 * the same place, in a place of its own elsewhere, or under its name in an annotation, where webhooks put what has no field.
 */
export function lostInConversion(original: KubeObject, converted: KubeObject): Path[] {
  const arrived = new Map<string, number>();
  for (const [, value] of moved(converted, original))
    arrived.set(asText(value), (arrived.get(asText(value)) ?? 0) + 1);
  // A webhook may turn an annotation of its own back into fields.
  const lostMetadata = lostKeys(original, converted).filter(
    (path) => ![...arrived.keys()].some((text) => text && asText(valueAt(original, ...path)).includes(text)),
  );
  const { annotations: before = {} } = original.metadata;
  const added = Object.entries(converted.metadata.annotations ?? {}).filter(
    ([key, text]) => before[key] !== text,
  );
  const stashed = added.flat().join(' ');

  const lost = moved(original, converted).filter(([path, value]) => {
    const text = asText(value);
    const places = arrived.get(text) ?? 0;
    arrived.set(text, places - 1);
    const name = path.findLast((step) => typeof step === 'string') ?? '';
    return places <= 0 && !(stashed.includes(name) && stashed.includes(text));
  });
  return [...lost.map(([path]) => path), ...lostMetadata];
}

/** The fields that the converted object does not have in the same place. Only a round trip can prove that they are kept. */
export function movedInConversion(original: KubeObject, converted: KubeObject): Path[] {
  return [...moved(original, converted).map(([path]) => path), ...lostKeys(original, converted)];
}

function moved(from: KubeObject, to: KubeObject): [Path, unknown][] {
  return leavesOf(contentOf(from), []).filter(([path, value]) => !sameJson(value, valueAt(to, ...path)));
}

function contentOf(object: KubeObject): object {
  return Object.fromEntries(Object.entries(object).filter(([field]) => !ENVELOPE.includes(field)));
}

/** A null, an empty map and an empty list say nothing, and Go's types do not tell them from an absent field. */
function lostIn(value: unknown, returned: unknown, path: Path): Path[] {
  if (value == null) return [];
  if (returned == null) return leavesOf(value, path).length > 0 ? [path] : [];
  if (isRecord(value))
    return Object.entries(value).flatMap(([key, field]) =>
      lostIn(field, valueAt(returned, key), [...path, key]),
    );
  if (!Array.isArray(value)) return sameJson(value, returned) ? [] : [path];
  if (!Array.isArray(returned)) return value.length > 0 ? [path] : [];

  // A list that is a map in the other version may come back in another order.
  const inPlace = value.flatMap((item, at) => lostIn(item, returned[at], [...path, at]));
  const isReordered = inPlace.length > 0 && value.length <= LONGEST_REORDERED_LIST && hasAll(value, returned);
  return isReordered ? [] : inPlace;
}

function hasAll(items: unknown[], returned: unknown[]): boolean {
  const unmatched = returned.slice(0, LONGEST_REORDERED_LIST);
  return items.every((item) => {
    const at = unmatched.findIndex((other) => lostIn(item, other, []).length === 0);
    return at >= 0 && unmatched.splice(at, 1).length > 0;
  });
}

/** A webhook may change labels and annotations, and no other metadata. It rewrites the values of those that are its own. */
function lostKeys(original: KubeObject, other: KubeObject): Path[] {
  return ['labels', 'annotations'].flatMap((field) =>
    Object.keys(recordAt(original, 'metadata', field))
      .map((key) => ['metadata', field, key])
      .filter((path) => valueAt(other, ...path) === undefined),
  );
}

function leavesOf(value: unknown, path: Path): [Path, unknown][] {
  if (Array.isArray(value)) return value.flatMap((item, at) => leavesOf(item, [...path, at]));
  if (isRecord(value))
    return Object.entries(value).flatMap(([key, field]) => leavesOf(field, [...path, key]));
  return value == null ? [] : [[path, value]];
}
