import { type FSWatcher, watch } from 'node:fs';
import { codeOf } from './files.ts';
import type { Visit } from './locate.ts';

const QUIET_MS = 100;
const LONGEST_DELAY_MS = 2000;
/** The polling interval while the kernel has no watches left, or there is no folder to watch. */
const POLL_MS = 2000;
/** Network file systems send no events for what other machines write. */
const RECHECK_MS = 60_000;

/**
 * Calls `check` at once, and again after each burst of events in the folders that it last visited.
 * A folder is watched before it is read, so no change falls between the two.
 */
export function watchFolders(check: (visit: Visit) => Promise<void>, signal: AbortSignal): void {
  let watchers: FSWatcher[] = [];
  let timer: NodeJS.Timeout | undefined;
  let firstEventAt: number | undefined;
  let isChecking = false;
  signal.addEventListener('abort', stop, { once: true });
  schedule(0);

  function stop(): void {
    clearTimeout(timer);
    for (const watcher of watchers.splice(0)) watcher.close();
  }

  function schedule(delay: number): void {
    clearTimeout(timer);
    if (!signal.aborted) timer = setTimeout(() => void run(), delay);
  }

  function noteEvent(): void {
    firstEventAt ??= performance.now();
    if (isChecking) return;
    schedule(Math.max(0, Math.min(QUIET_MS, firstEventAt + LONGEST_DELAY_MS - performance.now())));
  }

  async function run(): Promise<void> {
    isChecking = true;
    firstEventAt = undefined;
    // Every watch is made afresh, since a path may now name another folder. The kernel merges the two sets.
    const previous = watchers;
    watchers = [];
    const [visited, read] = [new Set<string>(), new Set<string>()];
    let isWatching = true;
    try {
      await check((path, options) => {
        if (!options?.isOnTheWay) read.add(path);
        if (isWatching && !visited.has(path)) isWatching = watchOne(path, () => read.has(path));
        visited.add(path);
      });
    } finally {
      for (const watcher of previous) watcher.close();
      isChecking = false;
    }

    // Half a set of watches is no use here, and others on the machine may need them.
    if (!isWatching) stop();
    if (firstEventAt !== undefined) schedule(QUIET_MS);
    else schedule(watchers.length > 0 ? RECHECK_MS : POLL_MS);
  }

  /** False when the kernel has no more watches available. */
  function watchOne(path: string, isRead: () => boolean): boolean {
    if (signal.aborted) return false;
    // In an ancestor folder only renames count, or a log file beside the catalog would trigger endless scans.
    const listener = (event: string) => (event === 'rename' || isRead()) && noteEvent();
    try {
      watchers.push(watch(path, listener).on('error', () => noteEvent()));
      return true;
    } catch (error) {
      // The watch on its parent tells when such a folder changes.
      return ['ENOENT', 'ENOTDIR', 'EACCES'].includes(codeOf(error) ?? '');
    }
  }
}
