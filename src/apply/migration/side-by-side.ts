// Reads the objects of one CRD through several versions at once, and gives each object in all of them.
import pLimit from 'p-limit';
import { untilAborted } from '../../kube/timing.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import type { StoredSelection } from '../../state/stored-objects.ts';

/** A page cannot be smaller than one object, so only limiting concurrent reads bounds the memory that large objects take. */
const LARGE_OBJECT_BYTES = 50_000;
const largeReadings = pLimit(2);

export type Open = (version: string, selection: StoredSelection) => AsyncIterator<KubeObject, undefined>;

interface Forms {
  key: string;
  /** By version. */
  forms: Map<string, KubeObject>;
}

/**
 * Yields objects in key order. A read that meets large objects drops its pages, and resumes when the limiter admits it.
 * A caller with a limiter of its own passes `awaitTurn`, since waiting for two limiters could deadlock.
 */
export async function* sideBySide(
  versions: string[],
  open: Open,
  signal: AbortSignal,
  awaitTurn?: () => Promise<void>,
): AsyncGenerator<Forms, undefined> {
  let isLarge = false;
  const onPage = (objects: number, bytes: number) =>
    (isLarge ||= objects > 0 && bytes / objects > LARGE_OBJECT_BYTES);
  const after = yield* merged(versions, open, { onPage }, signal, () => isLarge);
  if (after === undefined) return;

  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  try {
    const turn = awaitTurn?.() ?? new Promise<void>((begin) => void largeReadings(() => (begin(), released)));
    await untilAborted(turn, signal);
    yield* merged(versions, open, { after }, signal);
  } finally {
    release();
  }
}

/** If `mustStop` ends the merge early, returns the last key that was yielded. */
async function* merged(
  versions: string[],
  open: Open,
  selection: StoredSelection,
  signal: AbortSignal,
  mustStop = () => false,
): AsyncGenerator<Forms, string | undefined> {
  const cursors = versions.map((version) => ({
    version,
    objects: open(version, selection),
    head: undefined as KubeObject | undefined,
  }));
  for (let last = '', spent = cursors; ;) {
    for (const cursor of spent) {
      cursor.head = (await cursor.objects.next()).value;
      if (mustStop()) return last;
    }
    signal.throwIfAborted();
    const [key] = cursors.flatMap(({ head }) => (head ? [keyOf(head.metadata)] : [])).sort();
    if (key === undefined) return undefined;
    spent = cursors.filter(({ head }) => head && keyOf(head.metadata) === key);
    yield { key, forms: new Map(spent.map(({ version, head }) => [version, head as KubeObject])) };
    last = key;
  }
}
