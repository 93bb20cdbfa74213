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
export class FolderWatcher {
  readonly #check: (visit: Visit) => Promise<void>;
  readonly #signal: AbortSignal;
  #watchers: FSWatcher[] = [];
  #timer?: NodeJS.Timeout;
  #firstEventAt?: number;
  #isChecking = false;

  constructor(check: (visit: Visit) => Promise<void>, signal: AbortSignal) {
    this.#check = check;
    this.#signal = signal;
  }

  start(): void {
    this.#signal.addEventListener('abort', () => this.#stop(), { once: true });
    this.#schedule(0);
  }

  #stop(): void {
    clearTimeout(this.#timer);
    for (const watcher of this.#watchers.splice(0)) watcher.close();
  }

  #schedule(delay: number): void {
    clearTimeout(this.#timer);
    if (!this.#signal.aborted) this.#timer = setTimeout(() => void this.#run(), delay);
  }

  #noteEvent(): void {
    this.#firstEventAt ??= performance.now();
    if (this.#isChecking) return;
    this.#schedule(
      Math.max(0, Math.min(QUIET_MS, this.#firstEventAt + LONGEST_DELAY_MS - performance.now())),
    );
  }

  async #run(): Promise<void> {
    this.#isChecking = true;
    this.#firstEventAt = undefined;
    // Every watch is made afresh, since a path may now name another folder. The kernel merges the two sets.
    const previous = this.#watchers;
    this.#watchers = [];
    const [visited, read] = [new Set<string>(), new Set<string>()];
    let isWatching = true;
    try {
      await this.#check((path, options) => {
        if (!options?.isOnTheWay) read.add(path);
        if (isWatching && !visited.has(path)) isWatching = this.#watch(path, () => read.has(path));
        visited.add(path);
      });
    } finally {
      for (const watcher of previous) watcher.close();
      this.#isChecking = false;
    }

    // Half a set of watches is no use here, and others on the machine may need them.
    if (!isWatching) this.#stop();
    if (this.#firstEventAt !== undefined) this.#schedule(QUIET_MS);
    else this.#schedule(this.#watchers.length > 0 ? RECHECK_MS : POLL_MS);
  }

  /** False when the kernel has no more watches available. */
  #watch(path: string, isRead: () => boolean): boolean {
    if (this.#signal.aborted) return false;
    // In an ancestor folder only renames count, or a log file beside the catalog would trigger endless scans.
    const listener = (event: string) => (event === 'rename' || isRead()) && this.#noteEvent();
    try {
      this.#watchers.push(watch(path, listener).on('error', () => this.#noteEvent()));
      return true;
    } catch (error) {
      // The watch on its parent tells when such a folder changes.
      return ['ENOENT', 'ENOTDIR', 'EACCES'].includes(codeOf(error) ?? '');
    }
  }
}
