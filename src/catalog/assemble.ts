// Joins what was read from a catalog's files into packages, and sets aside those with an error.
import { posix } from 'node:path';
import { uniqueBy } from '../collections.ts';
import { compareText } from '../text/prose.ts';
import type { Blob } from './file-based/blob.ts';
import { packageFromBlobs } from './file-based/package.ts';
import type { FolderBundle } from './folders/bundle.ts';
import type { GraphMode } from './folders/graph-mode.ts';
import { packageFromFolders } from './folders/package.ts';
import type { CatalogData, CatalogProblem, Package } from './model.ts';
import { describeProblem, InputError, isError, problemOf } from './problem.ts';

/** What one file or one bundle folder adds to a catalog. */
export interface Reading {
  /** Ends in a slash for a folder that could not be listed. */
  path: string;
  blobs?: Blob[];
  folderBundle?: FolderBundle;
  /** For the bundle folders beside this file. */
  graphMode?: GraphMode;
  problems: CatalogProblem[];
}

interface Draft {
  name: string;
  blobs: Blob[];
  folders: FolderBundle[];
  mode: GraphMode;
}

export const PACKAGE_NAME = /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/;

/** Yields between packages, so that a caller can let other work run. */
export function* assembleCatalog(readings: readonly Reading[]): Generator<void, CatalogData> {
  const problems = attributedProblems(readings);
  const broken = new Set(problems.filter(isError).map((error) => error.package));
  const packages: Package[] = [];

  for (const draft of draftsOf(readings)) {
    if (broken.has(draft.name)) continue;
    try {
      const built = build(draft);
      packages.push(built.package);
      for (const warning of built.warnings) problems.push({ ...warning, package: draft.name });
    } catch (error) {
      problems.push({ ...problemOf(error), package: draft.name });
    }
    yield;
  }
  return { packages, problems: distinct(problems).sort(compareProblems) };
}

function draftsOf(readings: readonly Reading[]): Iterable<Draft> {
  const modes = new Map<string, GraphMode>();
  for (const { path, graphMode } of readings) if (graphMode) modes.set(posix.dirname(path), graphMode);

  const drafts = new Map<string, Draft>();
  function draftOf(name: string): Draft {
    const draft = drafts.get(name) ?? { name, blobs: [], folders: [], mode: 'replaces' };
    drafts.set(name, draft);
    return draft;
  }
  for (const { path, blobs = [], folderBundle } of readings) {
    for (const blob of blobs) {
      const draft = draftOf(blob.package);
      // Shares one copy of the name among the blobs, to save memory.
      blob.package = draft.name;
      draft.blobs.push(blob);
    }
    if (!folderBundle) continue;
    const draft = draftOf(folderBundle.bundle.package);
    draft.folders.push(folderBundle);
    draft.mode = modes.get(posix.dirname(path)) ?? draft.mode;
  }
  return drafts.values();
}

function build({ name, blobs, folders, mode }: Draft): { package: Package; warnings: CatalogProblem[] } {
  const [[blob], [folder]] = [blobs, folders];
  if (!PACKAGE_NAME.test(name)) {
    const fix = 'Use up to 63 lower-case letters, digits and inner dashes.';
    throw new InputError(`"${name}" is not a valid package name. ${fix}`, blob ?? folder);
  }
  if (blob && folder) {
    throw new InputError(
      `Package "${name}" also has bundle folders, as in ${folder.file}. Keep one form.`,
      blob,
    );
  }
  return folder
    ? packageFromFolders(name, folders, mode)
    : { package: packageFromBlobs(name, blobs), warnings: [] };
}

/** An error that names no package is attributed to the one whose folder it is in, so half a package is never served. */
function attributedProblems(readings: readonly Reading[]): CatalogProblem[] {
  let contents: Map<string, Set<string>> | undefined;
  return readings.flatMap(({ path, problems }) =>
    problems.map((problem) => {
      if (problem.severity === 'warning' || problem.package !== undefined) return problem;
      contents ??= packagesByFolder(readings);
      return { ...problem, package: ownerOf(path, contents) };
    }),
  );
}

function packagesByFolder(readings: readonly Reading[]): Map<string, Set<string>> {
  const contents = new Map<string, Set<string>>();
  for (const { path, blobs = [], folderBundle } of readings) {
    const names = new Set(folderBundle ? [folderBundle.bundle.package] : blobs.map((blob) => blob.package));
    for (const folder of foldersAbove(path)) {
      const found = contents.get(folder) ?? new Set();
      for (const name of names) contents.set(folder, found.add(name));
    }
  }
  return contents;
}

/** Innermost first. The root counts only for what lies directly in it. */
function foldersAbove(path: string): string[] {
  const parts = path.split('/').slice(0, -1);
  return parts.length === 0 ? ['.'] : parts.map((_, index) => parts.slice(0, parts.length - index).join('/'));
}

function ownerOf(path: string, contents: Map<string, Set<string>>): string | undefined {
  const folders = foldersAbove(path);
  const [only, another] = folders.map((folder) => contents.get(folder)).find(Boolean) ?? [];
  if (only !== undefined && another === undefined) return only;

  const [parent = '.'] = folders;
  const name = posix.basename(parent);
  return !contents.has(parent) && PACKAGE_NAME.test(name) ? name : undefined;
}

function distinct(problems: CatalogProblem[]): CatalogProblem[] {
  return uniqueBy(problems, (problem) => `${problem.package} ${describeProblem(problem)}`);
}

/** Errors come first. */
function compareProblems(a: CatalogProblem, b: CatalogProblem): number {
  return (
    compareText(a.severity, b.severity) ||
    compareText(a.file ?? '', b.file ?? '') ||
    (a.line ?? 0) - (b.line ?? 0)
  );
}
