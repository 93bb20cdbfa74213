// Gives the policy in check/other-writers what it needs to know of a live object, and says what came of it.
import type { Difference } from '../api/csv-status.ts';
import { ALONGSIDE_PREFIX, COMPONENT_PREFIX, MANAGED_LABEL } from '../api/labels.ts';
import {
  type EditedObject,
  type Resolution,
  resolveEdits,
  type Revert,
} from '../check/other-writers/policy.ts';
import { keptFieldsOf } from '../check/other-writers/record.ts';
import { autoscalers, isDataObject } from '../meta/builtin.ts';
import { describeField, fieldsOf, keysOf, parentsOf } from '../meta/field-sets.ts';
import type { KubeObject, ManagedFields, Manifest } from '../meta/object.ts';
import { describe } from '../meta/resource.ts';
import { isWithin } from '../meta/selector.ts';
import { recordAt } from '../meta/strings.ts';
import { isLongRunning } from '../meta/workloads.ts';
import type { Rendered } from '../render/installation.ts';
import type { Cluster } from '../state/cluster.ts';
import type { Entry } from '../state/inventory.ts';
import type { Observed } from '../state/observed.ts';
import { editsIn, isOtherWriter, isOwnApply } from '../state/other-writers.ts';
import { compareText, listOf, printable, truncate } from '../text/prose.ts';

export const MANAGED_FIELD = JSON.stringify(['f:metadata', 'f:labels', `f:${MANAGED_LABEL}`]);
const BOOKKEEPING = ['ownerReferences', 'operator-steward.io/', ALONGSIDE_PREFIX, COMPONENT_PREFIX];
const DIFFERENCES_SHOWN = 50;

/** Whether the whole object has to be read before it is written. */
export function mayHaveEdits(live: Observed): boolean {
  return live.otherWriter !== undefined || keptFieldsOf(live).length > 0;
}

/** `live` is the whole object, and `home` the install's namespace. `before` is called only if an edit has no record. */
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

/** A workload's replicas are left to its autoscaler, whatever the release says. */
export async function withoutAutoscaledReplicas(
  object: Manifest,
  live: Observed,
  cluster: Cluster,
): Promise<Manifest> {
  const isYielded = isLongRunning(object) && (await isAutoscaled(live, cluster));
  return isYielded ? { ...object, spec: { ...recordAt(object, 'spec'), replicas: undefined } } : object;
}

async function isAutoscaled({ kind, metadata, scaledBy }: Observed, { client }: Cluster): Promise<boolean> {
  if (!scaledBy) return false;
  if (scaledBy.subresource === 'scale' && !scaledBy.manager?.startsWith('kubectl')) return true;
  const nearby = await client.list(autoscalers, { namespace: metadata.namespace });
  return nearby.some(
    ({ spec: { scaleTargetRef: target } }) => target.kind === kind && target.name === metadata.name,
  );
}

/** The fields that a repair has put back and that nobody owned, which is how a removed field shows. */
export function removedFields(before: KubeObject, after: KubeObject): Revert[] {
  const owned = (before.metadata.managedFields ?? []).flatMap((entry) => [...fieldsOf(entry)]);
  const known = new Set(owned.flatMap((field) => [field, ...parentsOf(field)]));
  const isBookkeeping = (field: string) =>
    keysOf(field)[0] === 'f:metadata' &&
    keysOf(field).some((key) => BOOKKEEPING.some((prefix) => key.startsWith(`f:${prefix}`)));
  const regained = new Set(
    [...fieldsOf(after.metadata.managedFields?.find(isOwnApply))].filter(
      (field) => !known.has(field) && !isBookkeeping(field),
    ),
  );
  return [...regained]
    .filter((field) => !parentsOf(field).some((parent) => regained.has(parent)))
    .map((field) => ({ field: describeField(field) }));
}

/** Names fields and writers, and never a value, which may be secret. */
export function describeReverts(object: KubeObject, reverts: Revert[]): string {
  const writers = [...new Set(reverts.map(({ writer }) => writer))];
  const edits = writers.map((writer) => {
    const fields = listOf(reverts.flatMap((revert) => (revert.writer === writer ? revert.field : [])));
    return `${fields}, ${writer ? `set by ${writer}` : 'which someone has removed'}`;
  });
  return printable(`${describe(object)}: the release's value replaces ${edits.join(', and ')}.`);
}

/** What others have set in an install's objects, and Steward leaves as it is. */
export function differencesIn(entries: Iterable<Entry>, { objects }: Cluster): Difference[] | undefined {
  const found = [...entries].flatMap((entry) => {
    const live = objects.find(entry);
    // The operator is meant to write its OperatorCondition, and the control plane an aggregated role.
    if (!live || !entry.fingerprint || entry.purpose === 'condition' || live.isAggregated) return [];
    const kept = keptFieldsOf(live).map(({ field, writer }) => ({ field: describeField(field), writer }));
    const writers = new Map([...kept, ...(live.edits ?? [])].map(({ field, writer }) => [field, writer]));
    return Array.from(writers, ([field, writer]) => ({
      object: describe(live),
      field: truncate(field, 300),
      writer: truncate(writer, 128),
    }));
  });
  found.sort((a, b) => compareText(a.object, b.object) || compareText(a.field, b.field));
  return found.length > 0 ? found.slice(0, DIFFERENCES_SHOWN) : undefined;
}
