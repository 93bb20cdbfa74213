import { lstat, readdir, realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { problemOf } from '../catalog/problem.ts';
import { nearest } from '../text/nearest.ts';
import { listOf } from '../text/prose.ts';
import { codeOf, type Folder, isBelow, unreadable } from './files.ts';
import { SourceError } from './source.ts';

/** Called for each folder before it is read. In an ancestor (`isOnTheWay`), only the names of the entries matter. */
export type Visit = (realPath: string, options?: { isOnTheWay: boolean }) => void;

const ON_THE_WAY = { isOnTheWay: true };

/** The folder with its links resolved. Rejects with a SourceError if it is missing or outside the root. */
export async function locate({ root, path }: Folder, visit?: Visit): Promise<Folder> {
  const realRoot = root && (await locateRoot(root, visit));
  if (realRoot && visit) await visitAncestors(realRoot, path, visit);

  const { found, realPath, failure } = await deepestExisting(path);
  // Checked first, so that no message tells what does or does not exist outside the root.
  if (realRoot && !isBelow(realRoot, realPath)) {
    throw new SourceError(`${path} is outside the catalog root, ${root}. Give a path below the root.`);
  }
  if (!failure) return { root: realRoot, path: realPath };
  if (!['ENOENT', 'ENOTDIR'].includes(codeOf(failure.error) ?? '')) {
    throw new SourceError(`${path}: ${problemOf(unreadable(path, failure.error)).message}`);
  }
  throw new SourceError(`${path} does not exist. ${await adviceFor(failure.name, found)}`);
}

async function locateRoot(root: string, visit?: Visit): Promise<string> {
  try {
    if (visit && (await lstat(root)).isSymbolicLink()) visit(dirname(root), ON_THE_WAY);
    return await realpath(root);
  } catch (error) {
    throw new SourceError(
      `The catalog root ${root} cannot be opened (${codeOf(error)}). Create it, or mount it.`,
    );
  }
}

/** The folder can appear, or be swapped for another, in any folder on the way to it. */
async function visitAncestors(realRoot: string, path: string, visit: Visit): Promise<void> {
  visit(realRoot, ON_THE_WAY);
  const ancestors: string[] = [];
  for (let folder = path; folder !== dirname(folder); folder = dirname(folder)) ancestors.unshift(folder);
  for (const ancestor of ancestors) {
    const real = await realpath(ancestor).catch(() => undefined);
    if (!real || real === realRoot || !isBelow(realRoot, real)) continue;
    visit(dirname(real), ON_THE_WAY);
    visit(real, { isOnTheWay: ancestor !== path });
  }
}

async function deepestExisting(path: string) {
  let failure: { name: string; error: unknown } | undefined;
  for (let found = path; ; found = dirname(found)) {
    try {
      return { found, realPath: await realpath(found), failure };
    } catch (error) {
      if (found === dirname(found)) throw error;
      failure = { name: basename(found), error };
    }
  }
}

async function adviceFor(missing: string, parent: string): Promise<string> {
  const entries = await readdir(parent).catch(() => []);
  const names = entries.filter((name) => name !== missing && !name.startsWith('.')).sort();
  const meant = nearest(missing, names);
  if (meant) return `Did you mean ${join(parent, meant)}?`;
  return `Create it, or correct the path${names.length > 0 ? `: ${parent} contains ${listOf(names)}` : ''}.`;
}
