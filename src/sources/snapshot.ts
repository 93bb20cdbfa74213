// Turns the listing of a folder into a catalog whose manifests stay on disk.
import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { assembleCatalog, type Reading } from '../catalog/assemble.ts';
import { Catalog } from '../catalog/catalog.ts';
import type { Bundle, BundleContent, CatalogData } from '../catalog/model.ts';
import { describeProblem, InputError, problemOf } from '../catalog/problem.ts';
import type { Folder } from './files.ts';
import type { UnitReading } from './jobs.ts';
import { runJob } from './parser.ts';
import type { Listing, Unit } from './scan.ts';
import { type CatalogSnapshot, type PullBundle, SourceError } from './source.ts';

/** What was read from each unit, by its path. */
export type Index = ReadonlyMap<string, { unit: Unit; reading: UnitReading }>;

const UNITS_AT_ONCE = 4;
const SLICE_MS = 10;

/** Takes from `previous` what has not changed. An error may have been a passing one, so it is never reused. */
export async function indexUnits(
  { folder, units }: Listing,
  previous?: Index,
  signal?: AbortSignal,
): Promise<Index> {
  async function read(unit: Unit): Promise<UnitReading> {
    const known = previous?.get(unit.path);
    if (
      known?.unit.stamp === unit.stamp &&
      known.reading.problems.every(({ severity }) => severity !== 'error')
    ) {
      return known.reading;
    }
    return runJob('index', { folder, unit }, unit.files, signal).catch((error: unknown) => ({
      path: unit.path,
      problems: [problemOf(error)],
    }));
  }
  return new Map(
    await pLimit(UNITS_AT_ONCE).map(
      units,
      async (unit) => [unit.path, { unit, reading: await read(unit) }] as const,
    ),
  );
}

export async function catalogOf(index: Index, faults: Reading[], signal?: AbortSignal): Promise<Catalog> {
  const steps = assembleCatalog([...Array.from(index.values(), ({ reading }) => reading), ...faults]);
  let step: IteratorResult<void, CatalogData>;
  for (let sliceEnd = performance.now() + SLICE_MS; !(step = steps.next()).done;) {
    if (performance.now() < sliceEnd) continue;
    await setImmediate();
    signal?.throwIfAborted();
    sliceEnd = performance.now() + SLICE_MS;
  }
  return new Catalog(step.value);
}

export function snapshotOf(
  catalog: Catalog,
  folder: Folder,
  index: Index,
  pull?: PullBundle,
): CatalogSnapshot {
  return {
    catalog,
    async content(bundle, signal) {
      const location = bundle.content;
      if (location.type === 'image') return pulled(bundle, location.image, pull, signal);
      try {
        return await readContent(bundle, location.path, folder, index, signal);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        throw new SourceError(`Bundle ${bundle.name} cannot be read. ${describeProblem(problemOf(error))}`);
      }
    },
  };
}

async function pulled({ name }: Bundle, image: string, pull?: PullBundle, signal?: AbortSignal) {
  if (!pull) throw new SourceError(`Bundle ${name} is only in the image ${image}, which is not pulled here.`);
  try {
    return await pull(image, signal);
  } catch (error) {
    throw error instanceof SourceError
      ? new SourceError(`Bundle ${name} cannot be pulled. ${error.message}`)
      : error;
  }
}

async function readContent(
  bundle: Bundle,
  path: string,
  folder: Folder,
  index: Index,
  signal?: AbortSignal,
): Promise<BundleContent> {
  const indexed = index.get(path);
  const content = indexed && (await readIndexed(bundle, { folder, ...indexed }, signal));
  if (content) return content;
  throw new SourceError(
    `Bundle ${bundle.name} has changed in ${path} since the catalog was loaded. ` +
      'It can be installed once the catalog has been loaded again.',
  );
}

async function readIndexed(
  bundle: Bundle,
  { folder, unit, reading }: { folder: Folder; unit: Unit; reading: UnitReading },
  signal?: AbortSignal,
): Promise<BundleContent | undefined> {
  if (reading.folderBundle) {
    const { fingerprint } = reading;
    const found = await runJob('folderContent', { folder, unit, fingerprint }, unit.files, signal);
    return found?.bundle.name === bundle.name ? found.content : undefined;
  }
  const span = reading.spans?.find(
    ({ name, package: pkg }) => name === bundle.name && pkg === bundle.package,
  );
  if (!span) return undefined;
  return (
    (await runJob(
      'inlineContent',
      { folder, unit, span },
      [{ path: unit.path, size: span.length }],
      signal,
    )) ?? runJob('inlineContentByScan', { folder, unit, span }, unit.files, signal)
  );
}
