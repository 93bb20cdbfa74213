// Judges the stored objects of a CRD one at a time, and says what a backup must hold of each.
import { conversionFindings, type Finding, isHarm, isLoss, Judge } from '../../check/crd/judge.ts';
import type { Passage } from '../../check/crd/passages.ts';
import { keyOf, type KubeObject, type ObjectName } from '../../meta/object.ts';
import type { Entry } from '../backup/format.ts';
import { type Open, sideBySide } from '../migration/side-by-side.ts';
import { type Reader, Unreadable } from './reader.ts';

export interface Judging {
  /** The objects whose harm the user has accepted. */
  mayHarm?: (object: KubeObject) => boolean;
  signal: AbortSignal;
  /** Replaces the turns that readings of large objects take. */
  awaitTurn?: () => Promise<void>;
}

export interface Judged {
  key: string;
  findings: Finding[];
  isAccepted: boolean;
  /** The object in each version in which it would be pruned or become invalid. Empty if it holds the upgrade. */
  entries: Entry[];
}

/** Reads the versions side by side, so that an object is given once however many it is judged in. */
export async function* judgedObjects(
  passages: Passage[],
  reader: Reader,
  judging: Judging,
): AsyncGenerator<Judged, undefined> {
  const judge = new Judge();
  const open: Open = (version, selection) => {
    const to = onlyConvertedTo(version, passages);
    return to ? reader.objectsStoredAs(version, to, selection) : reader.objects(version, false, selection);
  };
  const { signal, awaitTurn } = judging;
  for await (const { key, forms } of sideBySide([...versionsRead(passages)], open, signal, awaitTurn))
    yield await judgeForms(key, forms, passages, { ...judging, judge, reader });
}

/** Only the named objects, each read by itself. */
export async function* judgedByName(
  names: ObjectName[],
  passages: Passage[],
  reader: Reader,
  judging: Judging,
): AsyncGenerator<Judged, undefined> {
  const judge = new Judge();
  for (const name of names) {
    const forms = new Map<string, KubeObject>();
    for (const version of versionsRead(passages)) {
      const object = await (onlyConvertedTo(version, passages)
        ? reader.getStoredAs(version, name)
        : reader.get(version, name));
      if (object) forms.set(version, object);
    }
    yield await judgeForms(keyOf(name), forms, passages, { ...judging, judge, reader });
  }
}

/** Throws Unreadable if objects may be stored in a form that no served version shows. */
export async function checkVisible(passages: Passage[], reader: Reader): Promise<void> {
  const hidden = passages.find(({ readAs }) => !readAs)?.from;
  if (hidden && (await reader.hasObjects(hidden)))
    throw new Unreadable(hidden, 'they may be stored in that version, but it is not served');
}

/** A version that is read only for a round trip matters only for the objects that are stored in it. */
function onlyConvertedTo(version: string, passages: Passage[]): string | undefined {
  const own = passages.filter(({ readAs }) => readAs === version);
  return own.every(({ convertedTo }) => convertedTo) ? own[0]?.convertedTo : undefined;
}

function versionsRead(passages: Passage[]): Set<string> {
  return new Set(passages.flatMap(({ readAs }) => readAs ?? []));
}

/** `forms` has one object as each version gives it. */
async function judgeForms(
  key: string,
  forms: Map<string, KubeObject>,
  passages: Passage[],
  { judge, reader, mayHarm, signal }: Judging & { judge: Judge; reader: Reader },
): Promise<Judged> {
  const judged: Judged = { key, findings: [], isAccepted: false, entries: [] };
  for (const [version, object] of forms) {
    judged.isAccepted = mayHarm?.(object) ?? false;
    const own = passages.filter(({ readAs }) => readAs === version);
    const [fit] = await judge.bestFits(
      object,
      own.filter(({ isAlternative }) => isAlternative),
    );
    let findings = fit?.findings ?? [];
    for (const passage of own.filter(({ isAlternative }) => !isAlternative)) {
      const { from, convertedTo: to } = passage;
      findings = findings.concat(
        to
          ? conversionFindings(object, passage, await reader.conversionLoss(object, { from, to }, signal))
          : await judge.findings(object, passage),
      );
    }
    judged.findings = judged.findings.concat(findings);
    const lost = new Map(findings.filter(isLoss).map(({ path }) => [JSON.stringify(path), path]));
    if (lost.size > 0 || findings.some(isHarm)) judged.entries.push({ object, lost: [...lost.values()] });
  }
  return judged.isAccepted || !judged.findings.some(isHarm) ? judged : { ...judged, entries: [] };
}
