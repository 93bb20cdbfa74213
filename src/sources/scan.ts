// Walks a catalog's folder, and finds the files and bundle folders to read.
import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { lstat, readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, posix } from 'node:path';
import type { Reading } from '../catalog/assemble.ts';
import { hasDataExtension } from '../catalog/documents/parse.ts';
import { MAX_CATALOG_FILES } from '../catalog/limits.ts';
import type { CatalogProblem } from '../catalog/model.ts';
import { problemOf, warningAt } from '../catalog/problem.ts';
import { parseLenientVersion } from '../catalog/version.ts';
import { type Folder, isBelow, notRegular, OutsideRootError, readBytes, unreadable } from './files.ts';
import { IGNORE_FILE, IgnoreRules, isJunkFile } from './ignore-rules.ts';
import { locate, type Visit } from './locate.ts';
import { SourceError } from './source.ts';

/** What is read as a whole: a catalog file, a package's ci.yaml, or a bundle folder. */
export interface Unit {
  type: 'file' | 'settings' | 'bundle';
  path: string;
  files: { path: string; size: number }[];
  /** Changes whenever one of the files does. */
  stamp: string;
}

export interface Listing {
  /** What paths are relative to, with its links resolved. */
  folder: Folder;
  /** Whether the catalog is one file in that folder. */
  isFile: boolean;
  units: Unit[];
  /** What could not be listed. */
  faults: Reading[];
  lastChangeMs: number;
}

interface Entry {
  name: string;
  path: string;
  realPath: string;
  stats: Stats;
}

type Directory = Pick<Entry, 'name' | 'path' | 'realPath'>;

const MAX_IGNORE_BYTES = 64 * 1024;
const STATS_AT_ONCE = 64;

export async function scan(folder: Folder, signal?: AbortSignal, visit?: Visit): Promise<Listing> {
  const real = await locate(folder, visit);
  const name = basename(real.path);
  const stats = await stat(real.path).catch(() => undefined);
  const isFile = stats?.isFile() ?? false;

  const scanner = new Scanner(isFile ? { ...real, path: dirname(real.path) } : real, signal, visit);
  if (stats && isFile) scanner.add('file', name, [{ name, path: name, realPath: real.path, stats }]);
  else await scanner.walk({ name, path: '.', realPath: real.path }, new IgnoreRules());
  return { ...scanner.listing, isFile };
}

class Scanner {
  readonly listing: Omit<Listing, 'isFile'>;
  readonly #signal?: AbortSignal;
  readonly #visit?: Visit;
  /** A link to something that is already in the catalog adds nothing. This also ends loops. */
  readonly #seen = new Set<string>();
  #count = 0;

  constructor(folder: Folder, signal?: AbortSignal, visit?: Visit) {
    this.listing = { folder, units: [], faults: [], lastChangeMs: 0 };
    this.#signal = signal;
    this.#visit = visit;
  }

  async walk(directory: Directory, outerRules: IgnoreRules): Promise<void> {
    const { entries, rules } = await this.#list(directory, outerRules);
    const parts = entries.filter(
      ({ name, stats }) => stats.isDirectory() && /^(?:manifests|metadata)$/.test(name),
    );
    if (parts.length === 2 || (parts.length === 1 && parseLenientVersion(directory.name))) {
      return this.#addBundle(directory, parts, rules);
    }

    for (const entry of entries) {
      if (this.#seen.has(entry.realPath) || isBelow(entry.realPath, directory.realPath)) continue;
      if (entry.stats.isFile() && /^ci\.ya?ml$/.test(entry.name)) {
        this.add('settings', entry.path, [entry]);
        continue;
      }
      this.#seen.add(entry.realPath);
      if (entry.stats.isDirectory()) await this.walk(entry, rules);
      else this.add('file', entry.path, [entry]);
    }
  }

  add(type: Unit['type'], path: string, entries: Entry[]): void {
    const stamp = createHash('sha256');
    for (const { path: file, stats } of entries) {
      stamp.update(`${file} ${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}\n`);
      this.listing.lastChangeMs = Math.max(this.listing.lastChangeMs, stats.ctimeMs);
    }
    const files = entries.map((entry) => ({ path: entry.path, size: entry.stats.size }));
    this.listing.units.push({ type, path, files, stamp: stamp.digest('base64') });
  }

  async #addBundle({ path }: Directory, parts: Entry[], rules: IgnoreRules): Promise<void> {
    const files: Entry[] = [];
    for (const part of parts) {
      for (const entry of (await this.#list(part, rules, path)).entries) {
        if (entry.stats.isFile()) files.push(entry);
        else if (part.name === 'manifests') {
          const message =
            'Folders inside manifests/ are not installed. Move the files up, or remove the folder.';
          this.#report(path, warningAt({ file: entry.path }, message));
        }
      }
    }
    this.add('bundle', path, files);
  }

  /** A folder's files and folders, in order. Its faults are those of `bundle`, if it is part of one. */
  async #list(directory: Directory, outerRules: IgnoreRules, bundle?: string) {
    this.#signal?.throwIfAborted();
    this.#visit?.(directory.realPath);
    let names: string[];
    let rules = outerRules;
    try {
      names = await readdir(directory.realPath);
      if (names.includes(IGNORE_FILE)) {
        const file = posix.join(directory.path, IGNORE_FILE);
        rules = rules.extended(
          directory.path,
          await readBytes(this.listing.folder, file, { limit: MAX_IGNORE_BYTES }),
        );
      }
    } catch (error) {
      this.#report(bundle ?? `${directory.path}/`, problemOf(unreadable(directory.path, error)));
      return { entries: [], rules };
    }
    this.#count += names.length;
    if (this.#count > MAX_CATALOG_FILES) {
      throw new SourceError(
        `The catalog has more than ${MAX_CATALOG_FILES} files. Split it, or use ${IGNORE_FILE}.`,
      );
    }

    const wanted = names.filter((name) => !isJunkFile(name)).sort();
    const entries: Entry[] = [];
    for (let start = 0; start < wanted.length; start += STATS_AT_ONCE) {
      const batch = wanted.slice(start, start + STATS_AT_ONCE);
      const found = await Promise.all(batch.map((name) => this.#inspect(directory, name, rules, bundle)));
      entries.push(...found.filter((entry) => entry !== undefined));
    }
    return { entries, rules };
  }

  async #inspect(
    directory: Directory,
    name: string,
    rules: IgnoreRules,
    bundle?: string,
  ): Promise<Entry | undefined> {
    const path = posix.join(directory.path, name);
    let realPath = join(directory.realPath, name);
    try {
      let stats = await lstat(realPath);
      if (stats.isSymbolicLink()) {
        realPath = await this.#follow(realPath, path);
        stats = await stat(realPath);
      }
      if (stats.isDirectory() ? rules.ignoresFolder(path) : rules.ignoresFile(path)) return undefined;
      if (!stats.isFile() && !stats.isDirectory()) throw notRegular(path);
      return { name, path, realPath, stats };
    } catch (error) {
      if (!rules.ignoresFile(path) && !rules.ignoresFolder(path)) this.#reportEntry(path, error, bundle);
      return undefined;
    }
  }

  /** What may have been a part of the catalog sets its package aside. A stray socket or link need not. */
  #reportEntry(path: string, error: unknown, bundle?: string): void {
    const problem = problemOf(unreadable(path, error));
    const { base, ext } = posix.parse(path);
    if (bundle || hasDataExtension(base) || parseLenientVersion(base)) this.#report(bundle ?? path, problem);
    else if (error instanceof OutsideRootError && ext === '') this.#report(`${path}/`, problem);
    else this.#report(path, warningAt(problem, problem.message));
  }

  async #follow(link: string, path: string): Promise<string> {
    const target = await realpath(link);
    const { root } = this.listing.folder;
    if (root && !isBelow(root, target)) throw new OutsideRootError(path);
    if (target !== root) this.#visit?.(dirname(target));
    return target;
  }

  #report(path: string, problem: CatalogProblem): void {
    this.listing.faults.push({ path, problems: [problem] });
  }
}
