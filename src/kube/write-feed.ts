// Tells the caches of a process what its own writes have done, before their watches do.
import type { KubeObject, ObjectName } from '../meta/object.ts';
import { groupKindOf, type Resource } from '../meta/resource.ts';

/** An object as a write has left it, or one that is gone. */
export type Written = { object: KubeObject; metadataOnly?: boolean } | { gone: ObjectName; uid?: string };

export class WriteFeed {
  readonly #listeners = new Map<string, Set<(written: Written) => void>>();

  /** Gives the function that ends the subscription. */
  subscribe(resource: Resource<KubeObject>, listener: (written: Written) => void): () => void {
    const listeners = this.#listeners.get(groupKindOf(resource)) ?? new Set();
    this.#listeners.set(groupKindOf(resource), listeners.add(listener));
    return () => listeners.delete(listener);
  }

  publish(resource: Resource<KubeObject>, written: Written): void {
    for (const listener of this.#listeners.get(groupKindOf(resource)) ?? []) listener(written);
  }
}
