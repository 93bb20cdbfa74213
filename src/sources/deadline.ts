import { MAX_PULL_MS } from './oci/limits.ts';
import { SourceError } from './source.ts';

/** Ends a fetch from a server that sends just often enough never to count as silent. */
export async function withinDeadline<T>(
  subject: string,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const inner = new AbortController();
  const abort = () => inner.abort(outer?.reason);
  const timer = setTimeout(() => inner.abort(), MAX_PULL_MS).unref();
  outer?.addEventListener('abort', abort);
  try {
    return await work(inner.signal);
  } catch (error) {
    outer?.throwIfAborted();
    if (!inner.signal.aborted) throw error;
    throw new SourceError(
      `Fetching ${subject} took more than ${MAX_PULL_MS / 60_000} minutes. Check the network, or use a nearer mirror.`,
    );
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener('abort', abort);
  }
}
