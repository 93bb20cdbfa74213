// Who besides Steward has set which of an object's fields, as its managedFields say.
import { describeField, fieldsOf, keysOf, leavesOf, parentsOf } from '../meta/field-sets.ts';
import type { ManagedFields } from '../meta/object.ts';
import { compareText } from '../text/prose.ts';

export const FIELD_MANAGER = 'steward';
export const OLM_MANAGERS = ['olm', 'catalog', 'olm.install'];

const FIELDS_LISTED = 10;

export function isOwnApply({ manager, operation }: ManagedFields): boolean {
  return manager === FIELD_MANAGER && operation === 'Apply';
}

/** A value that OLM wrote came from an earlier release, so it counts as Steward's own. */
export function isOtherWriter({ manager = '', subresource }: ManagedFields): boolean {
  return manager !== FIELD_MANAGER && !OLM_MANAGERS.includes(manager) && subresource !== 'status';
}

/** The fields that others own and Steward's apply does not, each with the last of its writers. */
export function editsIn(entries: ManagedFields[], counts = isOtherWriter): Map<string, string> {
  const others = entries.filter(counts).sort((a, b) => compareText(a.time ?? '', b.time ?? ''));
  if (others.length === 0) return new Map();
  const own = fieldsOf(entries.find(isOwnApply));
  const sets = others.map(fieldsOf);
  return new Map(
    sets.flatMap((set, at) =>
      leavesOf(set, own, ...sets)
        .filter((field) => !own.has(field))
        .map((field) => [field, others[at]?.manager ?? ''] as const),
    ),
  );
}

/** The first few fields outside the metadata that others have set. An item that they have added to a list counts as one. */
export function describeEdits(entries: ManagedFields[]): { field: string; writer: string }[] {
  const edits = [...editsIn(entries)].filter(([field]) => keysOf(field)[0] !== 'f:metadata');
  if (edits.length === 0) return [];
  const own = new Set(
    [...fieldsOf(entries.find(isOwnApply))].flatMap((field) => [field, ...parentsOf(field)]),
  );
  const isAddedItem = (field: string) => !own.has(field) && keysOf(field).at(-1)?.startsWith('k:');
  // A key that was applied as `stringData` is stored under `data`.
  const described = new Map(
    edits.map(([field, writer]) => [
      describeField(parentsOf(field).find(isAddedItem) ?? field).replace(/^stringData\b/, 'data'),
      writer,
    ]),
  );
  return [...described]
    .sort(([a], [b]) => compareText(a, b))
    .slice(0, FIELDS_LISTED)
    .map(([field, writer]) => ({ field, writer }));
}
