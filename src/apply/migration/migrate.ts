// Moves a CRD's objects out of the versions that its successor drops. Safe to repeat after a crash at any point.
import { Blocker } from '../../api/blocker.ts';
import { lacksSharedVersion, type Migration, movesObjects } from '../../check/crd/migration-plan.ts';
import { storageVersion } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { ApiError } from '../../kube/errors.ts';
import type { Crd } from '../../meta/builtin.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import { inParallel } from '../../parallel.ts';
import { readableVersion, resourceOf, storedPages } from '../../state/stored-objects.ts';
import { countOf, oneOf, printable, truncate } from '../../text/prose.ts';
import { checkpointOf } from './checkpoint.ts';
import { CrdChanged, LiveCrd } from './live-crd.ts';
import { type Outcome, Rewriter } from './rewriter.ts';
import { storeIn } from './storage-version.ts';

const OBJECTS_NAMED = 5;
/** A checkpoint writes the whole CRD again, which can be a megabyte. */
const CHECKPOINT_INTERVAL_MS = 10_000;

interface MigrationRequest {
  /** The identity that writes. */
  client: KubeClient;
  /** The CRD as it was checked. */
  live: Crd;
  migration: Migration;
  /** Called at the start and after each page, and awaited. `total` is an estimate, since objects come and go. */
  onProgress?: (progress: { done: number; total: number }) => void | Promise<void>;
  signal: AbortSignal;
}

interface MigrationResult {
  /** The CRD after the migration. */
  crd: Crd;
  objects: number;
  /** Whole sentences. */
  warnings: string[];
}

interface Job extends Pick<MigrationRequest, 'client' | 'onProgress' | 'signal'>, Migration {
  crd: LiveCrd;
}

type Swept = Omit<MigrationResult, 'crd'>;

/**
 * Afterwards the successor can be applied. Throws a Blocker if some objects cannot be written, and CrdChanged
 * if the check is out of date. Nothing else may write the CRD's spec meanwhile.
 */
export async function migrateStorage({
  live,
  migration,
  ...request
}: MigrationRequest): Promise<MigrationResult> {
  const client = request.client.withSignal(request.signal);
  const crd = new LiveCrd(client, live);
  await crd.refresh();
  const job = { ...request, ...migration, client, crd };

  let swept: Swept;
  if (lacksSharedVersion(crd.current, migration)) swept = await bridge(job);
  else if (movesObjects(crd.current, migration)) swept = await move(job);
  else swept = await sweep(job, 'relabel');
  return { ...swept, crd: crd.current };
}

async function move(job: Job): Promise<Swept> {
  const { crd, to } = job;
  const isResumed = storageVersion(crd.current) === to && checkpointOf(crd.current) !== undefined;
  if (!isResumed) await storeIn({ ...job, through: to });
  const swept = await sweep(job, 'rewrite');
  await crd.setCheckpoint(undefined);
  await crd.setStoredVersions([to]);
  return swept;
}

/** With no objects there is nothing to convert, but the API server still requires both versions to be in the CRD together once. */
async function bridge(job: Job): Promise<Swept> {
  const { client, crd, to } = job;
  const through = readableVersion(crd.current);
  if (!through) {
    const message = `CRD ${crd.current.metadata.name} serves no version, so its objects cannot be migrated. Serve one.`;
    throw new Blocker('InstallComponentFailed', message);
  }
  const resource = resourceOf(crd.current, through);
  const isEmpty = async () => (await client.count(resource)).count === 0;
  const { versions } = crd.current.spec;

  if (!(await isEmpty())) throw new CrdChanged(crd.current);
  await storeIn({ ...job, through });
  if (await isEmpty()) {
    await crd.setStoredVersions([to]);
    return { objects: 0, warnings: [] };
  }
  // An object was created at the last moment. Put the CRD back as it was.
  await move({ ...job, to: through, dropped: [to] });
  await crd.setVersions(versions);
  throw new CrdChanged(crd.current);
}

/** Goes through all objects. One that is refused does not stop the rest, but the checkpoint never passes it. */
async function sweep(
  { client, crd, to, dropped, onProgress }: Job,
  action: 'rewrite' | 'relabel',
): Promise<Swept> {
  const rewriter = new Rewriter(client, crd.current, to, dropped);
  const start = (action === 'rewrite' && checkpointOf(crd.current)) || { after: '', done: 0 };
  const { count } = await client.count(rewriter.resource);
  const [refused, stale] = [new Failures(), new Failures()];
  let { done } = start;
  let checkpointDue = 0;
  await onProgress?.({ done, total: Math.max(done, count) });

  for await (const page of storedPages(client, rewriter.resource, {
    after: start.after,
    metadataOnly: true,
  })) {
    const outcomes = await untilError(page, (object) => rewriter[action](object));
    const keys = page.map(({ metadata }) => keyOf(metadata));
    for (const [at, key] of keys.entries()) {
      refused.add(key, outcomes[at]?.refused);
      stale.add(key, outcomes[at]?.stale);
    }
    done += page.length;
    const isWorthSaving = action === 'rewrite' && done < count && performance.now() >= checkpointDue;
    if (isWorthSaving && refused.count === 0) {
      await crd.setCheckpoint({ after: keys.at(-1) ?? '', done });
      checkpointDue = performance.now() + CHECKPOINT_INTERVAL_MS;
    }
    await onProgress?.({ done, total: Math.max(done, count) });
  }

  const { name } = crd.current.metadata;
  if (refused.count > 0) {
    await crd.refresh();
    throw new Blocker(
      'InstallComponentFailed',
      `CRD ${name} cannot be migrated to ${to}, because the API server refuses to write ${refused.describe()}. ` +
        'Fix or delete those objects, or fix what refuses them. Nothing is lost meanwhile.',
    );
  }
  const warning =
    `CRD ${name}: metadata.managedFields still name ${oneOf(dropped)} in ${stale.describe()}. ` +
    'Server-side apply fails on them until those entries are removed.';
  return { objects: done, warnings: stale.count > 0 ? [warning] : [] };
}

/** After an error no more work is begun, and what is under way ends first. */
function untilError(
  objects: KubeObject[],
  work: (object: KubeObject) => Promise<Outcome>,
): Promise<Outcome[]> {
  let hasFailed = false;
  return inParallel(objects, async (object) => {
    try {
      return hasFailed ? {} : await work(object);
    } catch (error) {
      hasFailed = true;
      throw error;
    }
  });
}

class Failures {
  count = 0;
  readonly #keys: string[] = [];
  #cause = '';

  add(key: string, error: ApiError | undefined): void {
    if (!error) return;
    if (++this.count <= OBJECTS_NAMED) this.#keys.push(key);
    this.#cause ||= truncate(error.message, 400);
  }

  describe(): string {
    const rest = this.count > this.#keys.length ? ', …' : '';
    return printable(`${countOf(this.count, 'object')} (${this.#keys.join(', ')}${rest}): ${this.#cause}`);
  }
}
