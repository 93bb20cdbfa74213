import type { KubeObject } from '../meta/object.ts';

export type Indexer<T> = (object: T) => string[];

class Index<T> {
  readonly #termsOf: Indexer<T>;
  readonly #objects = new Map<string, Set<T>>();

  constructor(termsOf: Indexer<T>) {
    this.#termsOf = termsOf;
  }

  find(term: string): T[] {
    return [...(this.#objects.get(term) ?? [])];
  }

  add(object: T): void {
    for (const term of this.#termsOf(object)) {
      this.#objects.set(term, (this.#objects.get(term) ?? new Set<T>()).add(object));
    }
  }

  remove(object: T): void {
    for (const term of this.#termsOf(object)) {
      const objects = this.#objects.get(term);
      objects?.delete(object);
      if (objects?.size === 0) this.#objects.delete(term);
    }
  }
}

/** Objects by key, by namespace and by any other index. Readers share the objects, and must not change them. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #namespaces = new Index<T>(({ metadata }) => (metadata.namespace ? [metadata.namespace] : []));
  readonly #indexes: Map<string, Index<T>>;

  constructor(indexers: Record<string, Indexer<T>> = {}) {
    this.#indexes = new Map(Object.entries(indexers).map(([name, indexer]) => [name, new Index(indexer)]));
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  list(): T[] {
    return [...this.#objects.values()];
  }

  inNamespace(namespace: string): T[] {
    return this.#namespaces.find(namespace);
  }

  byIndex(name: string, term: string): T[] {
    const index = this.#indexes.get(name);
    if (!index) throw new Error(`there is no index named "${name}"`);
    return index.find(term);
  }

  /** `undefined` removes the key. */
  set(key: string, object: T | undefined): void {
    const previous = this.#objects.get(key);
    if (object === previous) return;
    if (object) this.#objects.set(key, object);
    else this.#objects.delete(key);

    for (const index of [this.#namespaces, ...this.#indexes.values()]) {
      if (previous) index.remove(previous);
      if (object) index.add(object);
    }
  }
}
