// Judges a CRD's successor on the objects that are really stored. It only reads.
import { compareCrds } from '../check/crd/changes.ts';
import { lacksSharedVersion, movesObjects, planMigration } from '../check/crd/migration-plan.ts';
import {
  convertedAtNextWrite,
  riskyPassages,
  unforeseeableVersion,
  type Upgrade,
} from '../check/crd/passages.ts';
import { Tally } from '../check/crd/tally.ts';
import { type CrdVerdict, describeFinding, holdsOf, type VersionNeed } from '../check/crd/verdict.ts';
import { storageVersion, storedVersions, versionNames } from '../check/crd/versions.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Crd } from '../meta/builtin.ts';
import type { KubeObject } from '../meta/object.ts';
import { printable } from '../text/printable.ts';
import { countOf } from '../text/prose.ts';
import { lineOf } from './backup/packing.ts';
import { describeTooLarge } from './backup/wording.ts';
import { checkVisible, judgedObjects } from './crd/judged-objects.ts';
import { Reader, Unreadable } from './crd/reader.ts';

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
  /** The most bytes of objects that can be saved before they lose status fields. */
  backupLimit?: number;
  signal: AbortSignal;
}

/** Throws only if it is aborted, or if the API server is in trouble. */
export async function checkCrd({
  client,
  live,
  successor,
  needs = [],
  mayHarm,
  backupLimit,
  signal,
}: CrdCheck): Promise<CrdVerdict> {
  const changes = compareCrds(live, successor);
  const holds = holdsOf(changes, live, successor, needs);
  const verdict: CrdVerdict = {
    crd: live.metadata.name,
    changes,
    holds,
    notes: [],
    examined: 0,
    affected: 0,
  };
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
    await examine(verdict, upgrade, reader, { mayHarm, backupLimit, signal });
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
  { mayHarm, backupLimit = Infinity, signal }: Pick<CrdCheck, 'mayHarm' | 'backupLimit' | 'signal'>,
): Promise<void> {
  const passages = riskyPassages(upgrade);
  const [first] = passages;
  if (first)
    verdict.checkedAt = (await reader.count(first.convertedTo ?? first.readAs ?? first.from)).resourceVersion;

  const tally = new Tally();
  const unconsented = { count: 0, bytes: 0 };
  for await (const judged of judgedObjects(passages, reader, { mayHarm, signal })) {
    tally.add(judged.key, judged.findings, judged.isAccepted);
    if (judged.entries.length === 0) continue;
    verdict.affected++;
    if (judged.isAccepted) continue;
    unconsented.count++;
    for (const entry of judged.entries) unconsented.bytes += lineOf(entry).length;
  }
  verdict.examined = tally.examined;
  verdict.holds.push(...tally.holds);
  if (unconsented.bytes > backupLimit) {
    const { count } = unconsented;
    const cause = describeTooLarge({ outcome: 'TooLarge', limit: backupLimit });
    verdict.holds.push(
      tally.hasUnconfirmed
        ? { reason: 'ConversionUnconfirmed', count, cause }
        : { reason: 'BackupTooLarge', count, fields: tally.lostStatus, cause },
    );
  }
  await checkVisible(passages, reader);

  const notes = tally.notes.map(describeFinding);
  if (tally.acceptedCount > 0)
    notes.push(`harm to ${countOf(tally.acceptedCount, 'object')} has been accepted`);
  const unforeseeable = unforeseeableVersion(upgrade);
  if (unforeseeable) {
    notes.push(
      `objects are not checked as ${unforeseeable}, since only the new conversion webhook can produce that`,
    );
  } else if (
    passages.some(({ convertedTo }) => !convertedTo) &&
    notes.length === 0 &&
    verdict.holds.length === 0
  ) {
    notes.push('the schema changes in ways that could harm an object, but harms none that is stored');
  }
  const nextStorage = convertedAtNextWrite(upgrade);
  if (nextStorage) {
    verdict.backsUpAll = true;
    notes.push(`objects are backed up, since the webhook converts each to ${nextStorage} at its next write`);
  }
  verdict.notes = notes.map((note) => printable(`CRD ${verdict.crd}: ${note}.`));
}
