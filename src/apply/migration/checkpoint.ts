// How far a migration has come, kept in an annotation on the CRD.
import { attempt } from '../../attempt.ts';
import type { Crd } from '../../meta/builtin.ts';
import { isRecord } from '../../meta/object.ts';

export const CHECKPOINT_ANNOTATION = 'operator-steward.io/migration';
const FORMAT = 1;

export interface Checkpoint {
  /** Every object up to this key is in the storage version. */
  after: string;
  done: number;
}

export function encodeCheckpoint({ metadata: { uid, generation } }: Crd, checkpoint: Checkpoint): string {
  return JSON.stringify({ format: FORMAT, uid, generation, ...checkpoint });
}

/** A checkpoint is valid only for the exact spec that it was made under. Starting over is always safe. */
export function checkpointOf({ metadata }: Crd): Checkpoint | undefined {
  const saved = attempt<unknown>(() => JSON.parse(metadata.annotations?.[CHECKPOINT_ANNOTATION] ?? ''));
  if (!isRecord(saved) || saved.format !== FORMAT) return undefined;
  const { uid, generation, after, done } = saved;
  const isCurrent = uid === metadata.uid && generation === metadata.generation;
  return isCurrent && typeof after === 'string' && typeof done === 'number' ? { after, done } : undefined;
}
