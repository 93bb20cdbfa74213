// The record of what was applied for one revision.
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Occasion } from '../api/bundle-extension.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Overrides } from '../api/subscription.ts';
import { canonicalJson, sameJson } from '../meta/hash.ts';
import type { KubeObject } from '../meta/object.ts';
import { identityOf } from '../meta/resource.ts';
import type { Purpose } from '../render/installation.ts';
import { compareText } from '../text/prose.ts';

export const REVISION_FORMAT = 1;

/** Its metadata holds only the name and namespace. */
export interface Entry extends KubeObject {
  purpose: Purpose;
  /** A hash of what was wanted. */
  wanted: string;
  /** The live object's fingerprint once that was so. Absent for an object that is only borrowed. */
  fingerprint?: string;
}

/** How far the steps of an extended bundle have come. */
export interface StepRecord {
  occasion: Occasion;
  run: string;
  /** The last step that became healthy. */
  passed?: number;
  isDone?: boolean;
}

export interface Inventory {
  /** By identity. */
  entries: ReadonlyMap<string, Entry>;
  /** As last applied. They stay in force if the Subscription is deleted, so that nothing restarts. */
  overrides: Overrides;
  steps?: StepRecord;
}

export const EMPTY_INVENTORY: Inventory = { entries: new Map(), overrides: {} };

const decoded = new WeakMap<OperatorRevision, Inventory>();

export function inventoryOf(revision: OperatorRevision | undefined): Inventory {
  if (!revision) return EMPTY_INVENTORY;
  let inventory = decoded.get(revision);
  if (!inventory) decoded.set(revision, (inventory = decode(revision)));
  return inventory;
}

function decode({ metadata, spec }: OperatorRevision): Inventory {
  if (spec.format !== REVISION_FORMAT) {
    throw new Error(
      `OperatorRevision ${metadata.name} has format ${spec.format}, which needs a newer Steward`,
    );
  }
  const json = gunzipSync(Buffer.from(spec.inventory, 'base64'), {
    maxOutputLength: 64 * 2 ** 20,
  }).toString();
  const { entries, ...rest } = JSON.parse(json) as Omit<Inventory, 'entries'> & { entries: Entry[] };
  return { entries: new Map(entries.map((entry) => [identityOf(entry), entry])), ...rest };
}

function stored({ entries, overrides, steps }: Inventory) {
  const sorted = [...entries].sort(([a], [b]) => compareText(a, b)).map(([, entry]) => entry);
  return { entries: sorted, overrides, steps };
}

export function encodeInventory(inventory: Inventory): string {
  return gzipSync(canonicalJson(stored(inventory))).toString('base64');
}

export function sameInventory(a: Inventory, b: Inventory): boolean {
  return a === b || sameJson(stored(a), stored(b));
}
