// Judges the stored objects of a CRD one at a time, and says what a backup must hold of each.
import { type Finding, isHarm, isLoss, Judge } from '../../check/crd/judge.ts';
import type { Passage } from '../../check/crd/passages.ts';
import { keyOf, type KubeObject, type ObjectName } from '../../meta/object.ts';
import type { Entry } from '../backup/format.ts';
import { type Reader, Unreadable } from './reader.ts';

export interface Judging {
  /** The objects whose harm the user has accepted. */
  mayHarm?: (object: KubeObject) => boolean;
  signal: AbortSignal;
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
  const cursors = [];
  for (const version of versionsRead(passages)) {
    const objects = reader.objects(version);
    cursors.push({ version, objects, head: (await objects.next()).value });
  }

  for (;;) {
    judging.signal.throwIfAborted();
    const [key] = cursors.flatMap(({ head }) => (head ? [keyOf(head.metadata)] : [])).sort();
    if (key === undefined) return;
    const forms = new Map<string, KubeObject>();
    for (const cursor of cursors) {
      if (!cursor.head || keyOf(cursor.head.metadata) !== key) continue;
      forms.set(cursor.version, cursor.head);
      cursor.head = (await cursor.objects.next()).value;
    }
    yield await judgeForms(key, forms, passages, { ...judging, judge });
  }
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
      const object = await reader.get(version, name);
      if (object) forms.set(version, object);
    }
    yield await judgeForms(keyOf(name), forms, passages, { ...judging, judge });
  }
}

/** Throws Unreadable if objects may be stored in a form that no served version shows. */
export async function checkVisible(passages: Passage[], reader: Reader): Promise<void> {
  const hidden = passages.find(({ readAs }) => !readAs)?.from;
  if (hidden && (await reader.hasObjects(hidden)))
    throw new Unreadable(hidden, 'they may be stored in that version, but it is not served');
}

function versionsRead(passages: Passage[]): Set<string> {
  return new Set(passages.flatMap(({ readAs }) => readAs ?? []));
}

/** `forms` has one object as each version gives it. */
async function judgeForms(
  key: string,
  forms: Map<string, KubeObject>,
  passages: Passage[],
  { judge, mayHarm }: Judging & { judge: Judge },
): Promise<Judged> {
  const judged: Judged = { key, findings: [], isAccepted: false, entries: [] };
  for (const [version, object] of forms) {
    judged.isAccepted = mayHarm?.(object) ?? false;
    let findings: Finding[] = [];
    for (const passage of passages.filter(({ readAs }) => readAs === version))
      findings = findings.concat(await judge.findings(object, passage));
    judged.findings = judged.findings.concat(findings);
    const lost = new Map(findings.filter(isLoss).map(({ path }) => [JSON.stringify(path), path]));
    if (lost.size > 0 || findings.some(isHarm)) judged.entries.push({ object, lost: [...lost.values()] });
  }
  return judged.isAccepted || !judged.findings.some(isHarm) ? judged : { ...judged, entries: [] };
}
