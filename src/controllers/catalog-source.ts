// Reads each CatalogSource, again whenever it changes, and says how that went.
import type { CatalogSource, CatalogSourceStatus } from '../api/catalog-source.ts';
import type { CatalogProblem } from '../catalog/model.ts';
import { WorkQueue } from '../kube/queue.ts';
import { dated, timestamp } from '../meta/conditions.ts';
import { keyOf, parseKey } from '../meta/object.ts';
import { directorySource } from '../sources/directory.ts';
import { type Source, SourceError } from '../sources/source.ts';
import { messageOf } from '../text/errors.ts';
import { nearest } from '../text/nearest.ts';
import { countOf, truncate } from '../text/prose.ts';
import type { Reading } from './catalogs.ts';
import type { Context } from './context.ts';
import { writeStatus } from './status.ts';
import { onEither } from './triggers.ts';

const PROBLEMS_SHOWN = 25;

class InvalidSpec extends SourceError {}

interface Opened {
  /** What the source was opened from. */
  address: string;
  source: Source | InvalidSpec;
  stop: AbortController;
  isStale: boolean;
}

export function catalogSourceController(context: Context, catalogRoot: string | undefined): WorkQueue {
  const { cluster, catalogs, events, log } = context;
  const opened = new Map<string, Opened>();
  const queue = new WorkQueue({ name: 'catalog-source', concurrency: 4, log, reconcile });
  onEither(cluster.catalogSources, ({ metadata }) => queue.add(keyOf(metadata)));
  cluster.signal.addEventListener('abort', () => opened.forEach(({ stop }) => stop.abort()));

  async function reconcile(key: string): Promise<void> {
    const name = parseKey(key);
    const object = cluster.catalogSources.get(name);
    const address = JSON.stringify([object?.metadata.uid, object?.spec.sourceType, object?.spec.path]);
    if (opened.get(key)?.address !== address) {
      opened.get(key)?.stop.abort();
      opened.delete(key);
      catalogs.publish(name, undefined);
    }
    if (!object) return;

    const entry = opened.get(key) ?? open(key, object, address);
    if (entry.isStale) {
      entry.isStale = false;
      catalogs.publish(name, await read(entry, catalogs.reading(name)));
    }
    const current = cluster.catalogSources.get(name);
    if (!current || current.metadata.generation !== object.metadata.generation) return;
    const status = statusOf(current, catalogs.reading(name) ?? {}, entry.source instanceof InvalidSpec);
    const isNews = status.message !== current.status?.message;
    if (
      (await writeStatus(cluster.client, cluster.catalogSources, current, status)) &&
      isNews &&
      status.message
    ) {
      events.emit(current, 'Warning', status.reason ?? '', status.message);
    }
  }

  function open(key: string, object: CatalogSource, address: string): Opened {
    const entry = {
      address,
      source: sourceOf(object, catalogRoot),
      stop: new AbortController(),
      isStale: true,
    };
    opened.set(key, entry);
    if (entry.source instanceof InvalidSpec || cluster.signal.aborted) return entry;
    entry.source.watch(() => {
      entry.isStale = true;
      queue.add(key);
    }, entry.stop.signal);
    return entry;
  }

  async function read({ source, stop }: Opened, last: Reading | undefined): Promise<Reading> {
    if (source instanceof InvalidSpec) return { trouble: source.message };
    try {
      return { snapshot: await source.load(stop.signal) };
    } catch (err) {
      stop.signal.throwIfAborted();
      if (!(err instanceof SourceError)) log.error({ err }, 'cannot read a catalog');
      return { snapshot: last?.snapshot, trouble: messageOf(err) };
    }
  }

  return queue;
}

function sourceOf(
  { spec: { sourceType, path } }: CatalogSource,
  root: string | undefined,
): Source | InvalidSpec {
  if (sourceType !== 'directory') {
    const hint = nearest(sourceType, ['directory'])
      ? 'Did you mean "directory"?'
      : "Put the catalog's files below the manager's --catalog-root, and use sourceType directory with spec.path.";
    return new InvalidSpec(`This version of Steward cannot read sourceType "${sourceType}". ${hint}`);
  }
  if (!root)
    return new InvalidSpec(
      'sourceType directory is switched off. Start the manager with --catalog-root DIR.',
    );
  if (!path)
    return new InvalidSpec(
      "sourceType directory needs spec.path: a folder below the manager's --catalog-root.",
    );
  return directorySource({ root, path });
}

function statusOf(
  object: CatalogSource,
  { snapshot, trouble }: Reading,
  isInvalid: boolean,
): CatalogSourceStatus {
  const { metadata, spec, status: previous } = object;
  const problems = snapshot?.catalog.problems ?? [];
  const errors = problems.filter(({ severity }) => severity === 'error');
  const packages = snapshot?.catalog.packages.size;
  const state = trouble ? 'TRANSIENT_FAILURE' : 'READY';
  const wasSo = previous?.connectionState?.lastObservedState === state;

  const fault = trouble
    ? {
        reason: isInvalid ? 'SpecInvalidError' : 'RegistryServerError',
        message: trouble + (snapshot ? ' The last good content is still served.' : ''),
      }
    : errors[0] && { reason: 'PackagesSetAside', message: summaryOf(errors[0], errors.length) };
  const ready = {
    type: 'Ready',
    status: trouble ? ('False' as const) : ('True' as const),
    observedGeneration: metadata.generation,
    ...(fault ?? { reason: 'Serving', message: `Serving ${countOf(packages ?? 0, 'package')}.` }),
  };
  return {
    ...fault,
    observedGeneration: metadata.generation,
    connectionState: {
      address: spec.path,
      lastObservedState: state,
      lastConnect: wasSo ? previous.connectionState?.lastConnect : timestamp(),
    },
    conditions: dated([ready], previous?.conditions),
    packages,
    problems:
      problems.length > 0
        ? shown([...errors, ...problems.filter(({ severity }) => severity !== 'error')])
        : undefined,
  };
}

function summaryOf({ package: name, file, line, message }: CatalogProblem, count: number): string {
  const place = [file, line].filter(Boolean).join(':');
  const rest = count > 1 ? ` See status.problems for ${count - 1} more.` : '';
  return `${name ? `Package ${name}` : 'A file'} is set aside: ${place && `${place}: `}${truncate(message, 1000)}${rest}`;
}

function shown(problems: readonly CatalogProblem[]): CatalogProblem[] {
  return problems
    .slice(0, PROBLEMS_SHOWN)
    .map((problem) => ({ ...problem, message: truncate(problem.message, 1000) }));
}
