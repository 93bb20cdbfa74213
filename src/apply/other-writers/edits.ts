// Gives policy.ts what it needs to know of a live object and of the cluster.
import { MANAGED_LABEL } from '../../api/labels.ts';
import { isDataObject } from '../../meta/builtin.ts';
import { fieldsOf } from '../../meta/field-sets.ts';
import type { ManagedFields, Manifest } from '../../meta/object.ts';
import { isWithin } from '../../meta/selector.ts';
import type { Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { keptFieldsOf } from '../../state/kept-fields.ts';
import type { Observed } from '../../state/observed.ts';
import { editsIn, isOtherWriter, isOwnApply } from '../../state/other-writers.ts';
import { type EditedObject, type Resolution, resolveEdits } from './policy.ts';

export const MANAGED_FIELD = JSON.stringify(['f:metadata', 'f:labels', `f:${MANAGED_LABEL}`]);

/** Whether the whole object has to be read before it is written. */
export function mayHaveEdits(live: Observed): boolean {
  return live.otherWriter !== undefined || keptFieldsOf(live).length > 0;
}

/** `live` is the whole object, and `home` the install's namespace. `before` is called only if an edit differs from the release. */
export async function resolveAgainst(
  live: Manifest,
  { purpose, object: wanted }: Rendered,
  before: () => Promise<object | undefined>,
  home: string,
  cluster: Cluster,
): Promise<Resolution> {
  const { managedFields = [] } = live.metadata;
  // A restore writes all of an object as the release once had it, which is no edit. Stored data is kept whoever wrote it.
  const isRestore = (entry: ManagedFields) =>
    !managedFields.some(isOwnApply) && !isDataObject(live) && fieldsOf(entry).has(MANAGED_FIELD);
  const edits = editsIn(managedFields, (entry) => isOtherWriter(entry) && !isRestore(entry));
  const edited = { purpose, wanted, live, edits, isWithinTeam: teamLimitOf(home, cluster) };
  const unchanged = resolveEdits({ ...edited, before: wanted });
  const differs = unchanged.reverts.length > 0 || keptFieldsOf(unchanged.object).length > 0;
  return differs ? resolveEdits({ ...edited, before: await before() }) : unchanged;
}

function teamLimitOf(home: string, { policies }: Cluster): EditedObject['isWithinTeam'] {
  if (!policies.isGoverned(home)) return undefined;
  return (selector, wanted) => isWithin(selector, wanted) || policies.selectsOnlyTeam(home, selector);
}

/** Whether an edit that was kept has been withdrawn, or has come to exceed a TeamPolicy. Neither shows as drift. */
export function hasOutdatedRecord(
  { purpose, object: wanted }: Rendered,
  live: Observed,
  home: string,
  cluster: Cluster,
): boolean {
  const isWithinTeam = purpose === 'registration' && teamLimitOf(home, cluster);
  if (live.hasWithdrawnEdit || !isWithinTeam) return live.hasWithdrawnEdit === true;
  const edits = new Map(keptFieldsOf(live).map(({ field, writer }) => [field, writer]));
  return resolveEdits({ purpose, wanted, live, edits, before: wanted, isWithinTeam }).reverts.length > 0;
}
