// Judges a CRD's successor on the objects that are really stored. It only reads.
import { compareCrds } from '../check/crd/changes.ts';
import { type Finding, Judge } from '../check/crd/judge.ts';
import {
  lacksSharedVersion,
  movesObjects,
  planMigration,
  writtenThrough,
} from '../check/crd/migration-plan.ts';
import { type Passage, riskyPassages, unforeseeableVersion, type Upgrade } from '../check/crd/passages.ts';
import { Tally } from '../check/crd/tally.ts';
import {
  type CrdVerdict,
  describeFinding,
  type Hold,
  holdsOf,
  type VersionNeed,
} from '../check/crd/verdict.ts';
import { storageVersion, storedVersions, versionNames } from '../check/crd/versions.ts';
import type { KubeClient } from '../kube/client.ts';
import { type Crd, servedVersions } from '../meta/builtin.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import { printable } from '../text/printable.ts';
import { countOf, truncate } from '../text/prose.ts';
import { census, isLasting, resourceOf, storedPages } from './migration/stored-objects.ts';

export interface CrdCheck {
  client: KubeClient;
  /** Whole, with its schemas and status, as the API server has it. */
  live: Crd;
  /** As it is to be applied, with the conversion that it will have. */
  successor: Crd;
  /** Of the operators that stay as they are. */
  needs?: VersionNeed[];
  /** The objects whose harm the user has accepted. */
  mayHarm?: (object: KubeObject) => boolean;
  signal: AbortSignal;
}

type Judging = Pick<CrdCheck, 'mayHarm' | 'signal'>;

class Unreadable extends Error {
  readonly hold: Hold;

  constructor(version: string, cause: string) {
    super(cause);
    this.hold = { reason: 'ObjectsUnreadable', version, cause: truncate(cause, 400) };
  }
}

/** Throws only if it is aborted, or if the API server is in trouble. */
export async function checkCrd({
  client,
  live,
  successor,
  needs = [],
  mayHarm,
  signal,
}: CrdCheck): Promise<CrdVerdict> {
  const changes = compareCrds(live, successor);
  const holds = holdsOf(changes, live, successor, needs);
  const verdict: CrdVerdict = { crd: live.metadata.name, changes, holds, notes: [], examined: 0 };
  if (holds.some(({ reason }) => reason !== 'VersionNeeded')) return verdict;

  const migration = planMigration(live, successor);
  const upgrade = { live, successor, migration, needed: needs.map(({ version }) => version) };
  const reader = new Reader(client.withSignal(signal), live);
  const isMoving = migration !== undefined && movesObjects(live, migration);
  if (isMoving) verdict.migration = migration;
  try {
    if (migration && lacksSharedVersion(live, migration)) {
      if (!(await reader.hasObjects(storageVersion(live)))) return verdict;
      const stored = storedVersions(live).filter((name) => migration.dropped.includes(name));
      holds.push({
        reason: 'NoSharedVersion',
        stored: stored.sort(),
        offered: versionNames(successor).sort(),
      });
      return { ...verdict, migration: undefined };
    }
    // A migration that cannot read its objects is better not begun.
    if (isMoving) await reader.hasObjects(migration.to);
    else if (migration && (await reader.isWrittenThrough(migration.dropped))) verdict.migration = migration;
    await examine(verdict, upgrade, reader, { mayHarm, signal });
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    holds.push(error.hold);
  }
  return verdict;
}

async function examine(
  verdict: CrdVerdict,
  upgrade: Upgrade,
  reader: Reader,
  judging: Judging,
): Promise<void> {
  const passages = riskyPassages(upgrade);
  const tally = await judgeAll(passages, reader, judging);
  verdict.examined = tally.examined;
  if (tally.harmedCount > 0) {
    verdict.holds.push({ reason: 'ObjectsHarmed', count: tally.harmedCount, objects: tally.harmed });
  }

  const hidden = passages.find(({ readAs }) => !readAs)?.from;
  if (hidden && (await reader.hasObjects(hidden))) {
    throw new Unreadable(hidden, 'they may be stored in that version, but it is not served');
  }

  const notes = tally.notes.map(describeFinding);
  if (tally.acceptedCount > 0)
    notes.push(`harm to ${countOf(tally.acceptedCount, 'object')} has been accepted`);
  const unforeseeable = unforeseeableVersion(upgrade);
  if (unforeseeable) {
    notes.push(
      `objects are not checked as ${unforeseeable}, since only the new conversion webhook can produce that`,
    );
  } else if (passages.length > 0 && notes.length === 0 && verdict.holds.length === 0) {
    notes.push('the schema changes in ways that could harm an object, but harms none that is stored');
  }
  verdict.notes = notes.map((note) => printable(`CRD ${verdict.crd}: ${note}.`));
}

/** Reads the versions side by side, so that an object is counted once however many it is judged in. */
async function judgeAll(passages: Passage[], reader: Reader, { mayHarm, signal }: Judging): Promise<Tally> {
  const [judge, tally] = [new Judge(), new Tally()];
  const cursors = [];
  for (const version of new Set(passages.flatMap(({ readAs }) => readAs ?? []))) {
    const objects = reader.objects(version);
    const own = passages.filter(({ readAs }) => readAs === version);
    cursors.push({ objects, passages: own, head: (await objects.next()).value });
  }

  for (;;) {
    signal.throwIfAborted();
    const [key] = cursors.flatMap(({ head }) => (head ? [keyOf(head.metadata)] : [])).sort();
    if (key === undefined) return tally;
    const findings: Finding[][] = [];
    let isAccepted = false;
    for (const cursor of cursors) {
      if (!cursor.head || keyOf(cursor.head.metadata) !== key) continue;
      isAccepted = mayHarm?.(cursor.head) ?? false;
      for (const passage of cursor.passages) findings.push(await judge.findings(cursor.head, passage));
      cursor.head = (await cursor.objects.next()).value;
    }
    tally.add(key, findings.flat(), isAccepted);
  }
}

/** Turns the API server's refusals into `Unreadable`. */
class Reader {
  readonly #client: KubeClient;
  readonly #crd: Crd;

  constructor(client: KubeClient, crd: Crd) {
    this.#client = client;
    this.#crd = crd;
  }

  async *objects(version: string, metadataOnly = false): AsyncGenerator<KubeObject, undefined> {
    try {
      for await (const page of storedPages(this.#client, resourceOf(this.#crd, version), { metadataOnly }))
        yield* page;
    } catch (error) {
      throw unreadable(error, version);
    }
  }

  async hasObjects(preferred: string): Promise<boolean> {
    const version = this.#served(preferred);
    if (!version) throw new Unreadable(preferred, 'the CRD serves no version');
    try {
      return (await census(this.#client, resourceOf(this.#crd, version))).count > 0;
    } catch (error) {
      throw unreadable(error, version);
    }
  }

  async isWrittenThrough(versions: string[]): Promise<boolean> {
    const storage = storageVersion(this.#crd);
    if (this.#served(storage) !== storage) return false;
    for await (const object of this.objects(storage, true)) {
      if (writtenThrough(object).some((version) => versions.includes(version))) return true;
    }
    return false;
  }

  #served(preferred: string): string | undefined {
    const served = servedVersions(this.#crd);
    return [preferred, storageVersion(this.#crd), ...served].find((name) => served.includes(name));
  }
}

function unreadable(error: unknown, version: string): unknown {
  return isLasting(error) ? new Unreadable(version, error.message) : error;
}
