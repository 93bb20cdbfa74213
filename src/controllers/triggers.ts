import type { Informer } from '../kube/informer.ts';
import type { KubeObject } from '../meta/object.ts';

/** Reports each side of a change: the object as it was, and as it is. */
export function onEither<T extends KubeObject>(informer: Informer<T>, listener: (object: T) => void): void {
  informer.onChange((current, previous) => {
    if (previous) listener(previous);
    if (current) listener(current);
  });
}

/**
 * When to look again at an obstacle that no watch would report the end of, such as missing rights.
 * The longer it has stood, the longer the wait.
 */
export function lookAgain(since: string | undefined): { retryIn: number } {
  const age = since ? Date.now() - Date.parse(since) : 0;
  return { retryIn: Math.min(Math.max(age / 4, 1000), 60_000) };
}
