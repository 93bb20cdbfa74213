// Reads back from disk what the index of a catalog leaves out.
import type { InlineSpan } from '../catalog/file-based/file-reader.ts';
import type { Bundle, BundleContent, BundleProfile } from '../catalog/model.ts';
import type { Folder } from './files.ts';
import type { SpanTarget, UnitReading } from './jobs.ts';
import { runJob } from './parser.ts';
import type { Unit } from './scan.ts';
import { SourceError } from './source.ts';

/** What was read from each unit, by its path. */
export type Index = ReadonlyMap<string, { unit: Unit; reading: UnitReading }>;

type ReadSpan<T> = (target: SpanTarget, parsed: Unit['files']) => Promise<T | undefined>;

export class IndexedFiles {
  readonly #folder: Folder;
  readonly #index: Index;
  /** By package. */
  #spans?: Map<string, { unit: Unit; span: InlineSpan }[]>;

  constructor(folder: Folder, index: Index) {
    this.#folder = folder;
    this.#index = index;
  }

  async content(bundle: Bundle, path: string, signal?: AbortSignal): Promise<BundleContent> {
    const indexed = this.#index.get(path);
    if (!indexed?.reading.folderBundle) {
      const read: ReadSpan<BundleContent> = (target, parsed) =>
        runJob('inlineContent', target, parsed, signal);
      return (await this.#readBlob(bundle, bundle.name, read)) ?? changed(bundle, path);
    }
    const { unit, reading } = indexed;
    const target = { folder: this.#folder, unit, fingerprint: reading.fingerprint };
    const found = await runJob('folderContent', target, unit.files, signal);
    return found?.bundle.name === bundle.name ? found.content : changed(bundle, path);
  }

  async profile(bundle: Bundle, signal?: AbortSignal): Promise<BundleProfile> {
    const { name, version, content } = bundle;
    if (content.type === 'folder') {
      const { unit, reading } = this.#index.get(content.path) ?? changed(bundle, content.path);
      const file = unit.files.find(({ path }) => path === reading.folderBundle?.file);
      const csv =
        file && (await runJob('folderCsv', { folder: this.#folder, unit: file, name }, [file], signal));
      return { csv: csv ?? changed(bundle, content.path), isWhole: true };
    }
    const [ofBundle, ofPackage] = await Promise.all([
      this.#readBlob(bundle, name, (target, parsed) =>
        runJob('bundleProfile', { ...target, version }, parsed, signal),
      ),
      this.#readBlob(bundle, undefined, (target, parsed) => runJob('packageProfile', target, parsed, signal)),
    ]);
    return { isWhole: false, ...ofBundle, ...ofPackage };
  }

  /** Without a name, reads the package's blob. Undefined if the blob has no more than the index. */
  async #readBlob<T>(bundle: Bundle, name: string | undefined, read: ReadSpan<T>): Promise<T | undefined> {
    this.#spans ??= spansByPackage(this.#index);
    const found = this.#spans.get(bundle.package)?.find(({ span }) => span.name === name);
    if (!found) return undefined;
    const { unit, span } = found;
    const target = { folder: this.#folder, unit, span };
    return (
      (await read(target, [{ path: unit.path, size: span.length }])) ??
      (await read({ ...target, scans: true }, unit.files)) ??
      changed(bundle, unit.path)
    );
  }
}

function spansByPackage(index: Index) {
  const found = new Map<string, { unit: Unit; span: InlineSpan }[]>();
  for (const { unit, reading } of index.values()) {
    for (const span of reading.spans ?? []) {
      const spans = found.get(span.package) ?? [];
      spans.push({ unit, span });
      found.set(span.package, spans);
    }
  }
  return found;
}

function changed({ name }: Bundle, path: string): never {
  throw new SourceError(
    `Bundle ${name} has changed in ${path} since the catalog was loaded. ` +
      'It can be installed once the catalog has been loaded again.',
  );
}
