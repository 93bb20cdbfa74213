import { keyOf, type KubeObject } from '../meta/object.ts';
import type { WatchEvent } from './client.ts';
import type { Store } from './store.ts';

export type Listener<T> = (current: T | undefined, previous: T | undefined) => void;

/** Something that we did, and that the watch has yet to confirm. */
interface Claim {
  key: string;
  version: string;
  /** How many lists had begun by then. Any later list already reflects it. */
  lists: number;
}

/**
 * Keeps a store at what the server has reported, overlaid with our own newer writes and deletions.
 * An overlay lasts until the watch has caught up with it.
 */
export class Mirror<T extends KubeObject> {
  readonly #store: Store<T>;
  readonly #notify: Listener<T>;
  #reported = new Map<string, T>();
  /** By key. A write with no object has moved that object out of the watch's selection. */
  readonly #writes = new Map<string, Claim & { object?: T }>();
  /** By uid. */
  readonly #tombstones = new Map<string | undefined, Claim>();
  #position = '';
  #lists = 0;

  constructor(store: Store<T>, notify: Listener<T>) {
    this.#store = store;
    this.#notify = notify;
  }

  /** The resourceVersion up to which the server has reported everything. */
  get position(): string {
    return this.#position;
  }

  get unconfirmed(): number {
    return this.#writes.size + this.#tombstones.size;
  }

  /** Call this before asking for the list. Nothing changes until `commit`. */
  beginList(): { add(object: T): void; commit(version: string): void } {
    const list = ++this.#lists;
    const listed = new Map<string, T>();
    return {
      add: (object) => {
        const key = keyOf(object.metadata);
        const known = this.#reported.get(key);
        // Keeping the known copy spares a relist from having everything in memory twice.
        listed.set(key, known && isSameVersion(known, object) ? known : object);
      },
      commit: (version) => {
        const keys = [...this.#reported.keys(), ...listed.keys()];
        this.#reported = listed;
        this.#position = version;
        this.#publish([...keys, ...this.#dropConfirmed(list)]);
      },
    };
  }

  observe({ type, object }: WatchEvent<T>): void {
    this.#position = versionOf(object);
    if (type === 'BOOKMARK') return this.#publish(this.#dropConfirmed());

    const key = keyOf(object.metadata);
    if (type === 'DELETED') this.#reported.delete(key);
    else this.#reported.set(key, object);
    this.#publish([key, ...this.#dropConfirmed()]);
  }

  record(object: T, { selected = true } = {}): void {
    const claim = this.#claim(object);
    if (!isNewer(claim.version, this.#writes.get(claim.key)?.version ?? this.#position)) return;
    this.#writes.set(claim.key, { ...claim, object: selected ? object : undefined });
    this.#publish([claim.key]);
  }

  forget(object: KubeObject): void {
    const claim = this.#claim(object);
    const { uid } = object.metadata;
    const earlier = this.#tombstones.get(uid);
    if (earlier && isNewer(earlier.version, claim.version)) claim.version = earlier.version;
    if (this.#mayStillAppear(uid, claim)) this.#tombstones.set(uid, claim);
    this.#publish([claim.key]);
  }

  #claim(object: KubeObject): Claim {
    return { key: keyOf(object.metadata), version: versionOf(object), lists: this.#lists };
  }

  #mayStillAppear(uid: string | undefined, { key, version }: Claim): boolean {
    const copies = [this.#reported.get(key), this.#writes.get(key)?.object];
    return isNewer(version, this.#position) || copies.some((copy) => copy && copy.metadata.uid === uid);
  }

  /** Gives the keys concerned. A list overrules older claims by age, as versions go back when etcd is restored. */
  #dropConfirmed(list = 0): string[] {
    const keys: string[] = [];
    for (const [key, write] of this.#writes) {
      if (write.lists >= list && isNewer(write.version, this.#position)) continue;
      this.#writes.delete(key);
      keys.push(key);
    }
    for (const [uid, tombstone] of this.#tombstones) {
      if (tombstone.lists >= list && this.#mayStillAppear(uid, tombstone)) continue;
      this.#tombstones.delete(uid);
      keys.push(tombstone.key);
    }
    return keys;
  }

  #visible(key: string): T | undefined {
    const write = this.#writes.get(key);
    const object = write ? write.object : this.#reported.get(key);
    // A deletion that a finalizer delays leaves the object there, and someone has to see it.
    const hidden = object && this.#tombstones.has(object.metadata.uid) && !object.metadata.deletionTimestamp;
    return hidden ? undefined : object;
  }

  /** Listeners are called once the whole store is up to date. */
  #publish(keys: string[]): void {
    const changes: Parameters<Listener<T>>[] = [];
    for (const key of keys) {
      const previous = this.#store.get(key);
      const current = this.#visible(key);
      this.#store.set(key, current);
      if (!isSameVersion(current, previous)) changes.push([current, previous]);
    }
    for (const change of changes) this.#notify(...change);
  }
}

function versionOf(object: KubeObject): string {
  return object.metadata.resourceVersion ?? '';
}

function isSameVersion(a?: KubeObject, b?: KubeObject): boolean {
  return a && b ? a.metadata.uid === b.metadata.uid && versionOf(a) === versionOf(b) : a === b;
}

/** Within one kind, resourceVersions are rising decimal numbers of any length. */
function isNewer(version: string, than: string): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}
