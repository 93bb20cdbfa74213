// Reads back from disk what the index of a catalog leaves out.
import type { InlineSpan } from '../catalog/file-based/file-reader.ts';
import type { Bundle, BundleContent, BundleProfile } from '../catalog/model.ts';
import { groupBy } from '../collections.ts';
import type { Folder } from './files.ts';
import type { SpanTarget, UnitReading } from './jobs.ts';
import { runJob } from './parser.ts';
import type { Unit } from './scan.ts';
import { SourceError } from './source.ts';

/** What was read from each unit, by its path. */
export type Index = ReadonlyMap<string, { unit: Unit; reading: UnitReading }>;

type ReadSpan<T> = (target: SpanTarget, parsed: Unit['files']) => Promise<T | undefined>;

export function indexedFiles(folder: Folder, index: Index) {
  /** By package. */
  let spans: Map<string, { unit: Unit; span: InlineSpan }[]> | undefined;
  return { content: contentOf, profile: profileOf };

  async function contentOf(bundle: Bundle, path: string, signal?: AbortSignal): Promise<BundleContent> {
    const indexed = index.get(path);
    if (!indexed?.reading.folderBundle) {
      const read: ReadSpan<BundleContent> = (target, parsed) =>
        runJob('inlineContent', target, parsed, signal);
      return (await readBlob(bundle, bundle.name, read)) ?? changed(bundle, path);
    }
    const { unit, reading } = indexed;
    const target = { folder, unit, fingerprint: reading.fingerprint };
    const found = await runJob('folderContent', target, unit.files, signal);
    return found?.bundle.name === bundle.name ? found.content : changed(bundle, path);
  }

  async function profileOf(bundle: Bundle, signal?: AbortSignal): Promise<BundleProfile> {
    const { name, version, content } = bundle;
    if (content.type === 'folder') {
      const { unit, reading } = index.get(content.path) ?? changed(bundle, content.path);
      const file = unit.files.find(({ path }) => path === reading.folderBundle?.file);
      const csv = file && (await runJob('folderCsv', { folder, unit: file, name }, [file], signal));
      return { csv: csv ?? changed(bundle, content.path), isWhole: true };
    }
    const [ofBundle, ofPackage] = await Promise.all([
      readBlob(bundle, name, (target, parsed) =>
        runJob('bundleProfile', { ...target, version }, parsed, signal),
      ),
      readBlob(bundle, undefined, (target, parsed) => runJob('packageProfile', target, parsed, signal)),
    ]);
    return { isWhole: false, ...ofBundle, ...ofPackage };
  }

  /** Without a name, reads the package's blob. Undefined if the blob has no more than the index. */
  async function readBlob<T>(
    bundle: Bundle,
    name: string | undefined,
    read: ReadSpan<T>,
  ): Promise<T | undefined> {
    spans ??= spansByPackage(index);
    const found = spans.get(bundle.package)?.find(({ span }) => span.name === name);
    if (!found) return undefined;
    const { unit, span } = found;
    const target = { folder, unit, span };
    return (
      (await read(target, [{ path: unit.path, size: span.length }])) ??
      (await read({ ...target, scans: true }, unit.files)) ??
      changed(bundle, unit.path)
    );
  }
}

function spansByPackage(index: Index) {
  const spans = [...index.values()].flatMap(({ unit, reading }) =>
    (reading.spans ?? []).map((span) => ({ unit, span })),
  );
  return new Map(groupBy(spans, ({ span }) => span.package).map((group) => [group[0].span.package, group]));
}

function changed({ name }: Bundle, path: string): never {
  throw new SourceError(
    `Bundle ${name} has changed in ${path} since the catalog was loaded. ` +
      'It can be installed once the catalog has been loaded again.',
  );
}
