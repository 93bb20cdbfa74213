// A fetched catalog, kept in the cache as files. From there on it is read as a directory is.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import type { CatalogProblem } from '../catalog/model.ts';
import type { Cache, Held } from './cache.ts';
import { readFolder } from './directory.ts';
import type { Draft } from './draft.ts';
import { type CatalogSnapshot, type PullBundle, SourceError } from './source.ts';

/** The folder of a draft that holds the catalog's files. */
export const CATALOG_FOLDER = 'catalog';
/** Beside it, if there are any: the problems of what could not be written as files. */
export const PROBLEMS_FILE = 'problems.json';
const INSPECTION_INTERVAL_MS = 60_000;

export interface Keeping {
  cache: Cache;
  /** Whose content this is. Sources with different owners share nothing. */
  owner: string;
  /** Called for each snapshot, within which a tag keeps its meaning. */
  bundleImages: () => PullBundle;
}

export class KeptCatalog {
  /** Called when the files turn out to be gone or damaged. */
  onLoss?: () => void;
  readonly #keeping: Keeping;
  readonly #subject: string;
  readonly #label: string;
  #current?: { held: Held; snapshot: CatalogSnapshot };
  readonly #inTurn = pLimit(1);
  readonly #memory = {};
  #isClosed = false;
  #nextInspection = 0;

  /** `label` is what messages call it. `terms` is whatever else decides what may be served. */
  constructor(keeping: Keeping, label: string, terms?: unknown) {
    this.#keeping = keeping;
    this.#subject = JSON.stringify([keeping.owner, 'catalog', label, terms]);
    this.#label = label;
  }

  /** That version, if it is in memory or on disk. */
  async find(version: string, signal: AbortSignal): Promise<CatalogSnapshot | undefined> {
    const current = this.#current;
    if (current?.held.version === version) return current.snapshot;
    const held = await this.#keeping.cache.get(this.#subject, version);
    return held && this.#inTurn(() => this.#adopt(held, signal));
  }

  /** `fill` writes CATALOG_FOLDER, and gives its version. */
  async store(fill: (draft: Draft) => Promise<string>, signal: AbortSignal): Promise<CatalogSnapshot> {
    const held = await this.#keeping.cache.put(this.#subject, fill);
    return this.#inTurn(() => this.#adopt(held, signal));
  }

  /** May be called while a load is under way. It never displaces what that has read. */
  restore(signal: AbortSignal): Promise<CatalogSnapshot | undefined> {
    const { cache } = this.#keeping;
    return this.#inTurn(async () => {
      for (const version of this.#current ? [] : await cache.versions(this.#subject)) {
        const held = await cache.get(this.#subject, version);
        try {
          if (held) return await this.#adopt(held, signal);
        } catch (error) {
          if (!(error instanceof SourceError)) throw error;
        }
      }
      return this.#current?.snapshot;
    });
  }

  get path(): string | undefined {
    return this.#current && join(this.#current.held.path, CATALOG_FOLDER);
  }

  close(): void {
    this.#isClosed = true;
    this.#current?.held.release();
  }

  async #adopt(held: Held, signal: AbortSignal): Promise<CatalogSnapshot> {
    const previous = this.#current;
    try {
      const isSame = previous?.held.version === held.version;
      const snapshot = isSame ? previous.snapshot : await held.reading(() => this.#read(held, signal));
      this.#current = { held, snapshot };
      previous?.held.release();
      if (this.#isClosed) held.release();
      return snapshot;
    } catch (error) {
      if (!(error instanceof SourceError)) held.release();
      else await held.discard();
      throw error;
    }
  }

  async #read({ path: entry, version }: Held, signal: AbortSignal): Promise<CatalogSnapshot> {
    const path = join(entry, CATALOG_FOLDER);
    const pull = this.#keeping.bundleImages();
    const problems = JSON.parse(
      await readFile(join(entry, PROBLEMS_FILE), 'utf8').catch(() => '[]'),
    ) as CatalogProblem[];
    const options = { label: this.#label, pull, problems, memory: this.#memory };
    const read = await readFolder({ root: path, path }, options, signal);
    return {
      catalog: read.catalog,
      version,
      content: (bundle, during) =>
        read.content(bundle, during).catch(async (error: unknown) => {
          if (bundle.content.type !== 'image') await this.#inspect(version);
          throw error;
        }),
      profile: (bundle, during) =>
        read.profile(bundle, during).catch(async (error: unknown) => {
          await this.#inspect(version);
          throw error;
        }),
    };
  }

  /** Something may have cleared the cache under us, and then the catalog must be fetched again. */
  async #inspect(version: string): Promise<void> {
    if (Date.now() < this.#nextInspection) return;
    this.#nextInspection = Date.now() + INSPECTION_INTERVAL_MS;
    const intact = await this.#keeping.cache.get(this.#subject, version);
    intact?.release();
    if (intact || this.#current?.held.version !== version) return;
    this.#current = undefined;
    this.onLoss?.();
  }
}
