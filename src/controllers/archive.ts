// Keeps a bundle's stored content for as long as a revision refers to it.
import type { Context } from '../actions/context.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { SourceError } from '../sources/source.ts';
import { isSuperseded } from '../state/revisions.ts';
import { createController, onEither, type Result } from './controller.ts';

export function archiveController(context: Context): WorkQueue {
  const { cluster, archive, bundles, catalogs } = context;

  async function reconcile(digest: string): Promise<Result | void> {
    const revisions = cluster.revisions.byIndex('digest', digest);
    // The CSV controller looks after the content of a bundle that is installed.
    if (!revisions.every(isSuperseded)) return;
    bundles.release(digest);
    if (revisions[0]) return archive.has(digest) ? undefined : putBack(revisions[0], context);
    const retryIn = archive.graceLeft(digest);
    return retryIn > 0 ? { retryIn } : archive.collect(digest);
  }

  const queue = createController(context, { name: 'archive', concurrency: 2, reconcile });
  const revisit = ({ spec }: OperatorRevision) => spec.origin && queue.add(spec.origin.digest);
  archive.onChange((digest) => queue.add(digest));
  onEither(cluster.revisions, revisit);
  catalogs.onChange(() => cluster.revisions.list().forEach(revisit));
  catalogs.onRetry((packageName) =>
    cluster.revisions
      .list()
      .filter(({ spec }) => spec.origin?.package === packageName)
      .forEach(revisit),
  );
  return queue;
}

/** Stores a bundle again while its catalog still offers it, which it may not by the time that a rollback needs it. */
async function putBack(
  { spec: { origin, csv } }: OperatorRevision,
  { archive, bundles }: Context,
): Promise<void> {
  try {
    const content = origin && (await bundles.content(origin, csv));
    if (content) await archive.save(content);
  } catch (error) {
    // `catalogs.onRetry` reports when to try again.
    if (!(error instanceof SourceError)) throw error;
  }
}
