// What becomes of each edit that another writer has made to a field that the release sets too. This is the one policy for
// first installs, upgrades, rollbacks and repairs. A field that the release does not set is never touched.
import { isDataObject, isRole, isRoleBinding, isWebhookConfiguration } from '../../meta/builtin.ts';
import { describeField, keysOf, locate } from '../../meta/field-sets.ts';
import { sameJson } from '../../meta/hash.ts';
import type { Manifest } from '../../meta/object.ts';
import type { LabelSelector } from '../../meta/selector.ts';
import { type Path, valueAt, withValueAt } from '../../meta/strings.ts';
import type { Purpose } from '../../render/installation.ts';
import { type KeptField, keptFieldsOf, shortHash, withKeptFields } from '../../state/kept-fields.ts';
import { compareValues, withAdditions } from './additions.ts';

/**
 * | Class | Another writer's change | Its additions |
 * | --- | --- | --- |
 * | `setting`: meant to be edited | Stays until the release changes the field too, and is then backed up | Stay |
 * | `definition`: what the operator is | Is reverted | Stay |
 * | `permission`: what the operator may do or see | Is reverted | Are reverted |
 */
type FieldClass = 'setting' | 'definition' | 'permission';

export interface EditedObject {
  purpose: Purpose;
  wanted: Manifest;
  live: Manifest;
  /** The fields that another writer has set since Steward did, with that writer. */
  edits: ReadonlyMap<string, string>;
  /** The object as the release had it when the edits were made, if that is known. */
  before?: object;
  /** Under a TeamPolicy: whether a namespace selector stays within the team. */
  isWithinTeam?: (selector: LabelSelector, wanted: LabelSelector) => boolean;
}

export interface Revert {
  /** As in `spec.template.spec.containers[manager].image`. */
  field: string;
  /** Absent for a field that was removed, since Kubernetes does not record who removes one. */
  writer?: string;
  /** For a setting that gives way to a new value of the release: where it is in the live object. */
  setting?: Path;
}

export interface Resolution {
  /** What to apply. It leaves out the settings that stay, so that they remain their writers'. */
  object: Manifest;
  reverts: Revert[];
}

interface Edit {
  field: string;
  writer: string;
  /** The release's value. */
  ours: unknown;
  /** The live value. */
  theirs: unknown;
  /** The value of the release that the edit was made against, if that is known. */
  base?: { value: unknown };
  /** Whether the release has changed the field since the edit. */
  isOutdated: boolean;
  /** False if only the record shows the edit, as Steward has applied the field since. */
  isOwnedByWriter: boolean;
  recorded?: KeptField;
}

function classOf({ field, ours, theirs }: Edit, { purpose, wanted, isWithinTeam }: EditedObject): FieldClass {
  const [top, , last] = keysOf(field);
  if (top === 'f:metadata') return 'definition';
  if (isRole(wanted) || isRoleBinding(wanted)) return 'permission';
  if (purpose === 'shipped' && isDataObject(wanted))
    return top === 'f:data' || top === 'f:binaryData' ? 'setting' : 'definition';
  if (purpose !== 'registration') return 'definition';
  if (last === 'f:namespaceSelector')
    return isWithinTeam?.(theirs as LabelSelector, ours as LabelSelector) === false
      ? 'permission'
      : 'setting';
  // A release ships a CA bundle or a list of rules empty for its operator to fill in.
  if (ours === '') return 'setting';
  if (isWithinTeam && isWebhookConfiguration(wanted)) return 'permission';
  return sameJson(ours, []) ? 'setting' : 'definition';
}

export function resolveEdits(edited: EditedObject): Resolution {
  const { wanted, live } = edited;
  let object = wanted;
  const kept: KeptField[] = [];
  const reverts: Revert[] = [];
  for (const edit of editsOf(edited)) {
    const { field, writer, ours, theirs, isOwnedByWriter, isOutdated } = edit;
    const fieldClass = classOf(edit, edited);
    // An empty value is no reason to replace a setting.
    const stays = fieldClass === 'setting' && isOwnedByWriter && (!isOutdated || ours === '');
    const value = stays ? theirs : fieldClass === 'permission' ? ours : merged(edit);
    object = withValueAt(object, locate(wanted, field) ?? [], stays ? undefined : value);

    const added = compareValues(ours, value).added.map(shortHash);
    if (stays || added.length > 0)
      kept.push({ field, writer, release: shortHash(ours), added: added.length > 0 ? added : undefined });
    const setting = fieldClass === 'setting' ? locate(live, field) : undefined;
    for (const place of stays ? [] : undone(edit, value))
      reverts.push({ field: describeField(field) + place, writer, setting });
  }
  return { object: withKeptFields(object, kept), reverts };
}

/** The fields that both the release and another writer set, to different values. */
function editsOf({ wanted, live, edits, before }: EditedObject): Edit[] {
  const record = new Map(keptFieldsOf(live).map((kept) => [kept.field, kept]));
  return [...new Set([...edits.keys(), ...record.keys()])].sort().flatMap((field): Edit | [] => {
    const [ours, theirs, earlier] = [wanted, live, before].map((object) => {
      const path = locate(object, field);
      return path && valueAt(object, ...path);
    });
    const { added, changed } = compareValues(ours, theirs);
    if (ours === undefined || theirs === undefined || added.length + changed.length === 0) return [];

    const recorded = record.get(field);
    const candidates = [...(before ? [{ value: earlier }] : []), { value: ours }];
    const base = recorded
      ? candidates.find(({ value }) => value !== undefined && shortHash(value) === recorded.release)
      : before && candidates[0];
    const isOutdated = recorded
      ? recorded.release !== shortHash(ours)
      : base !== undefined && (base.value === undefined || shortHash(base.value) !== shortHash(ours));
    const writer = edits.get(field) ?? recorded?.writer ?? '';
    return { field, writer, ours, theirs, base, isOutdated, isOwnedByWriter: edits.has(field), recorded };
  });
}

/** Without a base, what the release has dropped looks like an addition, so only the recorded additions stay. */
function merged({ ours, theirs, base, isOwnedByWriter, recorded }: Edit): unknown {
  const fresh = isOwnedByWriter && base ? compareValues(base.value, theirs).added.map(shortHash) : [];
  const additions = new Set([...(recorded?.added ?? []), ...fresh]);
  return withAdditions(ours, theirs, (place) => additions.has(shortHash(place)));
}

/** The places at which the value to apply differs from the live one because of the edit, and not of the release. */
function undone({ theirs, base, isOwnedByWriter }: Edit, value: unknown): string[] {
  if (!isOwnedByWriter) return [];
  const placesAgainst = (release: unknown) =>
    Object.values<string[]>({ ...compareValues(release, theirs) }).flat();
  const edited = base ? placesAgainst(base.value) : [''];
  const overlaps = (place: string) =>
    edited.some((other) => place.startsWith(other) || other.startsWith(place));
  // An item without a name is known only by a hash, so the list stands for it.
  return [
    ...new Set(
      placesAgainst(value)
        .filter(overlaps)
        .map((place) => place.replace(/\[\w+\/\d+\].*/, '')),
    ),
  ];
}
