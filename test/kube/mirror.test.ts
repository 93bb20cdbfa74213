import assert from 'node:assert/strict';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Mirror } from '../../src/kube/mirror.ts';
import { Store } from '../../src/kube/store.ts';

const NAMES = ['a', 'b'];
const versionOf = (object) => Number(object.metadata.resourceVersion);
const objectAt = (version, metadata) => ({ metadata: { ...metadata, resourceVersion: String(version) } });

/** A server with a history, a watch that lags behind it, and replies and lists that arrive late. */
class World {
  // Starts just below a power of ten, where comparing versions as text goes wrong.
  revision = 95;
  objects = new Map();
  history = [];
  replies = [];
  listing;
  store = new Store({ uid: ({ metadata }) => [metadata.uid] });
  heard = new Map();
  /** For each name, the newest version that was shown or recorded. */
  floor = new Map();
  forgotten = new Set();
  mirror = new Mirror(this.store, (current, previous) => {
    const { name } = (current ?? previous).metadata;
    assert.deepEqual(previous, this.heard.get(name));
    assert.notDeepEqual(current, previous);
    this.heard.set(name, current);
  });

  constructor() {
    this.mirror.beginList().commit(String(this.revision));
  }

  commit(type, metadata) {
    const object = objectAt(++this.revision, metadata);
    if (type === 'DELETED') this.objects.delete(metadata.name);
    else this.objects.set(metadata.name, object);
    this.history.push({ type, object });
    return object;
  }

  write({ name, ours }) {
    const known = this.objects.get(name);
    const object = known
      ? this.commit('MODIFIED', known.metadata)
      : this.commit('ADDED', { name, uid: `uid-${this.revision}` });
    if (ours) this.replies.push(() => this.record(object));
  }

  remove({ name, ours, held }) {
    const known = this.objects.get(name);
    if (!known) return;
    if (!held) this.commit('DELETED', known.metadata);
    else if (!known.metadata.deletionTimestamp)
      this.commit('MODIFIED', { ...known.metadata, deletionTimestamp: 'now' });
    if (!ours) return;
    this.replies.push(() => {
      this.mirror.forget(known);
      this.forgotten.add(known.metadata.uid);
    });
  }

  record(object) {
    const { name, uid } = object.metadata;
    this.mirror.record(object);
    this.floor.set(name, Math.max(this.floor.get(name) ?? 0, versionOf(object)));
    const live = this.objects.get(name)?.metadata;
    if (live?.uid === uid && !live.deletionTimestamp) assert.equal(this.store.get(name)?.metadata.uid, uid);
  }

  reply({ pick }) {
    this.replies.splice(pick % this.replies.length, 1)[0]?.();
  }

  watch() {
    if (this.listing) return;
    const event = this.history.find(({ object }) => versionOf(object) > Number(this.mirror.position));
    this.mirror.observe(structuredClone(event) ?? { type: 'BOOKMARK', object: objectAt(++this.revision) });
  }

  /** Each call takes a relist one step: asking, the server's snapshot, the answer. */
  list() {
    if (!this.listing) this.listing = { snapshot: this.mirror.beginList() };
    else if (!this.listing.version) {
      for (const object of this.objects.values()) this.listing.snapshot.add(structuredClone(object));
      this.listing.version = String(this.revision);
    } else {
      this.listing.snapshot.commit(this.listing.version);
      this.listing = undefined;
    }
  }

  check() {
    const position = Number(this.mirror.position);
    for (const name of NAMES) {
      const shown = this.store.get(name);
      assert.deepEqual(this.heard.get(name), shown);
      const events = this.history.filter(({ object }) => object.metadata.name === name);
      if (!shown) {
        // Absent only if never seen, or deleted no earlier than the newest version that was seen.
        const floor = this.floor.get(name);
        const deleted = ({ type, object }) =>
          versionOf(object) >= floor && (type === 'DELETED' || object.metadata.deletionTimestamp);
        assert.ok(floor === undefined || events.some(deleted), 'an object was dropped');
        continue;
      }
      const { uid, deletionTimestamp } = shown.metadata;
      assert.ok(versionOf(shown) >= (this.floor.get(name) ?? 0), 'an object went back in time');
      assert.ok(
        !events.some(({ object }) => versionOf(object) > versionOf(shown) && versionOf(object) <= position),
        'a reported change is missing',
      );
      assert.ok(!this.forgotten.has(uid) || deletionTimestamp, 'a deleted object came back');
      assert.deepEqual(this.store.byIndex('uid', uid), [shown]);
      this.floor.set(name, versionOf(shown));
    }
  }
}

const step = fc.record({
  action: fc.constantFrom('write', 'write', 'remove', 'reply', 'reply', 'watch', 'watch', 'list'),
  name: fc.constantFrom(...NAMES),
  ours: fc.constantFrom(true, true, false),
  held: fc.constantFrom(false, false, true),
  pick: fc.nat(3),
});

test('no interleaving loses a write, goes back in time, revives a deleted object or leaks', () => {
  const property = fc.property(fc.array(step, { maxLength: 50, size: 'max' }), (steps) => {
    const world = new World();
    const take = (next) => {
      world[next.action](next);
      world.check();
    };
    steps.forEach(take);
    while (world.listing) take({ action: 'list' });
    while (world.replies.length > 0) take({ action: 'reply', pick: 0 });
    while (Number(world.mirror.position) < world.revision) take({ action: 'watch' });
    expect(new Set(world.store.list())).toEqual(new Set(world.objects.values()));

    for (const name of NAMES) take({ action: 'remove', name });
    while (Number(world.mirror.position) < world.revision) take({ action: 'watch' });
    expect(world.mirror.unconfirmed).toBe(0);
  });
  fc.assert(property, { seed: 20_240_607, numRuns: 1000 });
});

test('a list from a restored etcd overrules newer-looking writes and deletions', () => {
  const store = new Store();
  const mirror = new Mirror(store, () => {});
  mirror.record(objectAt(900, { name: 'lost', uid: '1' }));
  mirror.forget(objectAt(901, { name: 'restored', uid: '2' }));
  const list = mirror.beginList();
  const restored = objectAt(5, { name: 'restored', uid: '2' });
  list.add(restored);
  list.commit('7');
  expect([store.list(), mirror.unconfirmed]).toEqual([[restored], 0]);
});

test('forgetting an older copy does not shorten a tombstone', () => {
  const store = new Store();
  const mirror = new Mirror(store, () => {});
  const copyAt = (version) => objectAt(version, { name: 'a', uid: '1' });
  mirror.forget(copyAt(9));
  mirror.forget(copyAt(3));
  // The watch only selects it from its later version on.
  mirror.observe({ type: 'BOOKMARK', object: objectAt(5) });
  mirror.observe({ type: 'ADDED', object: copyAt(9) });
  expect(store.list()).toEqual([]);
});
