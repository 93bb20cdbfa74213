// The `directory` source: a file-based catalog, or bundle folders, on the manager's own disk.
import { createHash } from 'node:crypto';
import { resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Catalog } from '../catalog/catalog.ts';
import type { Bundle, BundleContent, CatalogProblem } from '../catalog/model.ts';
import { describeProblem, problemOf } from '../catalog/problem.ts';
import { messageOf } from '../text/errors.ts';
import { countOf } from '../text/prose.ts';
import type { Folder } from './files.ts';
import { runJob } from './parser.ts';
import { type Listing, scan } from './scan.ts';
import { catalogOf, type Index, indexUnits, snapshotOf } from './snapshot.ts';
import { type CatalogSnapshot, type Source, SourceError } from './source.ts';
import { FolderWatcher } from './watcher.ts';

/** The longest step of the clock with which Linux stamps files. */
const FILE_CLOCK_TICK_MS = 10;

/** `path` is absolute, or relative to `root`. Nothing outside `root` is read, wherever links lead. */
export function directorySource({ root, path }: { root: string; path: string }): Source {
  return new DirectorySource({ root: resolve(root), path: resolve(root, path) });
}

/** For the command line, where the user's own rights are the only bound. `path` may also be one file. */
export function loadDirectory(path: string, signal?: AbortSignal): Promise<CatalogSnapshot> {
  return new DirectorySource({ path: resolve(path) }).load(signal);
}

export async function readBundleFolder(path: string): Promise<{ bundle: Bundle; content: BundleContent }> {
  const { folder, units, faults } = await scan({ path: resolve(path) });
  const unit = units.find((found) => found.type === 'bundle' && found.path === '.');
  const fault = faults.flatMap(({ problems }) => problems).find(({ severity }) => severity === 'error');
  const refusal = (problem: CatalogProblem) =>
    new SourceError(`The bundle in ${path} cannot be read. ${describeProblem(problem)}`);
  if (fault) throw refusal(fault);

  const found =
    unit &&
    (await runJob('folderContent', { folder, unit }, unit.files).catch((error: unknown) => {
      throw refusal(problemOf(error));
    }));
  if (found) return found;
  const example = units.find(({ type }) => type === 'bundle');
  throw new SourceError(
    `${path} is not a bundle. Give the folder that holds manifests/ and metadata/` +
      `${example ? `, such as ${resolve(path, example.path)}` : ''}.`,
  );
}

class DirectorySource implements Source {
  readonly #folder: Folder;
  #index?: Index;
  /** The state of the files that the latest load began from. */
  #loadedState?: Promise<string>;

  constructor(folder: Folder) {
    this.#folder = folder;
  }

  async load(signal?: AbortSignal): Promise<CatalogSnapshot> {
    const scanning = scan(this.#folder, signal);
    this.#loadedState = stateOf(scanning);
    const listing = await scanning;

    // A second write within one tick leaves a file's stamp as it was, so read only after that tick.
    if (Math.abs(Date.now() - listing.lastChangeMs) < 2 * FILE_CLOCK_TICK_MS)
      await setTimeout(FILE_CLOCK_TICK_MS);
    const index = await indexUnits(listing, this.#index, signal);
    this.#index = index;

    const catalog = await catalogOf(index, listing.faults, signal);
    if (catalog.packages.size === 0) throw nothingUsable(this.#folder.path, catalog);
    // Manifests are read through the path as given, which outlives a swap of the folder behind it.
    return snapshotOf(catalog, listing.isFile ? listing.folder : this.#folder, index);
  }

  watch(changed: () => void, signal: AbortSignal): void {
    let reported: { load?: Promise<string>; state: string } | undefined;
    new FolderWatcher(async (visit) => {
      const state = await stateOf(scan(this.#folder, signal, visit));
      const load = this.#loadedState;
      const known = reported && reported.load === load ? reported.state : ((await load) ?? state);
      reported = { load, state };
      if (state !== known && !signal.aborted) changed();
    }, signal).start();
  }
}

/** Text that differs whenever two scans could load differently. */
async function stateOf(scanning: Promise<Listing>): Promise<string> {
  try {
    const { units, faults } = await scanning;
    const hash = createHash('sha256');
    for (const { path, stamp } of units) hash.update(`${path} ${stamp}\n`);
    for (const fault of faults.map((reading) => JSON.stringify(reading)).sort()) hash.update(fault);
    return hash.digest('base64');
  } catch (error) {
    return messageOf(error);
  }
}

function nothingUsable(path: string, { problems }: Catalog): SourceError {
  const [first] = problems;
  if (first?.severity === 'error') {
    const others = problems.filter(({ severity }) => severity === 'error').length - 1;
    const more = others > 0 ? ` (and ${countOf(others, 'more error')})` : '';
    return new SourceError(`${path} has no usable package. ${describeProblem(first)}${more}`);
  }
  const ignored = first ? ` ${describeProblem(first)}` : '';
  return new SourceError(
    `${path} holds no packages. Put a file-based catalog in it, or bundle folders as ` +
      `<package>/<version>/manifests and metadata.${ignored}`,
  );
}
