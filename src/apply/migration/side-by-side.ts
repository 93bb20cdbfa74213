// Reads the objects of one CRD through several versions at once, and gives each object in all of them.
import pLimit from 'p-limit';
import { untilAborted } from '../../kube/timing.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import type { StoredSelection } from '../../state/stored-objects.ts';

/** A page cannot be smaller than one object, so only taking turns bounds the memory of readings of large ones. */
const LARGE_OBJECT_BYTES = 50_000;
const largeReadings = pLimit(2);

export type Open = (version: string, selection: StoredSelection) => AsyncIterator<KubeObject, undefined>;

export interface Forms {
  key: string;
  /** By version. */
  forms: Map<string, KubeObject>;
}

/**
 * In the order of their keys. A reading that meets large objects lets go of its pages, and goes on when its turn comes.
 * A caller that takes turns of its own passes `awaitTurn`, since callers that each hold one of two turns would deadlock.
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
  const after = yield* merged(
    versions,
    (version) => open(version, { onPage }),
    () => isLarge,
    signal,
  );
  if (after === undefined) return;

  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  try {
    const turn = awaitTurn?.() ?? new Promise<void>((begin) => void largeReadings(() => (begin(), released)));
    await untilAborted(turn, signal);
    yield* merged(
      versions,
      (version) => open(version, { after }),
      () => false,
      signal,
    );
  } finally {
    release();
  }
}

/** If it is told to stop, gives the last key that it has yielded. */
async function* merged(
  versions: string[],
  open: (version: string) => ReturnType<Open>,
  mustStop: () => boolean,
  signal: AbortSignal,
): AsyncGenerator<Forms, string | undefined> {
  const cursors = versions.map((version) => ({
    version,
    objects: open(version),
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
